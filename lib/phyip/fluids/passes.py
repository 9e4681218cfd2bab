"""One streamed pass of a network over the `valid` and `test` runs. All later probes are fitted to what it keeps."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from phyip.arrays import Array
from phyip.fluids.cases import Case, simulate_split
from phyip.fluids.labels import UNSEEN, batches, input_channels, runs_of, true_totals, window_count
from phyip.fluids.models import ARCHITECTURES, Forecaster, vrmse
from phyip.fluids.networks import Network, needs, pretraining
from phyip.fluids.quantities import GAMMA, coarse_volumes, integral, patch_state
from phyip.fluids.reader import HISTORY
from phyip.probing.capturing import recording
from phyip.progress import progress
from phyip.runs.grid import gather
from phyip.runs.scale import plan
from phyip.store import stored

CELL_ROWS = 6000  # in the sample of single cells
EXAMPLE_CELLS = 2**18


@stored
def activations(case: Case, network: Network | None) -> dict[str, Any]:
    """What a probe needs of `network`, or with None of the raw inputs in each cell.

    Returns:
        `valid` and `test`: the probed layer's mean over the volume, for each window. A per-cell probe summed over
        the volume is a linear map of that. `cells`: a sample of single cells from the probe's runs, with their
        features and their state one frame later. `example`: the features and next pressure of one test window.
        `error`: each test window's VRMSE, and `implied`: the total internal energy in its forecast. These two are
        empty for random or blind weights.
    """
    model = network.model(case) if network else None
    channels = model.channels if model else input_channels(case)
    forecasts = network is not None and network.kind not in ("random", "blind")
    with torch.no_grad():
        return _valid_pass(case, model, channels) | _test_pass(case, model, channels, forecasts)


def _valid_pass(case: Case, model: Forecaster | None, channels: list[str]) -> dict[str, Any]:
    volumes = case.reader("valid").volumes
    cells_a_window = max(1, CELL_ROWS // window_count(case, "valid"))
    rng = np.random.default_rng(case.settings.seed)
    means: list[Array] = []
    cells = defaultdict(list)
    for windows, following in batches(case, "valid", channels):
        features = _features(model, windows)
        means.extend(_mean_over_volume(features, volumes))
        for name, values in _sample_cells(case, features, following, cells_a_window, rng).items():
            cells[name].append(values)
    return {"valid": np.array(means), "cells": {name: np.concatenate(parts) for name, parts in cells.items()}}


def _test_pass(case: Case, model: Forecaster | None, channels: list[str], forecasts: bool) -> dict[str, Any]:
    reader = case.reader("test")
    columns = reader.require(channels)
    [pressure] = reader.require(["pressure"])
    scored = [channels.index(name) for name in input_channels(case)]
    example_row = _example_row(case)
    means: list[Array] = []
    errors: list[float] = []
    implied: list[float] = []
    for windows, following in batches(case, "test", channels):
        if model and forecasts:
            with recording(model, [model.anatomy.probed]) as outputs:
                forecast = model(windows)
            features = outputs[model.anatomy.probed][-1].numpy(force=True)
            truth = torch.from_numpy(following[:, columns]).to(forecast)
            errors += vrmse(forecast, truth)[:, scored].mean(1).tolist()
            forecast_pressure = forecast[:, channels.index("pressure")].numpy(force=True)
            implied.extend(integral(forecast_pressure, reader.volumes) / (GAMMA - 1))
        else:
            features = _features(model, windows)
        row = example_row - len(means)
        if 0 <= row < len(features):
            example = {"features": _thinned(features[row]), "P": following[row, pressure].copy()}
        means.extend(_mean_over_volume(features, reader.volumes))
    return {"test": np.array(means), "error": np.array(errors), "implied": np.array(implied), "example": example}


def _features(model: Forecaster | None, windows: torch.Tensor) -> Array:
    """The probed layer, or with no model the stacked frames, of shape (windows, features, cells...)."""
    return (model.encode(windows) if model else windows.flatten(1, 2)).numpy(force=True)


def _mean_over_volume(features: Array, volumes: Array) -> Array:
    patches = coarse_volumes(volumes, features.shape[2:]).ravel()
    # A matrix product would first copy all the features to float64.
    return np.einsum("wfc,c->wf", features.reshape(*features.shape[:2], -1), patches / patches.sum())


def _sample_cells(
    case: Case, features: Array, following: Array, most: int, rng: np.random.Generator
) -> dict[str, Array]:
    """For at `most` so many random cells of each window's layer: the features, the volume and the next state."""
    reader = case.reader("valid")
    grid = features.shape[2:]
    volumes = coarse_volumes(reader.volumes, grid).ravel()
    physical = np.flatnonzero(volumes)
    count = min(len(physical), most)
    cells = np.concatenate([rng.choice(physical, count, replace=False) for _ in features])
    rows = np.arange(len(features)).repeat(count)
    state = patch_state(following, reader.channels, reader.volumes, grid)
    kept = {name: values.reshape(len(values), -1)[rows, cells] for name, values in state.items()}
    return kept | {"volume": volumes[cells], "features": features.reshape(*features.shape[:2], -1)[rows, :, cells]}


def _example_row(case: Case) -> int:
    """The test window that the maps show: halfway through the first run with unseen parameters, if there is one."""
    chosen = runs_of(case, "test", UNSEEN)[0]
    windows = [run.frames - HISTORY for run in case.reader("test").runs]
    return sum(windows[:chosen]) + windows[chosen] // 2


def _thinned(features: Array) -> Array:
    """One window's features, with these on the last axis, in at most about `EXAMPLE_CELLS` evenly spaced cells."""
    axes = features.ndim - 1
    stride = math.ceil((features[0].size / EXAMPLE_CELLS) ** (1 / axes))
    return np.moveaxis(features, 0, -1)[(slice(None, None, stride),) * axes].copy()


def _store_each(function: Callable[..., object], cases: Mapping[str, Case], arguments: Sequence[object]) -> None:
    """Store `function(case, argument)` for every pair. The plan has memory for one call on real data at a time."""
    calls = [(case, argument) for argument in arguments for case in cases.values()]
    on_real_data = [(case, argument) for case, argument in calls if case.path]
    for call in progress(on_real_data, function.__name__):
        function(*call)
    gather(function, calls)


def prepare(cases: Mapping[str, Case], networks: Iterable[Network | None] = ()) -> None:
    """Simulate and pretrain what is missing, and store the `activations` of `networks`."""
    plan.require(needs(cases), next(iter(cases.values())).settings)
    for case in cases.values():
        if not case.path:
            for split in case.splits:
                simulate_split(case.settings, case.flow, split)
    _store_each(pretraining, cases, list(ARCHITECTURES))
    _store_each(activations, cases, list(networks))
    _store_each(true_totals, cases, ["valid", "test"])
