"""Figures and tables for the law as a formula."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phyip import style
from phyip.orbits.experiments.task import force, radius
from phyip.orbits.figures.parts import TITLES, legend_below, log_axis
from phyip.orbits.system.populations import Orbits
from phyip.runs.results import Results

SOURCES = style.LABELS | {"truth": "True labels"}


def _cases(results: Results) -> dict[tuple[str, str], Results]:
    """The rows of each encoding and method, with the encodings kept together."""
    return dict(sorted(results.groups("encoding", "method").items(), key=lambda case: list(TITLES).index(case[0][0])))


def _title(encoding: str, method: str) -> str:
    return SOURCES[method] if method == "truth" else f"{TITLES[encoding]}: {SOURCES[method].lower()}"


def force_against_distance(results: Results, orbits: Orbits) -> Figure:
    """For each method on one backbone, the size of its force over the star's mass, against the distance."""
    methods = results.levels("method")
    figure, [panels] = plt.subplots(
        1, len(methods), figsize=(style.WIDTH, 2.6), sharex=True, sharey=True, squeeze=False
    )
    r = radius(orbits)[:, ::4]
    for axes, source in zip(panels, methods, strict=True):
        size = np.linalg.norm(results.one("force", method=source)[:, ::4], axis=-1) / orbits.mass[:, None]
        axes.plot(r.ravel(), size.ravel(), ".", ms=1.2, alpha=0.4, color=style.COLOURS[source])
        ends = np.array([r.min(), r.max()])
        axes.plot(ends, ends**-2, color=style.INK, lw=1)
        axes.set(title=SOURCES[source], xlabel="r (AU)", xscale="log", yscale="log", ylim=(0.008, 60))
    panels[0].set_ylabel("|F| / M (AU⁻²)")
    log_axis(panels[0], "x")
    log_axis(panels[0], "y")
    return figure


def fronts(formulas: Results) -> Figure:
    """The first backbone's Pareto fronts, with the selected formula ringed."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.4), sharey=True)
    for (encoding, source), found in _cases(formulas).items():
        axes, front = panels[list(TITLES).index(encoding)], found.one("front", backbone=0, repeat=0)
        share = np.maximum(front["error"] / front["error"].iloc[0], 0.05)
        axes.step(
            front["complexity"], share, ".-", where="post", color=style.COLOURS[source], lw=1, label=SOURCES[source]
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


def formula_errors(formulas: Results, orbits: Orbits) -> Figure:
    """The distribution of each formula's relative error against Newton's force, over all backbones."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.3), sharey=True)
    truth = np.linalg.norm(force(orbits), axis=-1)
    for (encoding, source), found in _cases(formulas).items():
        if source != "truth":
            errors = np.nan_to_num(100 * np.abs(np.stack(found.values("values")) / truth - 1), nan=np.inf)
            axes = panels[list(TITLES).index(encoding)]
            axes.ecdf(errors.ravel().clip(0.3, 3000), color=style.COLOURS[source], label=SOURCES[source])
            axes.set(
                title=TITLES[encoding], xlabel="formula's error against Newton (%)", xscale="log", xlim=(0.5, 1500)
            )
            log_axis(axes, "x")
    panels[0].set_ylabel("share of samples with a smaller error")
    return legend_below(figure, 3)


def exponents(results: Results) -> Figure:
    """The fitted powers of r and M, beside Newton's."""
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 3.6), sharey=True)
    cases = _cases(results)
    for row, ((encoding, source), found) in enumerate(cases.items()):
        for axes, power in zip(panels, map(found.mean, "pq"), strict=True):
            axes.plot([power.low, power.high], [row, row], color=style.COLOURS[source])
            axes.plot(power.value, row, "o" if encoding == "tokens" else "s", color=style.COLOURS[source])
    for axes, name, newton in zip(panels, ("distance r", "star's mass M"), (-2, 1), strict=True):
        axes.axvline(newton, color=style.INK, lw=1, ls="--", label="Newton")
        axes.set_xlabel(f"fitted power of the {name}")
        axes.grid(axis="y", alpha=0.2)
    panels[0].set_yticks(range(len(cases)), [_title(*case) for case in cases])
    panels[0].invert_yaxis()
    return legend_below(figure)


def search_table(results: Results, raw: Results) -> pd.DataFrame:
    """What the grid search chose and how it scored, beside any method that had no search, and on the `raw` input."""
    cases = {_title(*case): found for case, found in _cases(results).items()} | {"Grid-searched, raw input": raw}
    return pd.DataFrame(
        {
            "Method": title,
            "Chosen": " / ".join(sorted({row.get("choice", "") for row in found})),
            "MAPE in distribution": found.mean("test_mape") if "test_mape" in found.rows[0] else "",
            "MAPE OOD": found.mean("mape"),
            "Power of r": found.mean("p"),
        }
        for title, found in cases.items()
    )


def recovery_table(formulas: Results) -> pd.DataFrame:
    """How many of each source's searches found the law."""
    tests = {"Has a 1/r² term": "inverse_square", "Is c M/r²": "newton", "c M/r² is on the front": "on_front"}
    return pd.DataFrame(
        {"Source": _title(*case)}
        | {title: f"{sum(found.values(name))} of {len(found)}" for title, name in tests.items()}
        | {"Called a law": f"{list(found.values('status')).count('law')} of {len(found)}"}
        for case, found in _cases(formulas).items()
    )
