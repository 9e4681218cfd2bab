"""Formulas for the energy density, under dimensional constraints, from each source through one pipeline."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.fluids.activity import activity
from phyip.fluids.cases import Case
from phyip.fluids.labels import pieces
from phyip.fluids.quantities import UNITS, patch_state
from phyip.fluids.results import RANDOM, Results, cell_probe
from phyip.fluids.subjects import Subject
from phyip.fluids.well.geometry import coarse_volumes
from phyip.fluids.well.reader import HISTORY
from phyip.runs.store.cache import stored
from phyip.symbolic import discover

SOURCES = {
    "truth": "True labels",
    "probe": "Probe",
    "random_weights": "Random weights",
    "stored": "Stored energy field",
}
LEVELS = {"box": "From means over the box", "patch": "From single patches"}


def sources(case: Case) -> list[str]:
    """Those of `SOURCES` that the data set has."""
    return [source for source in SOURCES if source != "stored" or "energy" in case.reader("valid").channels]


def _states(case: Case, split: str, grid: tuple[int, ...]) -> Iterator[dict[str, Array]]:
    reader = case.reader(split)
    return (patch_state(piece.fields[HISTORY:], reader.channels, reader.volumes, grid) for piece in pieces(case, split))


def samples(case: Case, source: str, level: str, draw: int = 0) -> tuple[dict[str, Array], Array]:
    """The state in the probe's runs, and what a source says that the energy density is there.

    For the whole `box` the probe is the one fitted to totals, and for a `patch` the one fitted to cells.
    """
    subject = RANDOM[draw % len(RANDOM)] if source == "random_weights" else Subject()
    found = activity(case, subject)
    if level == "box":
        parts, results = list(_states(case, "valid", (1,) * len(case.grid))), Results(case)
        state = {name: np.concatenate([part[name].ravel() for part in parts]) for name in parts[0]}
        reading = results.total_probe(subject).predict(found["valid"]) / results.volume
    else:
        state = found["cells"]
        reading = cell_probe(state).predict(state["features"])
    return state, {"truth": 1.5 * state["P"], "stored": state.get("energy", reading)}.get(source, reading)


def has_kinetic_term(expression: sympy.Expr) -> bool:
    """Whether, multiplied out, the formula adds a positive multiple of ρ v² or ρ v_r² to one of P."""
    rho, pressure, speed, radial = sympy.symbols(list(UNITS))
    terms = sympy.Add.make_args(sympy.expand(expression))

    def has(*forms: sympy.Expr) -> bool:
        return any((term / form).is_number and term / form > 0 for term in terms for form in forms)

    return has(pressure) and has(rho * speed**2, rho * radial**2)


@stored
def search(case: Case, source: str, level: str, engine: str, repeat: int) -> dict[str, Any]:
    """Fit a formula on at most 500 `samples`, and try it on the test runs.

    Returns:
        Beside the formula, its `total` over the volume in each test window, and its `gap`: the mean over that
        window's volume of its distance from 1.5 P, relative to the true mean.
    """
    state, density = samples(case, source, level, repeat)
    seed, most = 10 * case.settings.seed + repeat, case.settings.pick(smoke=30, laptop=500)
    # A search needs 30 rows, so a very small data set repeats its own.
    rows = np.resize(np.random.default_rng(seed).permutation(len(density)), np.clip(len(density), 30, most))
    given = {name: state[name][rows] for name in UNITS}
    law = discover(given, density[rows], units=UNITS, target_unit="Pa", engine=engine, seed=seed)
    grid = (1,) * len(case.grid) if level == "box" else activity(case, Subject())["example"]["features"].shape[:-1]
    volumes, totals, gaps = coarse_volumes(case.reader("test").volumes, grid).ravel(), [], []
    for state in _states(case, "test", grid):
        energy, truth = (values.reshape(-1, len(volumes)) for values in (law.predict(state), 1.5 * state["P"]))
        totals.append(energy @ volumes)
        gaps.append(np.abs(energy - truth) @ volumes / (truth @ volumes))
    return {
        "latex": law.latex,
        "found": law.found,
        "engine": law.engine,
        "r2": law.r2,
        "kinetic": law.found and has_kinetic_term(law.expression),
        "total": np.concatenate(totals),
        "gap": np.concatenate(gaps),
    }
