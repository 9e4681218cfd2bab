"""The audit's calibration: small models whose content is known, and how often it is right about them."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.calibration import claims, figures
    from phyip.calibration.claims import KINDS, OWN
    from phyip.calibration.worlds import DEVELOPMENT, HELD_OUT, plant, with_side_branch, world

__all__, __getattr__, __dir__ = lazily(__name__)
