"""The networks under study, and what they need of the machine.

A network is one of our backbones, one of The Well's published checkpoints, or a control made from either.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Literal

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from phyip.distributed import Team
from phyip.errors import InputError
from phyip.fluids import backbones
from phyip.fluids.backbones import CELLS_AT_ONCE, MAIN
from phyip.fluids.cases import Case, run_values, simulate_split
from phyip.fluids.flows import FLOWS, sized
from phyip.fluids.labels import MOST_KEPT, MOST_KEPT_BYTES, input_channels
from phyip.fluids.models import ARCHITECTURES, Forecaster, network_class
from phyip.fluids.reader import HISTORY
from phyip.fluids.well import read_statistics
from phyip.probing.random_weights import random_models
from phyip.runs.scale.plan import FLOAT, PROCESS, Need, on_gpu
from phyip.store import stored
from phyip.training import seeded

DRAWS = 4  # of random weights
FOURIER = ("FNO", "TFNO")
SMALLEST_STD = 1e-4  # as in the_well's normaliser, with which the published models were trained


@dataclass(frozen=True)
class Network:
    """Names one network, which `model` builds.

    Attributes:
        architecture: One of `ARCHITECTURES`.
        kind: `snapshot` is the backbone after `index` steps, and `random` is the audit's draw number `index`.
            `untrained` is at its initialisation. `blind` also has its first layer at zero, so it holds nothing.
        index: See `kind`.
        seed: Of the backbone's pretraining, among `seeds`.
    """

    architecture: str = MAIN
    kind: Literal["trained", "snapshot", "random", "untrained", "blind"] = "trained"
    index: int = 0
    seed: int = 0

    def model(self, case: Case) -> Forecaster:
        """Build it for one flow. Every kind has the trained model's normaliser."""
        if case.checkpoints:
            model = load_published(case, self.architecture)
        else:
            step = self.index if self.kind == "snapshot" else None
            model, _ = backbones.load(case, self.architecture, step, self.seed)
        if self.kind == "random":
            draws = list(random_models(model.network, DRAWS, case.settings.seed, None))
            model.network = draws[self.index][1]
        if self.kind in ("untrained", "blind"):
            self._initialise(model, case)
        if self.kind == "blind":
            nn.init.zeros_(model.get_parameter("network.in_proj.weight"))
        return model.to(case.settings.device).eval()

    def _initialise(self, model: Forecaster, case: Case) -> None:
        if not case.checkpoints:
            model.network = backbones.untrained(backbones.recipe(case, self.architecture, self.seed)).network
            return
        with seeded(0):
            model.network = type(model.network)(**_saved_arguments(model.network))
        if trained_without_blocks(case, self.architecture):
            _skip_blocks(model)


def stages(case: Case) -> dict[int, Network]:
    """The main backbone along its pretraining, by step."""
    kept = {step: Network(kind="snapshot", index=step) for step in backbones.snapshots(case, MAIN)}
    last = backbones.recipe(case, MAIN).schedule.steps
    return {0: Network(kind="untrained"), **kept, last: Network()}


@stored
def pretraining(case: Case, architecture: str) -> dict[str, Any]:
    """A backbone's number of real weights, its training log, and whether it is a Fourier operator `without blocks`.

    One that is not shipped is trained now.
    """
    model, log = (load_published(case, architecture), []) if case.checkpoints else backbones.load(case, architecture)
    return {
        "weights": sum(each.numel() * (2 if each.is_complex() else 1) for each in model.parameters()),
        "log": np.array(log),
        "without blocks": bool(case.checkpoints) and trained_without_blocks(case, architecture),
    }


def pretrain_all(cases: Mapping[str, Case]) -> None:
    """Pretrain every backbone that is not shipped or stored, one after another. Under torchrun they are shared."""
    for case in cases.values():
        if not case.pretrains:
            continue
        if not case.path:
            Team.current().from_leader(partial(simulate_split, case.settings, case.flow, "train"))
        for seed, architecture in product(backbones.seeds(case), ARCHITECTURES):
            backbones.load(case, architecture, seed=seed)


# The Well's published checkpoints.


