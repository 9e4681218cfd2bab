"""Figures and a table for whether fine-tuning erases physics (chapter 7)."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phyip import style
from phyip.orbits.simulation import Orbits
from phyip.orbits.task import force_over_peak
from phyip.runs import plots
from phyip.runs.results import Results

_BARS = {
    ("tokens", False, "new"): ("Before fine-tuning:\na probe", style.COLOURS["probe"]),
    ("tokens", True, "head"): ("After: the model's\nown prediction", style.COLOURS["full"]),
    ("tokens", True, "old"): ("After: the old probe", style.SKY),
    ("tokens", True, "new"): ("After: a new probe", style.COLOURS["probe"]),
    ("untrained", True, "new"): ("After: a new probe, on\nan untrained network", style.COLOURS["untrained"]),
}


def before_and_after(readouts: Results) -> Figure:
    """A bar for each way to read the force, before and after the fine-tune."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 3.6))
    cases = readouts.groups("kind", "tuned", "readout")
    for place, (case, (_, colour)) in enumerate(_BARS.items()):
        rho = cases[case].mean("rho")
        axes.barh(place, rho.value, 0.65, color=colour)
        axes.hlines(place, rho.low, rho.high, color=style.INK)
        axes.text(np.fmax(rho.high, rho.value) + 0.015, place, f"{rho.value:z.2f}", va="center", size=13)
    axes.set_yticks(range(len(_BARS)), [title for title, _ in _BARS.values()])
    axes.tick_params(labelsize=12)
    axes.invert_yaxis()
    axes.set_xlim(right=1)
    axes.set_xlabel("correlation with the true force, ρ", size=12)
    return figure


def distributions(broad: Orbits, narrow: Orbits) -> Figure:
    """Star mass, eccentricity, and the scaled force's size and components, in the two kinds of labels."""
    figure, (*panels, plane) = plt.subplots(1, 4, figsize=(style.WIDTH, 2.4))
    quantities = {
        "star's mass (solar masses)": lambda orbits: orbits.mass,
        "eccentricity": lambda orbits: orbits.eccentricity,
        "force over its peak": lambda orbits: np.linalg.norm(force_over_peak(orbits), axis=-1).ravel(),
    }
    kinds = {"Broad labels": (broad, style.COLOURS["probe"]), "Narrow labels": (narrow, style.COLOURS["full"])}
    for kind, (orbits, colour) in kinds.items():
        for axes, (label, measure) in zip(panels, quantities.items(), strict=True):
            values, bins = measure(orbits), np.histogram_bin_edges(measure(broad), 20)
            axes.hist(values, bins, weights=np.full(len(values), 1 / len(values)), color=colour, alpha=0.6, label=kind)
            axes.set(xlabel=label)
        plane.plot(*force_over_peak(orbits[:30]).reshape(-1, 2).T, ".", ms=2.5, color=colour, alpha=0.8)
    panels[0].set_ylabel("share of the samples")
    plane.set(xlabel="its x component", ylabel="its y component", aspect="equal")
    return plots.legend(figure)


def equal_labels(cases: Mapping[str, Results]) -> Figure:
    """The ρ of the probe and of the fine-tune, with a row for each titled case."""
    figure, axes = plt.subplots(figsize=(style.WIDTH, 0.9 + 0.5 * len(cases)))
    for method, shift in {"probe": -0.1, "full": 0.1}.items():
        found = [rows.mean("rho", method=method) for rows in cases.values()]
        plots.dots(axes, np.arange(len(cases)) + shift, found, sideways=True, ms=7, **plots.look(method))
    axes.set_yticks(range(len(cases)), list(cases), size=11)
    axes.set(xlabel="ρ with the true force", ylim=(len(cases) - 0.5, -0.5))
    axes.set_xlim(right=1)
    axes.grid(axis="y", alpha=0.25)
    return plots.legend(figure)


def control_table(frozen: Results, positions: Results, laws: Results) -> pd.DataFrame:
    """The scores of the probes on models, of that on three positions, and of the wrong laws."""
    cases = {
        "Probe on the pretrained model": frozen.where(kind="tokens"),
        "Probe on an untrained model": frozen.where(kind="untrained"),
        "Probe on the last three positions": positions,
    }
    for power, rows in laws.groups("power").items():
        cases["A spring" if power == 1 else f"A wrong law, with power {power:g}".replace("-", "−")] = rows
    table = [[title, rows.mean("rho"), rows.mean("mape")] for title, rows in cases.items()]
    return pd.DataFrame(table, columns=["Method", "ρ", "Mean error (%)"])
