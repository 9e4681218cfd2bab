"""Figures and a table for the formulas that are fitted to a predicted force (chapter 6).

A row has the `kind` of model and the `method`. Its `strength` is the predicted size of the force on the OOD sets.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.orbits.simulation import Orbits
from phyip.orbits.task import force, radius
from phyip.runs import plots
from phyip.runs.results import Results

_SOURCES = {
    ("none", "truth"): "The true force",
    ("tokens", "probe"): "Probe, as in the paper",
    ("tokens", "full"): "Fine-tune, as in the paper",
    ("untrained tokens", "probe"): "Probe, untrained model",
    ("untrained tokens", "full"): "Fine-tune, untrained model",
    ("tokens", "log_probe"): "Log probe",
    ("untrained tokens", "log_probe"): "Log probe, untrained model",
    ("continuous", "log_probe"): "Log probe, exact positions",
    ("untrained continuous", "log_probe"): "Log probe, untrained model, exact positions",
}


def _sources(results: Results) -> list[tuple[str, str, Results]]:
    """The title, the colour and the rows of each source, in the book's order."""
    groups = results.groups("kind", "method")
    return [
        (title, style.COLOURS["untrained" if "untrained" in kind else method], groups[kind, method])
        for (kind, method), title in _SOURCES.items()
        if (kind, method) in groups
    ]


def force_against_distance(results: Results, orbits: Orbits, counted: Array) -> Figure:
    """For each source on one backbone, its force over the star's mass against the distance, on the `counted` orbits."""
    sources = _sources(results)
    figure, panels = plt.subplots(1, len(sources), figsize=(style.WIDTH, 3.1), sharex=True, sharey=True)
    distance = radius(orbits)[counted, ::4]
    ends = np.array([distance.min(), distance.max()])
    for axes, (title, colour, rows) in zip(panels, sources, strict=True):
        strength = (rows.one("strength") / orbits.mass[:, None])[counted, ::4]
        axes.plot(distance.ravel(), strength.ravel(), ".", ms=2.5, mew=0, alpha=0.5, color=colour)
        axes.plot(ends, ends**-2, color=style.INK, lw=1.2)
        axes.set_title(",\n".join(title.rsplit(", ", 1)), size=11)
        axes.set(xlabel="distance from the star (AU)", xscale="log", yscale="log", ylim=(0.008, 60))
    panels[0].set_ylabel("force / star's mass")
    plots.log_axis(panels[0], "x")
    plots.log_axis(panels[0], "y")
    return figure


def exponents(results: Results) -> Figure:
    """The fitted powers of r and M, beside Newton's."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.2), sharey=True)
    sources = _sources(results)
    powers = [("p", "distance", -2), ("q", "star's mass", 1)]
    for axes, (column, variable, newton) in zip(panels, powers, strict=True):
        for place, (_, colour, rows) in enumerate(sources):
            plots.dots(axes, [place], [rows.mean(column)], sideways=True, color=colour, ms=7)
        axes.axvline(newton, color=style.INK, lw=1, ls="--", label="Newton's law")
        axes.set_xlabel(f"{column}, the power of the {variable}")
        axes.grid(axis="y", alpha=0.2)
    panels[0].set_yticks(range(len(sources)), [title for title, _, _ in sources])
    panels[0].invert_yaxis()
    return plots.legend(figure)


def formula_errors(formulas: Results, orbits: Orbits) -> Figure:
    """For each source, the distribution of its formulas' relative error against Newton's force."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 3.2))
    truth = np.linalg.norm(force(orbits), axis=-1)
    for title, colour, rows in _sources(formulas):
        errors = 100 * np.abs(np.stack(rows.values("values")) / truth - 1)
        axes.ecdf(np.nan_to_num(errors, nan=np.inf).clip(0.3, 3000).ravel(), color=colour, lw=2, label=title)
    axes.set(xlabel="formula's error against Newton's force (%)", ylabel="share of points with less error")
    axes.set(xscale="log", xlim=(0.5, 1500))
    plots.log_axis(axes, "x")
    return plots.legend(figure, 3)


def formula_table(formulas: Results) -> str:
    """A Markdown table with each source's first formula, and how many of its searches found a 1/r² term."""
    lines = ["| Source | First model's formula | Searches with a $1/r^2$ term |", "|---|---|---|"]
    for title, _, rows in _sources(formulas):
        formula = rows.rows[0]["formula"].replace("|", r"\vert ").replace(r"\frac", r"\dfrac")
        lines.append(f"| {title} | {formula} | {sum(rows.values('inverse_square'))} of {len(rows)} |")
    return "\n".join(lines)
