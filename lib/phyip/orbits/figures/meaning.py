"""Figures for what the collapse means."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.orbits.figures.parts import TITLES, interval_dots, legend_below, log_axis, score_axis, score_panels
from phyip.orbits.method_by_data import POPULATIONS, TUNINGS
from phyip.orbits.results import Study
from phyip.orbits.system.populations import EXPONENTS


def method_by_data(study: Study, forces: dict[tuple[str, str, str], list[Array]]) -> Figure:
    """Every method on narrow and on broad labels."""
    scores = {
        (encoding, method): [study.scores(forces[encoding, labels, method]) for labels in POPULATIONS]
        for encoding in TITLES
        for method in ("probe", *TUNINGS)
    }
    return score_panels(scores, [f"{labels} labels" for labels in POPULATIONS])


def along_pretraining(study: Study, found: dict[str, dict[str, dict[str, Any]]]) -> Figure:
    """The probe's error against the forecast's, at each kept step."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.2), sharey=True)
    drawn = []
    for axes, (encoding, steps) in zip(panels, found.items(), strict=True):
        errors = [each["forecast"].value for each in steps.values()]
        for split, label, line in (("test", "In distribution", "-"), ("ood", "OOD sets", "--")):
            scores = [study.scores([each[split]], split)["mape"] for each in steps.values()]
            interval_dots(axes, errors, scores, "probe", ls=line, label=label, mfc="white" if split == "ood" else None)
            drawn += scores
        for index, (step, error, score) in enumerate(zip(steps, errors, scores, strict=True)):
            shift = (0, 5 if index else 15)
            axes.annotate(step, (error, score.high), xytext=shift, textcoords="offset points", ha="center", size=8)
        axes.set(title=TITLES[encoding], xlabel="forecast's RMS error (AU), falling to the right", xscale="log")
        log_axis(axes, "x")
        axes.invert_xaxis()
    score_axis(panels[0], "mape", drawn)
    return legend_below(figure)


def worlds(found: dict[float, dict[str, Any]]) -> Figure:
    """Left: each model on its own world's orbits. Right: each model on Newton's orbits."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.5), sharey=True)
    titles = ("Each model on its own world's orbits", "Each model on Newton's orbits")
    for axes, title, orbits in zip(panels, titles, ("own", "newton"), strict=True):
        for method in ("probe", "random_weights", "raw_history"):
            fitted = [found[world][orbits][method] for world in EXPONENTS]
            interval_dots(axes, EXPONENTS, fitted, method, ls="-")
        axes.plot(EXPONENTS, EXPONENTS, "--", color=style.INK, lw=1, label="The law of the model's world")
        axes.set(title=title, xlabel="exponent of the model's world", xticks=EXPONENTS)
    panels[0].set_ylabel("fitted power of r outside the shell")
    return legend_below(figure)


def removal(found: dict[str, list[pd.DataFrame]]) -> Figure:
    """The damage from removing each plane, against the share of the variance that it holds."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.4))
    marks = {
        ("weights", True): ("Probe weights for a random quantity", "o", style.OLIVE, 4),
        ("uniform", True): ("Uniformly random plane", "x", style.GREY, 4),
        ("pattern", True): ("Pattern of a random quantity", "s", style.PURPLE, 4),
        ("weights", False): ("The probe's weights", "o", style.COLOURS["probe"], 7),
        ("pattern", False): ("The force's pattern", "s", style.COLOURS["probe"], 7),
    }
    for axes, (encoding, tables) in zip(panels, found.items(), strict=True):
        groups = pd.concat(tables).groupby(["plane", "random"])
        for key, (label, marker, colour, size) in marks.items():
            rows = groups.get_group(key)
            axes.plot(100 * rows["variance"], rows["damage"], marker, color=colour, ms=size, label=label, alpha=0.85)
        axes.set(
            title=TITLES[encoding],
            xlabel="variance removed (%)",
            ylabel="forecast MSE, after / before",
            xscale="log",
            yscale="log",
        )
        log_axis(axes, "x")
        log_axis(axes, "y")
    return legend_below(figure, 3)
