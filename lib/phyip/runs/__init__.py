"""What a chapter runs on: settings, the grid runner and its store, training, claims, display and scale."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.runs import chapter
    from phyip.runs.display import page
    from phyip.runs.grid.results import Results
    from phyip.runs.grid.runner import run_grid
    from phyip.runs.settings import Settings
    from phyip.runs.store.cache import stored
    from phyip.runs.training.loop import Schedule, seeded, train

__all__, __getattr__, __dir__ = lazily(__name__)
