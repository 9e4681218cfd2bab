"""What the fluid study needs of the machine, and the pretraining of all its backbones."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product

from phyip.distributed import Team
from phyip.fluids.models import backbones
from phyip.fluids.models.forecaster import ARCHITECTURES
from phyip.fluids.models.windows import Windows
from phyip.fluids.system import analogues
from phyip.fluids.system.cases import Case
from phyip.fluids.system.flows import FLOWS
from phyip.fluids.system.labels import MOST_KEPT, MOST_KEPT_BYTES, input_channels
from phyip.fluids.system.well.reader import HISTORY
from phyip.runs.scale.plan import Need

# The Well's own figures: gigabytes, cells and channels. Our own models see the inner half of the envelope.
REAL = {"layer": (6.9, (128, 384), 4), "convection": (570, (128, 128, 256), 6), "blast": (268, (64, 64, 64), 6)}
# The bytes for each cell at the peak of a step in float32, for the models of the benchmark's size and for the small
# ones. Pretraining's are the TFNO's. The chapters' are those of tuning UNetConvNext, or of a pass of an FNO.
BYTES_PER_CELL = {"pretraining": (12_000, 7_000), "chapters": (7_500, 3_000)}
MOST_WINDOWS = 8  # in any batch that is not cut into pieces
PASS_FRAMES = 50  # a pass holds two pieces, their windows, the state in float64, and an FNO's 128 features


def pretrains(case: Case) -> bool:
    """Whether this case's backbones are trained here, and not loaded."""
    settings = case.settings
    return not case.checkpoints and bool(case.path or settings.retrain or settings.profile != "laptop")


def _paper_weights(axes: int) -> float:
    """Gigabytes in the largest model, an FNO: four blocks of complex weights."""
    sizes = backbones.sizes("paper", "FNO", axes)
    return 4 * 8 * sizes["hidden_channels"] ** 2 * sizes["modes1"] ** (axes - 1) * (sizes["modes1"] // 2 + 1) / 1e9


def network_gigabytes(case: Case, work: str) -> float:
    """What the largest network takes on its device, during `pretraining` or the `chapters`."""
    cells, full_size = math.prod(case.grid), case.settings.profile == "paper" or bool(case.checkpoints)
    windows = case.batch_size(MOST_WINDOWS)
    # Pretraining cuts its batch into pieces, and the benchmark's batches fill one.
    piece = backbones.CELLS_AT_ONCE if full_size else min(backbones.CELLS_AT_ONCE, windows * cells)
    at_once = windows * cells if work == "chapters" else max(cells, piece)
    # Training holds the weights, their gradients and two moments.
    return 4 * _weights(case) + at_once * BYTES_PER_CELL[work][not full_size] / 1e9


def _weights(case: Case) -> float:
    return _paper_weights(len(case.grid)) if case.settings.profile == "paper" or case.checkpoints else 0.01


def _analogue(case: Case) -> Need:
    splits = analogues.SPLITS[0 if pretrains(case) else 1 :]
    runs = sum(len(analogues.run_values(case.settings, case.flow, split)) for split in splits)
    frames = len(analogues.sized(case.flow, case.settings.profile).times)
    disk = runs * frames * REAL[case.flow][2] * math.prod(case.grid) * 4 / 1e9
    return Need(case.title, f"{runs} runs that it simulates", disk + 0.1, 3)


def _held_gigabytes(case: Case, chapters: bool) -> float:
    """The data in main memory at its peak."""
    frame, held = 4 * REAL[case.flow][2] * math.prod(case.grid), [0.0]
    if case.path and pretrains(case):
        held.append(Windows(case, input_channels(case), 1, 0).pool_bytes + (HISTORY + 1) * (MOST_WINDOWS + 3) * frame)
    if chapters:
        # The flattened baseline keeps its windows, and factorises their last frames in float64.
        held += [3.5 * min(MOST_KEPT * HISTORY * frame, MOST_KEPT_BYTES), PASS_FRAMES * frame]
    return max(held) / 1e9


def _real(case: Case, chapters: bool) -> Need:
    (size, grid, _), name = REAL[case.flow], FLOWS[case.flow].counterpart
    case = case if case.path else replace(case, grid=grid)
    paper, weights = case.settings.profile == "paper", _weights(case)
    on_gpu = paper or case.settings.device != "cpu"
    splits = analogues.SPLITS[0 if pretrains(case) else 1 :] if case.path else ()
    network = max(network_gigabytes(case, work) for work in ["pretraining"] * pretrains(case) + ["chapters"] * chapters)
    lacking = (
        f"It needs The Well's {name}. Fetch it with: the-well-download --base-path DIR --dataset {name}, and give "
        "DIR/datasets as well_path."
    )
    coarser = f"{'leave out checkpoints and ' * bool(case.checkpoints)}give max_cells, such as {max(case.grid) // 4}"
    return Need(
        name,
        f"{case.path or 'The Well'}, {size:g} GB as published",
        # Two FNOs, one checkpoint with its moments, and the U-Nets.
        disk=0.1 + 5 * weights + 0.5 * paper + sum(case.reader(split).stored_bytes for split in splits) / 1e9,
        host=3 + 4 * weights + _held_gigabytes(case, chapters),
        network=network,
        on_gpu=on_gpu,
        lacking="" if case.path else lacking,
        smaller=f"For {name} on a coarser grid, {coarser}." if max(case.grid) >= 64 else "",
    )


def needs(cases: Mapping[str, Case], *, chapters: bool = True) -> list[Need]:
    """What each flow needs of the machine: for pretraining and the `chapters`, or for pretraining alone."""
    return [
        _real(case, chapters) if case.path or case.settings.profile == "paper" else _analogue(case)
        for case in cases.values()
    ]


def pretrain_all(cases: Mapping[str, Case]) -> None:
    """Pretrain every backbone that is not shipped or stored, one after another. Under torchrun they are shared."""
    for case in filter(pretrains, cases.values()):
        if not case.path:
            Team.current().from_leader(partial(analogues.ensure, case.settings, case.flow, "train"))
        for seed, architecture in product(backbones.seeds(case), ARCHITECTURES):
            backbones.load(case, architecture, seed=seed)
