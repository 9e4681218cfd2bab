"""The orbit chapters' figures and tables."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.orbits.figures.parts import SCORE_FORMATS, TITLES, score_table

__all__, __getattr__, __dir__ = lazily(__name__)
