"""The bound on a linear probe's error: its terms, and a pendulum and two models on which all are known."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.bound import claims, figures
    from phyip.bound.models import Hourglass, plant, quantity, swings
    from phyip.bound.terms import Layer, Quadratic, Terms, measure

__all__, __getattr__, __dir__ = lazily(__name__)
