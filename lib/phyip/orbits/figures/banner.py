"""What an orbit chapter says about the models that it describes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any

from IPython.display import HTML, display

from phyip.errors import require_switch
from phyip.estimate import Estimate
from phyip.orbits.models import backbones
from phyip.orbits.models.checkpoint_settings import with_checkpoint
from phyip.orbits.models.long_step import LongStepSettings, with_long_step
from phyip.orbits.models.needs import parameters
from phyip.orbits.models.stream_model import LENGTH_SCALE, StreamArchitecture
from phyip.orbits.system.populations import LONG_STEP
from phyip.runs.chapter import Chapter
from phyip.runs.settings import Settings


@dataclass(frozen=True, kw_only=True)
class CheckpointChapter(Chapter):
    """A chapter whose claims each name the checkpoint that they were measured on."""

    checkpoint: str

    def record(self, claim_id: str, measured: Mapping[str, Estimate] | None, *, note: str = "", **more: Any) -> None:
        super().record(
            claim_id, measured, note=f"{note} The only tokenised model is {self.checkpoint}.".strip(), **more
        )


def choose_models(run: Chapter, checkpoint: str | Path, *, long_step: bool = False) -> Chapter:
    """`run` with the checkpoint, if one is named. The page says so if its tokenised model is of Vafa et al.'s kind.

    Otherwise `long_step` chooses the shipped backbones that pass the gate, in the place of those with coarse bins.
    """
    require_switch("long_step", long_step)
    settings = with_checkpoint(run.settings, checkpoint)
    if long_step:
        run = replace(run, settings=(settings := with_long_step(settings)))
    who = "are from three seeds of Vafa et al.'s transformer, pretrained here on their token stream"
    if chosen := backbones.checkpoint_for(settings, "tokens"):
        name = f"the checkpoint {Path(checkpoint).name} (SHA-256 {chosen.content[:12]})"
        run = CheckpointChapter(**vars(replace(run, settings=settings)), checkpoint=name)
        who = f"are from one model, {name}, and their intervals do not cover the choice of backbone"
    sizes = backbones.architecture(settings, "tokens")
    if isinstance(sizes, StreamArchitecture):
        text = (
            f"The tokenised results on this page {who}. The model has {parameters(sizes):,} parameters, in "
            f"{sizes.blocks} blocks of width {sizes.width}, and {sizes.bins:,} bins an axis. It is shown each orbit "
            f"{LENGTH_SCALE:.2f} times larger at a step of {LONG_STEP} years, and is read at the planet's token. "
            "Where the text gives sizes or a range of pretraining, they are those of the shipped models. "
            "Vafa et al.'s pretraining covers the OOD sets, which here lie outside only the probes' and fine-tunes' "
            "labels."
        )
        display(HTML(f'<p class="phyip-banner">{escape(text)}</p>'))
    return run


def averaged(settings: Settings, encoding: str | None = None) -> str:
    """For a caption, what a score of one encoding, or of either, is."""
    if isinstance(settings, LongStepSettings):
        return "the mean over backbones"
    if not backbones.checkpoint_for(settings, encoding or "tokens"):
        return "the mean of three backbones"
    return "the checkpoint's own" if encoding else "the checkpoint's own, or the mean of three continuous backbones"