def load_published(case: Case, architecture: str) -> Forecaster:
    """A published model, run as it was trained.

    It takes every stored field, normalised by `stats.yaml`, and predicts the state itself and not its change.
    """
    skipping = trained_without_blocks(case, architecture)
    model = _as_saved(case, architecture)
    if skipping:
        _skip_blocks(model)
    return model


@stored
def trained_without_blocks(case: Case, architecture: str) -> bool:
    """Whether a checkpoint is from the time, up to November 2025, when the_well threw away its blocks' output.

    Those on the Hub are. A file does not record it, so the model is run both ways on the middle of one of the probe's
    runs, and is taken to have been trained in the way that gives the lower training loss.
    """
    if architecture not in FOURIER:
        return False
    model = _as_saved(case, architecture)
    reader = case.reader("valid")
    window = reader.piece(0, (reader.runs[0].frames - HISTORY) // 2, HISTORY + 1).fields
    frames = torch.from_numpy(window[None]).to(case.settings.device)

    @torch.no_grad()
    def loss() -> float:
        return ((model(frames[:, :-1]) - frames[:, -1]) / model.std).square().mean().item()

    with_blocks = loss()
    _skip_blocks(model)
    return loss() < with_blocks


class _Skipped(nn.Module):
    """Stands where the spectral blocks were, so the probed layer is what the projection reads: the lifted input."""

    def forward(self, lifted: Tensor, *_: Any, **__: Any) -> Tensor:
        return lifted


def _skip_blocks(model: Forecaster) -> None:
    """Take the spectral blocks out of a Fourier operator. What is left acts on each cell alone."""
    model.set_submodule(model.anatomy.probed, _Skipped())


def _saved_arguments(network: Any) -> dict[str, Any]:
    """The arguments in a checkpoint's `config.json`. huggingface_hub keeps them under no public name."""
    return network._hub_mixin_config


def _as_saved(case: Case, architecture: str) -> Forecaster:
    name = f"{case.checkpoints}/{architecture}-{FLOWS[case.flow].counterpart}"
    channels = case.reader("test").channels
    try:
        network = network_class(architecture).from_pretrained(name, strict=True)
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"{name} did not load ({str(error).strip().splitlines()[0]}). It must be a Hub model that can be reached, "
            "or a folder written by save_pretrained, with config.json and model.safetensors."
        ) from None
    saved = _saved_arguments(network)
    inputs, outputs, axes = saved["dim_in"], saved["dim_out"], saved["n_spatial_dims"]
    if (inputs, outputs, axes) != (HISTORY * len(channels), len(channels), len(case.grid)):
        raise InputError(
            f"{name} maps {inputs} channels to {outputs} in {axes}-D, and {case.path} has {len(channels)} in "
            f"{len(case.grid)}-D. Use a model trained on {HISTORY} frames of it."
        )
    statistics = read_statistics(case.path, channels)
    statistics["std"] = np.maximum(statistics["std"], SMALLEST_STD)
    return Forecaster(network, channels, statistics, residual=False).to(case.settings.device).eval()


# Memory and disk, in gigabytes.


@dataclass(frozen=True)
class DataSize:
    """One of The Well's data sets: its published size, the cells that our own models see, and its channels."""

    gigabytes: float
    grid: tuple[int, ...]
    channels: int


REAL = {
    "layer": DataSize(6.9, (128, 384), 4),
    "convection": DataSize(570, (128, 128, 256), 6),
    "blast": DataSize(268, (64, 64, 64), 6),
}
# The bytes for each cell at the peak of a step in float32. Pretraining's are the TFNO's. The chapters' are those of
# tuning UNetConvNext, or of a pass of an FNO.
BYTES_PER_CELL = {"pretraining": {"full": 12_000, "small": 7_000}, "chapters": {"full": 7_500, "small": 3_000}}
MOST_WINDOWS = 8  # in any batch that is not cut into micro-batches
PASS_FRAMES = 70  # two pieces and their windows, with an FNO's 128 features or the gate's copies in float64
HOST = 3 * PROCESS  # the main memory that the processes take, apart from data and networks


