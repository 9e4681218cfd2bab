"""What a chapter runs on: settings, the grid runner and its table, claims, and what a page shows."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.runs import chapter, page, plots
    from phyip.runs.grid import run_grid
    from phyip.runs.results import Results
    from phyip.runs.settings import Settings
    from phyip.store import stored
    from phyip.training import Schedule, seeded, train

__all__, __getattr__, __dir__ = lazily(__name__)
