"""Formulas for the energy density, under dimensional constraints, from each source through one pipeline."""

from typing import Any

import numpy as np
import sympy

from phyip.fluids.activity import activity
from phyip.fluids.cases import Case
from phyip.fluids.labels import pieces
from phyip.fluids.quantities import UNITS, patch_state
from phyip.fluids.results import RANDOM, Results, cell_probe
from phyip.fluids.subjects import Subject
from phyip.fluids.well.geometry import coarse_volumes
from phyip.fluids.well.reader import HISTORY
from phyip.probing.arrays import Array
from phyip.runs.store import stored
from phyip.symbolic import discover

SOURCES = {
    "truth": "True labels",
    "probe": "Probe, fitted to cells",
    "total_probe": "Probe, fitted to totals",
    "random_weights": "Random weights, fitted to cells",
    "stored": "Stored energy field",
}


def sources(case: Case) -> list[str]:
    """Those of `SOURCES` that the data set has."""
    return [source for source in SOURCES if source != "stored" or "energy" in case.reader("valid").channels]


def density(case: Case, source: str, draw: int = 0) -> Array:
    """What a source says that the energy density is, in the sampled patches of the probe's runs."""
    # Every subject of one architecture samples the same patches.
    cells = activity(case, RANDOM[draw % len(RANDOM)] if source == "random_weights" else Subject())["cells"]
    if source in ("truth", "stored"):
        return cells["energy"] if source == "stored" else 1.5 * cells["P"]
    if source == "total_probe":
        results = Results(case)
        return results.total_probe(Subject()).predict(cells["features"]) / results.volume
    return cell_probe(cells).predict(cells["features"])


def has_kinetic_term(expression: sympy.Expr) -> bool:
    """Whether, multiplied out, the formula adds a positive multiple of ρ v² or ρ v_r² to one of P."""
    rho, pressure, speed, radial = sympy.symbols(list(UNITS))
    terms = sympy.Add.make_args(sympy.expand(expression))

    def has(*forms: sympy.Expr) -> bool:
        return any((term / form).is_number and term / form > 0 for term in terms for form in forms)

    return has(pressure) and has(rho * speed**2, rho * radial**2)


@stored
def search(case: Case, source: str, engine: str, repeat: int) -> dict[str, Any]:
    """Fit a formula on 500 patches of the probe's runs, and try it on the test runs.

    Returns:
        Beside the formula, its `total` over the volume in each test window, and its `gap`: the mean over that
        window's volume of its distance from 1.5 P, relative to the true mean.
    """
    found, settings, reader = activity(case, Subject()), case.settings, case.reader("test")
    cells, grid, seed = found["cells"], found["example"]["features"].shape[:-1], 10 * settings.seed + repeat
    rows = np.random.default_rng(seed).permutation(len(cells["P"]))[: settings.pick(smoke=60, laptop=500)]
    given = {name: cells[name][rows] for name in UNITS}
    law = discover(given, density(case, source, repeat)[rows], units=UNITS, target_unit="Pa", engine=engine, seed=seed)
    volumes, totals, gaps = coarse_volumes(reader.volumes, grid).ravel(), [], []
    for piece in pieces(case, "test"):
        state = patch_state(piece.fields[HISTORY:], reader.channels, reader.volumes, grid)
        energy, truth = (values.reshape(-1, len(volumes)) for values in (law.predict(state), 1.5 * state["P"]))
        totals.append(energy @ volumes)
        gaps.append(np.abs(energy - truth) @ volumes / (truth @ volumes))
    return {
        "latex": law.latex.replace("v_{r}", "v_r"),
        "found": law.found,
        "engine": law.engine,
        "r2": law.r2,
        "factor_unit": law.factor_unit,
        "kinetic": law.found and has_kinetic_term(law.expression),
        "total": np.concatenate(totals),
        "gap": np.concatenate(gaps),
    }
