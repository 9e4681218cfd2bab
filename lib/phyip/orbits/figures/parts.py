"""What the orbit chapters' pages share: the note on which models they describe, and common marks."""

from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any

from IPython.display import HTML, display
from matplotlib.axes import Axes

from phyip import style
from phyip.arrays import Array
from phyip.errors import require_switch
from phyip.orbits import backbones
from phyip.orbits.checkpoints import with_checkpoint
from phyip.orbits.simulation import LONG_STEP
from phyip.orbits.stream import LENGTH_SCALE, StreamArchitecture
from phyip.orbits.task import with_long_step
from phyip.runs.chapter import Chapter
from phyip.runs.claims import Claim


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


def arrows(axes: Axes, position: Array, vectors: Array, method: str, scale: float, label: str = "") -> None:
    """Vectors drawn from positions, `scale` data units for each unit of force."""
    lengths: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1 / scale}
    heads: dict[str, Any] = {"headwidth": 3, "headlength": 3, "headaxislength": 3}
    width = 0.006 if method == "truth" else 0.012
    label = label or style.LABELS[method]
    axes.quiver(*position.T, *vectors.T, color=style.COLOURS[method], width=width, label=label, **lengths, **heads)
