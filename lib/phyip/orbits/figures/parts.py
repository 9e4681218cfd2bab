"""What the orbit chapters' pages share: the note on which models they describe, and common marks and tables."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import HTML, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.errors import require_switch
from phyip.estimate import Estimate
from phyip.orbits import backbones
from phyip.orbits.checkpoints import with_checkpoint
from phyip.orbits.simulation import LONG_STEP
from phyip.orbits.stream import LENGTH_SCALE, StreamArchitecture
from phyip.orbits.task import with_long_step
from phyip.runs import plots
from phyip.runs.chapter import Chapter
from phyip.runs.claims import Claim
from phyip.runs.results import Results

TITLES = {"tokens": "Tokens", "continuous": "Continuous"}
SCORE_LABELS = {"rho": "ρ within an orbit", "mape": "MAPE (%)"}
Column = tuple[str, dict[str, Any]]  # what to average, and the labels that select its rows
SCORE_FORMATS = {"Tokens: ρ": "z.2f", "Tokens: MAPE": ".0f", "Continuous: ρ": "z.2f", "Continuous: MAPE": ".0f"}


@dataclass(frozen=True, kw_only=True)
class CheckpointChapter(Chapter):
    """A chapter whose claims each name the checkpoint that they were measured on."""

    checkpoint: str

    def record(self, claim: Claim, *results: Any, note: str = "", **options: Any) -> None:
        note = f"{note} The only tokenised model is {self.checkpoint}."
        super().record(claim, *results, note=note.strip(), **options)


def choose_models(run: Chapter, checkpoint: str | Path, *, long_step: bool = False) -> Chapter:
    """`run` with the checkpoint, if one is named. The page says so if its tokenised model is of Vafa et al.'s kind.

    Otherwise `long_step` chooses the shipped backbones that pass the gate, in the place of those with coarse bins.
    """
    require_switch("long_step", long_step)
    settings = with_checkpoint(run.settings, checkpoint)
    if long_step:
        settings = with_long_step(settings)
    if settings is not run.settings:
        run = replace(run, settings=settings)
    source = "three seeds of Vafa et al.'s transformer, pretrained here on their token stream"
    if chosen := backbones.checkpoint_for(settings, "tokens"):
        name = f"the checkpoint {Path(checkpoint).name} (SHA-256 {chosen.content[:12]})"
        run = CheckpointChapter(run.name, settings, checkpoint=name)
        source = f"one model, {name}, and their intervals do not cover the choice of backbone"
    sizes = backbones.architecture(settings, "tokens")
    if isinstance(sizes, StreamArchitecture):
        text = (
            f"The tokenised results on this page are from {source}. "
            f"The model has {backbones.parameters(sizes):,} parameters, in "
            f"{sizes.blocks} blocks of width {sizes.width}, and {sizes.bins:,} bins an axis. It is shown each orbit "
            f"{LENGTH_SCALE:.2f} times larger at a step of {LONG_STEP} years, and is read at the planet's token. "
            "Where the text gives sizes or a range of pretraining, they are those of the shipped models. "
            "Vafa et al.'s pretraining covers the OOD sets, which here lie outside only the probes' and fine-tunes' "
            "labels."
        )
        display(HTML(f'<p class="phyip-banner">{escape(text)}</p>'))
    return run


def _headed(rows: Results, by: Mapping[str, str]) -> dict[str, str]:
    """The labels that these rows share, in the book's words and under their headings."""
    words = {"method": style.LABELS, "encoding": TITLES}
    values = {label: str(rows.rows[0][label]) for label in by}
    return {by[label]: words.get(label, {}).get(value, value) for label, value in values.items()}


def mean_table(results: Results, columns: Mapping[str, Column], **by: str) -> pd.DataFrame:
    """Means over backbones, with a row for each combination of the labels `by`, which are given with their headings."""
    table = []
    for rows in results.groups(*by).values():
        means = {heading: rows.mean(column, **labels) for heading, (column, labels) in columns.items()}
        table.append(_headed(rows, by) | means)
    return pd.DataFrame(table)


