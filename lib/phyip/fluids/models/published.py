"""The Well's published checkpoints, by name or from a folder, run as they were trained."""

from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from phyip.errors import InputError
from phyip.fluids.models.forecaster import Forecaster, network_class
from phyip.fluids.system.cases import Case
from phyip.fluids.system.flows import FLOWS
from phyip.fluids.system.well.reader import HISTORY
from phyip.fluids.system.well.statistics import read_statistics
from phyip.store import stored

FOURIER = ("FNO", "TFNO")
SMALLEST_STD = 1e-4  # as in the_well's normaliser, with which they were trained


class _Skipped(nn.Module):
    """Stands where the spectral blocks were, so the probed layer is what the projection reads: the lifted input."""

    def forward(self, lifted: Tensor, *_: Any, **__: Any) -> Tensor:
        return lifted


def skip_blocks(model: Forecaster) -> Forecaster:
    """Take the spectral blocks out of a Fourier operator. What is left acts on each cell alone."""
    model.set_submodule(model.anatomy.probed, _Skipped())
    return model


@stored
def trained_without_blocks(case: Case, architecture: str) -> bool:
    """Whether a checkpoint is from the time, up to November 2025, when the_well threw away its blocks' output.

    Those on the Hub are. A file does not record it, so the model is run both ways on the middle of one of the probe's
    runs, and is taken to have been trained in the way that gives the lower training loss.
    """
    if architecture not in FOURIER:
        return False
    model, reader = _as_saved(case, architecture), case.reader("valid")
    window = reader.piece(0, (reader.runs[0].frames - HISTORY) // 2, HISTORY + 1).fields
    frames = torch.from_numpy(window[None]).to(case.settings.device)

    @torch.no_grad()
    def loss(model: Forecaster) -> float:
        return ((model(frames[:, :-1]) - frames[:, -1]) / model.std).square().mean().item()

    with_blocks = loss(model)
    return loss(skip_blocks(model)) < with_blocks


def load(case: Case, architecture: str) -> Forecaster:
    """A published model. It takes every stored field, normalised by `stats.yaml`, and predicts the state itself."""
    skipping, model = trained_without_blocks(case, architecture), _as_saved(case, architecture)
    return skip_blocks(model) if skipping else model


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
    config = network._hub_mixin_config
    if (config["dim_in"], config["dim_out"], config["n_spatial_dims"]) != (
        HISTORY * len(channels),
        len(channels),
        len(case.grid),
    ):
        raise InputError(
            f"{name} maps {config['dim_in']} channels to {config['dim_out']} in {config['n_spatial_dims']}-D, and "
            f"{case.path} has {len(channels)} in {len(case.grid)}-D. Use a model trained on {HISTORY} frames of it."
        )
    statistics = read_statistics(case.path, channels)
    statistics["std"] = np.maximum(statistics["std"], SMALLEST_STD)
    return Forecaster(network, channels, statistics, residual=False).to(case.settings.device).eval()
