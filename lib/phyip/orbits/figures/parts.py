"""What the orbit chapters' pages share: the note on which models they describe, and common marks and tables."""

from collections.abc import Iterable, Mapping, Sequence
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
from phyip.orbits.task import LongStepSettings, with_long_step
from phyip.runs import plots
from phyip.runs.chapter import Chapter
from phyip.runs.claims import Claim
from phyip.runs.results import Results
from phyip.runs.settings import Settings

TITLES = {"tokens": "Tokens", "continuous": "Continuous"}
SCORE_LABELS = {"pearson_within": "ρ within an orbit", "mape": "MAPE (%)"}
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


def averaged(settings: Settings, encoding: str | None = None) -> str:
    """Words for a caption that say over which backbones a score of this encoding, or of either, is averaged."""
    if isinstance(settings, LongStepSettings):
        return "the mean over backbones"
    if not backbones.checkpoint_for(settings, encoding or "tokens"):
        return "the mean of three backbones"
    return "the checkpoint's own" if encoding else "the checkpoint's own, or the mean of three continuous backbones"


def method_name(method: str) -> str:
    """A method's name in the book. One that a reader added keeps its own."""
    return style.LABELS.get(method, method)


def mean_scores(results: Results, **labels: Any) -> dict[str, Estimate]:
    """ρ and MAPE of the rows with these labels, as means over backbones."""
    return {name: results.mean(name, **labels) for name in SCORE_LABELS}


def score_table(results: Results, by: str = "method") -> pd.DataFrame:
    """A row for each value of the label `by`, with ρ and MAPE for each encoding. `SCORE_FORMATS` suits it."""
    table = []
    for label, rows in results.groups(by).items():
        row: dict[str, Any] = {by.capitalize(): method_name(label)}
        for encoding, title in TITLES.items():
            row[f"{title}: ρ"] = rows.mean("pearson_within", encoding=encoding)
            row[f"{title}: MAPE"] = rows.mean("mape", encoding=encoding)
        table.append(row)
    return pd.DataFrame(table)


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


def score_panels(
    scores: Mapping[tuple[str, str], Sequence[Mapping[str, Estimate]]],
    ticks: Sequence[str],
    *,
    xlabel: str = "",
    joined: bool = False,
) -> Figure:
    """ρ above MAPE, with a column for each encoding. `scores[encoding, method]` has an entry for each tick.

    A model with fewer blocks than the other may stop short of the last tick.
    """
    figure, panels = plt.subplots(2, 2, figsize=(style.WIDTH, 4.8), sharex=True, sharey="row")
    methods = list(dict.fromkeys(method for _, method in scores))
    spacing = 0.16 if len(ticks) > 2 else 0.11
    offsets = (0.04 if joined else spacing) * (np.arange(len(methods)) - (len(methods) - 1) / 2)
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right"} if sum(map(len, ticks)) > 40 else {}
    for row, name in zip(panels, SCORE_LABELS, strict=True):
        for axes, encoding in zip(row, TITLES, strict=True):
            for method, offset in zip(methods, offsets, strict=True):
                found = [each[name] for each in scores[encoding, method]]
                places = np.arange(len(found)) + offset
                plots.dots(axes, places, found, ms=4.5, ls="-" if joined else "", **plots.look(method))
            axes.set_xticks(range(len(ticks)), ticks, **slanted)
            axes.grid(axis="y", alpha=0.25)
            if name == "mape":
                axes.axhline(100, color=style.GREY, lw=0.8, ls=":", label="Always answering 0")
                axes.set_xlabel(xlabel)
            else:
                axes.set_title(TITLES[encoding])
        score_axis(row[0], name, [each[name] for found in scores.values() for each in found])
    return plots.legend(figure, 3 if len(methods) > 4 else 5)
