"""Figures for the law as a formula."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits.figures.parts import TITLES, legend_below, log_axis
from phyip.orbits.system.populations import Orbits
from phyip.orbits.task import force, radius

LABELS = style.LABELS | {"truth": "True labels"}

Searches = dict[tuple[str, str], list[dict[str, Any]]]


def force_against_distance(orbits: Orbits, forces: dict[str, Array]) -> Figure:
    """For each source, the size of its force over the star's mass, against the distance."""
    figure, panels = plt.subplots(1, len(forces), figsize=(style.WIDTH, 2.6), sharex=True, sharey=True)
    r = radius(orbits)[:, ::4]
    for axes, (source, predicted) in zip(panels, forces.items(), strict=True):
        size = np.linalg.norm(predicted[:, ::4], axis=-1) / orbits.mass[:, None]
        axes.plot(r.ravel(), size.ravel(), ".", ms=1.2, alpha=0.4, color=style.COLOURS[source])
        ends = np.array([r.min(), r.max()])
        axes.plot(ends, ends**-2, color=style.INK, lw=1)
        axes.set(title=LABELS[source], xlabel="r (AU)", xscale="log", yscale="log", ylim=(0.008, 60))
    panels[0].set_ylabel("|F| / M (AU⁻²)")
    log_axis(panels[0], "x")
    log_axis(panels[0], "y")
    return figure


def fronts(searches: Searches) -> Figure:
    """The first backbone's Pareto fronts, with the selected formula ringed."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.4), sharey=True)
    for (encoding, source), found in searches.items():
        axes, front = panels[list(TITLES).index(encoding)], found[0]["front"]
        share = np.maximum(front["error"] / front["error"].iloc[0], 0.05)
        axes.step(
            front["complexity"], share, ".-", where="post", color=style.COLOURS[source], lw=1, label=LABELS[source]
        )
        axes.plot(
            front["complexity"][front["selected"]],
            share[front["selected"]],
            "o",
            mfc="none",
            color=style.COLOURS[source],
            ms=9,
        )
        axes.set(title=TITLES[encoding], xlabel="complexity (symbols)", yscale="log")
    panels[0].set_ylabel("error / error of a constant")
    log_axis(panels[0])
    return legend_below(figure, 3)


def formula_errors(searches: Searches, orbits: Orbits) -> Figure:
    """The distribution of each formula's relative error against Newton's force, over all backbones."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.3), sharey=True)
    truth = np.linalg.norm(force(orbits), axis=-1)
    for (encoding, source), found in searches.items():
        if source != "truth":
            errors = np.nan_to_num([100 * np.abs(each["values"] / truth - 1) for each in found], nan=np.inf)
            axes = panels[list(TITLES).index(encoding)]
            axes.ecdf(errors.ravel().clip(0.3, 3000), color=style.COLOURS[source], label=LABELS[source])
            axes.set(
                title=TITLES[encoding], xlabel="formula's error against Newton (%)", xscale="log", xlim=(0.5, 1500)
            )
            log_axis(axes, "x")
    panels[0].set_ylabel("share of samples with a smaller error")
    return legend_below(figure, 3)


def exponents(found: dict[tuple[str, str], tuple[Estimate, Estimate]]) -> Figure:
    """The fitted powers of r and M, beside Newton's."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.6), sharey=True)
    for row, ((encoding, source), powers) in enumerate(found.items()):
        for axes, power in zip(panels, powers, strict=True):
            axes.plot([power.low, power.high], [row, row], color=style.COLOURS[source])
            axes.plot(power.value, row, "o" if encoding == "tokens" else "s", color=style.COLOURS[source])
    for axes, name, newton in zip(panels, ("distance r", "star's mass M"), (-2, 1), strict=True):
        axes.axvline(newton, color=style.INK, lw=1, ls="--", label="Newton")
        axes.set_xlabel(f"fitted power of the {name}")
        axes.grid(axis="y", alpha=0.2)
    panels[0].set_yticks(range(len(found)), [f"{TITLES[e]}: {LABELS[source].lower()}" for e, source in found])
    panels[0].invert_yaxis()
    return legend_below(figure)