def rung_table(ladders: Results, **by: str) -> pd.DataFrame:
    """The audit's answers and any verdicts, counted over backbones, with rows as in `mean_table`."""
    table = []
    for rows in ladders.groups(*by).values():
        verdicts = [row["verdict"] for row in rows if "verdict" in row]
        last = {"Verdict": plots.counted(verdicts)} if verdicts else {}
        table.append(_headed(rows, by) | plots.answer_counts(rows) | last)
    return pd.DataFrame(table)


def score_table(results: Results) -> pd.DataFrame:
    """A row for each method, with ρ and MAPE for each encoding. `SCORE_FORMATS` suits it."""
    columns: dict[str, Column] = {}
    for encoding in results.levels("encoding"):
        columns[f"{TITLES[encoding]}: ρ"] = ("rho", {"encoding": encoding})
        columns[f"{TITLES[encoding]}: MAPE"] = ("mape", {"encoding": encoding})
    return mean_table(results, columns, method="Method")


def score_axis(axes: Axes, name: str, estimates: Iterable[Estimate]) -> None:
    """Label and scale the y axis for ρ or MAPE. The limits follow the values, so a long interval may be cut."""
    values = [estimate.value for estimate in estimates]
    axes.set_ylabel(SCORE_LABELS[name])
    axes.grid(axis="y", alpha=0.25)
    if name == "mape":
        axes.set_ylim(min(values) / 1.5, max(values) * 1.5)
        plots.log_axis(axes)
    else:
        axes.set_ylim(max(-1.03, min(values) - 0.12), 1.03)


def arrows(axes: Axes, position: Array, vectors: Array, method: str, scale: float, label: str = "") -> None:
    """Vectors drawn from positions, `scale` data units for each unit of force."""
    lengths: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1 / scale}
    heads: dict[str, Any] = {"headwidth": 3, "headlength": 3, "headaxislength": 3}
    width = 0.006 if method == "truth" else 0.012
    label = label or style.LABELS[method]
    axes.quiver(*position.T, *vectors.T, color=style.COLOURS[method], width=width, label=label, **lengths, **heads)


def _method_dots(axes: Axes, results: Results, name: str, by: str, *, joined: bool) -> list[Estimate]:
    """Draw each method's mean score at each value of the label `by`, and return the scores."""
    methods = results.groups("method")
    offsets = (0.04 if joined else 0.16) * (np.arange(len(methods)) - (len(methods) - 1) / 2)
    drawn = []
    for (method, rows), offset in zip(methods.items(), offsets, strict=True):
        found = [level.mean(name) for level in rows.groups(by).values()]
        plots.dots(axes, np.arange(len(found)) + offset, found, ls="-" if joined else "", **plots.look(method))
        drawn += found
    return drawn


def score_panels(cases: Mapping[str, Results], by: str, tick: Callable[[str], str] = str, *, along: str = "") -> Figure:
    """Each method's ρ above its MAPE at each value of the label `by`, with a column for each titled case.

    `tick` words a value. With `along`, which names the axis, the values are a sequence and the dots are joined.
    """
    figure, panels = plt.subplots(2, len(cases), figsize=(style.WIDTH, 4.6), sharex="col", sharey="row", squeeze=False)
    for row, name in zip(panels, SCORE_LABELS, strict=True):
        drawn = []
        for axes, results in zip(row, cases.values(), strict=True):
            drawn += _method_dots(axes, results, name, by, joined=bool(along))
            axes.grid(axis="y", alpha=0.25)
        score_axis(row[0], name, drawn)
    for (top, bottom), (title, results) in zip(panels.T, cases.items(), strict=True):
        top.set_title(title)
        ticks = [tick(level) for level in results.levels(by)]
        bottom.set_xticks(range(len(ticks)), ticks)
        bottom.set(xlabel=along, xlim=(-0.5, len(ticks) - 0.5))
        bottom.axhline(100, color=style.GREY, lw=0.8, ls=":", label="Always answering 0")
    return plots.legend(figure, 5)
