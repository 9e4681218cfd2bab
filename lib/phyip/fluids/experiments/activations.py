"""One streamed pass of a model over the probe's runs and the test runs. All later fits use what it keeps."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from phyip.arrays import Array
from phyip.fluids.experiments.forecasts import pretraining
from phyip.fluids.models.forecaster import ARCHITECTURES, Forecaster, vrmse
from phyip.fluids.models.needs import needs, pretrains
from phyip.fluids.models.networks import Network
from phyip.fluids.system import analogues
from phyip.fluids.system.cases import SEEN, Case, spread
from phyip.fluids.system.labels import input_channels, pieces, true_totals, window_count
from phyip.fluids.system.quantities import patch_state, total_energy
from phyip.fluids.system.well.geometry import coarse_volumes
from phyip.fluids.system.well.reader import HISTORY
from phyip.probing import recording
from phyip.runs.scale import plan
from phyip.store import stored

CELL_ROWS = 6000
EXAMPLE_CELLS = 2**18
BATCH_CELLS = 20_000  # small batches keep an FNO's wide layers in the cache


def batches(case: Case, split: str, channels: list[str]) -> Iterator[tuple[torch.Tensor, Array]]:
    """Windows of `channels` on the case's device, each with the whole of the frame that follows it."""
    reader = case.reader(split)
    columns, size = reader.require(channels), max(1, BATCH_CELLS // reader.volumes.size)
    for piece in pieces(case, split):
        windows, following = piece.windows()
        for first in range(0, len(windows), size):
            rows = slice(first, first + size)
            yield torch.from_numpy(windows[rows][:, :, columns]).to(case.settings.device), following[rows]


def example_row(case: Case) -> int:
    """The test window that the maps show: halfway through the first run with unseen parameters, if there is one."""
    runs = case.reader("test").runs
    run = next((index for index, run in enumerate(runs) if case.group(run) != SEEN), 0)
    return sum(earlier.frames - HISTORY for earlier in runs[:run]) + (runs[run].frames - HISTORY) // 2


def _mean_over_volume(features: Array, volumes: Array) -> Array:
    patches = coarse_volumes(volumes, features.shape[2:]).ravel()
    # A matrix product would first copy all the features to float64.
    return np.einsum("wfc,c->wf", features.reshape(*features.shape[:2], -1), patches / patches.sum())


def _thinned(features: Array) -> Array:
    """One window's features, with these on the last axis, in at most about `EXAMPLE_CELLS` evenly spaced cells."""
    axes = features.ndim - 1
    stride = math.ceil((features[0].size / EXAMPLE_CELLS) ** (1 / axes))
    return np.moveaxis(features, 0, -1)[(slice(None, None, stride),) * axes].copy()


def _some_cells(case: Case, features: Array, following: Array, rng: np.random.Generator) -> dict[str, Array]:
    reader, grid = case.reader("valid"), features.shape[2:]
    volumes = coarse_volumes(reader.volumes, grid).ravel()
    counted = np.flatnonzero(volumes)
    count = min(len(counted), max(1, CELL_ROWS // window_count(case, "valid")))
    cells = np.concatenate([rng.choice(counted, count, replace=False) for _ in features])
    rows = np.arange(len(features)).repeat(count)
    state = patch_state(following, reader.channels, reader.volumes, grid)
    kept = {name: values.reshape(len(values), -1)[rows, cells] for name, values in state.items()}
    return kept | {"volume": volumes[cells], "features": features.reshape(*features.shape[:2], -1)[rows, :, cells]}


def _run(model: Forecaster | None, windows: torch.Tensor, forecast: bool) -> tuple[Array, torch.Tensor | None]:
    if model is None:
        return windows.flatten(1, 2).numpy(force=True), None
    if not forecast:
        return model.encode(windows).numpy(force=True), None
    with recording(model, [model.anatomy.probed]) as outputs:
        prediction = model(windows)
    return outputs[model.anatomy.probed][-1].numpy(force=True), prediction


@stored
def activations(case: Case, network: Network | None) -> dict[str, Any]:
    """What a probe needs of `network`, or with None of the raw inputs in each cell.

    Returns:
        `valid` and `test`: the probed layer's mean over the volume, for each window. A per-cell probe summed over
        the volume is a linear map of that. `cells`: a sample of single cells from the probe's runs, with their
        features and their state one frame later. `example`: the features and next pressure of one test window.
        `error`: each test window's VRMSE, and `implied`: the total internal energy in its forecast, for a model that
        was trained.
    """
    model = network.model(case) if network else None
    channels = model.channels if model else input_channels(case)
    forecasts = bool(network and network.kind not in ("random", "blind"))
    reader, rng = case.reader("test"), np.random.default_rng(case.settings.seed)
    scored = [channels.index(name) for name in input_channels(case)]
    found: dict[str, Any] = {"valid": [], "test": [], "error": [], "implied": []}
    cells, wanted, [pressure] = [], example_row(case), reader.require(["pressure"])
    for split in ("valid", "test"):
        for windows, following in batches(case, split, channels):
            with torch.no_grad():
                features, prediction = _run(model, windows, forecasts and split == "test")
            if split == "valid":
                cells.append(_some_cells(case, features, following, rng))
            elif 0 <= (row := wanted - len(found["test"])) < len(features):
                found["example"] = {"features": _thinned(features[row]), "P": following[row, pressure].copy()}
            found[split].extend(_mean_over_volume(features, reader.volumes))
            if prediction is not None:
                truth = torch.from_numpy(following[:, reader.require(channels)]).to(prediction)
                found["error"] += vrmse(prediction, truth)[:, scored].mean(1).tolist()
                forecast = prediction[:, channels.index("pressure")].numpy(force=True)
                found["implied"].extend(total_energy(forecast, reader.volumes))
    found |= {name: np.array(found[name]) for name in ("valid", "test", "error", "implied")}
    return found | {"cells": {name: np.concatenate([part[name] for part in cells]) for name in cells[0]}}


def prepare(cases: Mapping[str, Case], networks: Iterable[Network | None] = ()) -> None:
    """Simulate and pretrain what is missing, and store the `activations` of the four backbones and of `networks`."""
    plan.require(needs(cases), next(iter(cases.values())).settings)
    for case in cases.values():
        for split in () if case.path else analogues.SPLITS[0 if pretrains(case) else 1 :]:
            analogues.ensure(case.settings, case.flow, split)
    spread(pretraining, [(case, architecture) for architecture in ARCHITECTURES for case in cases.values()])
    everyone = dict.fromkeys([*map(Network, ARCHITECTURES), *networks])
    spread(activations, [(case, network) for network in everyone for case in cases.values()])
    spread(true_totals, [(case, split) for split in ("valid", "test") for case in cases.values()])
