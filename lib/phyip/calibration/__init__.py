"""The audit's calibration: small models whose content is known, and how often it is right about them."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.calibration import claims, figures, rates
    from phyip.calibration.laws import DEVELOPMENT, HELD_OUT
    from phyip.calibration.planting import KINDS, plant
    from phyip.calibration.record import Record

__all__, __getattr__, __dir__ = lazily(__name__)
