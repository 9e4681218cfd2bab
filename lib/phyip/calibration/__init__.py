"""The audit's calibration: small models whose content is known, and how often it is right about them."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.calibration import claims
    from phyip.calibration.models import KINDS, plant

__all__, __getattr__, __dir__ = lazily(__name__)