def _full_size(case: Case) -> bool:
    """Whether its models have the size of The Well's benchmark."""
    return case.settings.profile == "paper" or bool(case.checkpoints)


def _weights(case: Case) -> float:
    """The weights of the largest model. At full size that is an FNO, with four blocks of complex weights."""
    if not _full_size(case):
        return 0.01
    axes = len(case.grid)
    sizes = backbones.sizes("paper", "FNO", axes)
    modes = sizes["modes1"] ** (axes - 1) * (sizes["modes1"] // 2 + 1)
    return 4 * 2 * FLOAT * sizes["hidden_channels"] ** 2 * modes


def _frame(case: Case) -> float:
    return FLOAT * REAL[case.flow].channels * math.prod(case.grid)


def network_gigabytes(case: Case, work: str) -> float:
    """What the largest network takes on its device, during `pretraining` or the `chapters`."""
    window = math.prod(case.grid)
    cells = case.batch_size(MOST_WINDOWS) * window
    if work == "pretraining":
        # The benchmark's batches fill a micro-batch, which holds at least one window.
        micro_batch = CELLS_AT_ONCE if _full_size(case) else min(CELLS_AT_ONCE, cells)
        cells = max(window, micro_batch)
    activations = cells * BYTES_PER_CELL[work]["full" if _full_size(case) else "small"] / 1e9
    return 4 * _weights(case) + activations  # with the weights' gradients and Adam's two moments


def _data_gigabytes(case: Case, chapters: bool) -> float:
    """The data in main memory at its peak."""
    peaks = [0.0]
    if case.path and case.pretrains:
        pool = backbones.Windows(case, input_channels(case), 1, 0).pool_bytes / 1e9
        peaks.append(pool + (HISTORY + 1) * (MOST_WINDOWS + 3) * _frame(case))
    if chapters:
        # The flattened baseline keeps its windows, and factorises their last frames in float64.
        kept = min(MOST_KEPT * HISTORY * _frame(case), MOST_KEPT_BYTES / 1e9)
        peaks += [3.5 * kept, PASS_FRAMES * _frame(case)]
    return max(peaks)


def _analogue_need(case: Case) -> Need:
    runs = sum(len(run_values(case.settings, case.flow, split)) for split in case.splits)
    frames = len(sized(case.flow, case.settings.profile).times)
    return Need(case.title, f"{runs} runs that it simulates", disk=0.1 + runs * frames * _frame(case), host=HOST)


def _real_need(case: Case, chapters: bool) -> Need:
    name = FLOWS[case.flow].counterpart
    lacking = smaller = ""
    if not case.path:
        case = replace(case, grid=REAL[case.flow].grid)
        lacking = (
            f"It needs The Well's {name}. Fetch it with: the-well-download --base-path DIR --dataset {name}, and give "
            "DIR/datasets as well_path."
        )
    if max(case.grid) >= 64:
        remedy = "leave out checkpoints and give" if case.checkpoints else "give"
        smaller = f"For {name} on a coarser grid, {remedy} max_cells, such as {max(case.grid) // 4}."

    disk = 0.1 + 5 * _weights(case)  # two FNOs, and one checkpoint with its moments
    if case.settings.profile == "paper":
        disk += 0.5  # the U-Nets
    if case.path:
        disk += sum(case.reader(split).stored_bytes for split in case.splits) / 1e9
    work = {"pretraining": case.pretrains, "chapters": chapters}
    return Need(
        name,
        f"{case.path or 'The Well'}, {REAL[case.flow].gigabytes:g} GB as published",
        disk=disk,
        host=HOST + 4 * _weights(case) + _data_gigabytes(case, chapters),
        network=max((network_gigabytes(case, kind) for kind, done in work.items() if done), default=0),
        on_gpu=on_gpu(case.settings),
        lacking=lacking,
        smaller=smaller,
    )


def needs(cases: Mapping[str, Case], *, chapters: bool = True) -> list[Need]:
    """What each flow needs of the machine: for pretraining and the `chapters`, or for pretraining alone."""
    return [
        _real_need(case, chapters) if case.path or case.settings.profile == "paper" else _analogue_need(case)
        for case in cases.values()
    ]
