"""The one torch training loop, and pretraining that resumes."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.runs.training.loop import SEGMENT, Checkpoint, Schedule, read_checkpoint, seeded, train

__all__, __getattr__, __dir__ = lazily(__name__)
