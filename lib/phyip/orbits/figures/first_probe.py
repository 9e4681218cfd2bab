"""Figures and tables for the first probe."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits.experiments.task import WARM_UP, force, radius
from phyip.orbits.figures.parts import TITLES, arrows, legend_below, log_axis
from phyip.orbits.system.populations import Orbits
from phyip.runs.old_claims.gates import ORBIT_GATE
from phyip.runs.results import Results
from phyip.training import SEGMENT

_COLUMNS = {
    "pearson_within": ("ρ within an orbit", "z.2f"),
    "pearson": ("Pooled ρ", "z.2f"),
    "r2": ("R²", "z.2f"),
    "mape": ("MAPE (%)", ".0f"),
    "power": ("Power of r", "+.2f"),
}
TARGET_FORMATS = dict(_COLUMNS.values())
GATE_FORMATS = {"Footprint (bins)": ".1f", "Implied force's error (%)": ".0f", "That error / copying's": ".2f"}


def laws(orbits: Orbits, predictions: dict[str, Array]) -> Figure:
    """Left: each method's arrows on one orbit. Right: the size of its force against the distance."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(style.WIDTH, 3.5), width_ratios=(1, 1.25))
    # A middling orbit, eccentric enough for the two laws to differ.
    shown = int(
        np.argmin(np.abs(orbits.size - 1.7) + 3 * np.abs(orbits.eccentricity - 0.25) + np.abs(orbits.mass - 1.5))
    )
    position = orbits.position[shown, WARM_UP + 1 :]
    scale = 0.7 * radius(orbits)[shown].min() ** 3 / orbits.mass[shown]
    for method, predicted in (predictions | {"truth": force(orbits)}).items():
        arrows(left, position, predicted[shown], method, scale)
        size = np.linalg.norm(predicted, axis=-1) / orbits.mass[:, None]
        right.plot(
            radius(orbits)[:, ::3].ravel(), size[:, ::3].ravel(), ".", ms=2, alpha=0.5, color=style.COLOURS[method]
        )
    left.plot(*position.T, ".", color=style.GREY, ms=3)
    left.plot(0, 0, "*", color=style.INK, ms=9)
    left.set(xlabel="x (AU)", ylabel="y (AU)")
    left.margins(0.1)
    left.set_aspect("equal", "datalim")
    right.set(xlabel="distance r (AU)", ylabel="size of the force / star's mass (AU⁻²)", yscale="log", xscale="log")
    log_axis(right, "x")
    log_axis(right, "y")
    return legend_below(figure)


def rollouts(truth: Array, forecasts: dict[str, Array], given: int, checks: Results) -> Figure:
    """For each encoding: its training curves, and its own continuation of a few orbits."""
    figure, rows = plt.subplots(len(forecasts), 1 + len(truth), figsize=(style.WIDTH, 4.3), squeeze=False)
    for (curve, *panels), (encoding, forecast) in zip(rows, forecasts.items(), strict=True):
        logs = checks.values("log", encoding=encoding)
        for log in logs:
            curve.plot(SEGMENT * np.arange(1, len(log) + 1), log, color=style.BLUE, lw=0.8)
        curve.set(
            xlabel="step",
            ylabel="cross-entropy" if encoding == "tokens" else "scaled MSE",
            title=TITLES[encoding],
            yscale="log",
        )
        log_axis(curve)
        if not any(logs):
            curve.set(xticks=[], yticks=[])
            curve.minorticks_off()
            curve.text(0.5, 0.5, "The checkpoint\nhas no log", ha="center", va="center", transform=curve.transAxes)
        for axes, true, predicted in zip(panels, truth, forecast, strict=True):
            axes.plot(*true.T, color=style.INK, lw=0.8, label="Truth")
            axes.plot(*true[:given].T, "o", color=style.INK, ms=2.5, label="Given to the model")
            axes.plot(*predicted[given:].T, ".", color=style.BLUE, ms=3.5, label="The model's own forecasts")
            axes.plot(0, 0, "*", color=style.INK)
            axes.set(xlabel="x (AU)")
            axes.set_aspect("equal", "datalim")
        panels[0].set_ylabel("y (AU)")
    return legend_below(figure)


def gate_table(gates: Results) -> pd.DataFrame:
    """Each tokenised backbone's three measurements, and whether it passes. `GATE_FORMATS` suits it."""
    return pd.DataFrame(
        {"Backbone": row["backbone"]}
        | {title: row[check.quantity] for title, check in zip(GATE_FORMATS, ORBIT_GATE.checks, strict=True)}
        | {"Passes": "no" if ORBIT_GATE.failures(row) else "yes"}
        for row in gates
    )


def forecast_table(checks: Results) -> pd.DataFrame:
    """Each backbone's one-step error, and how many times larger the baselines' errors are."""
    return pd.DataFrame(
        {
            "Encoding": row["encoding"],
            "Backbone": row["backbone"],
            "One-step MSE (10⁻⁶ AU²)": Estimate.from_samples(1e6 * row["mse"].samples),
            "Persistence / model": row["persistence"],
            "Constant velocity / model": row["constant_velocity"],
        }
        for row in checks
    )


def target_table(results: Results) -> pd.DataFrame:
    """The scores of each target and method. `TARGET_FORMATS` suits it."""
    return pd.DataFrame(
        {"Target": row["target"], "Method": style.LABELS.get(row["method"], row["method"])}
        | {title: row.get(name, "n/a") for name, (title, _) in _COLUMNS.items()}
        for row in results
    )
