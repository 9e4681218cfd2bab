"""Models that others pretrained: their downloads, three motions to show them, and claim X16."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.foundation import claims, figures
    from phyip.foundation.models import (
        SOURCES,
        chronos,
        forecast,
        language_model,
        require_size,
        stated_force,
        unavailable,
    )
    from phyip.foundation.motions import TESTS, as_text, continued, draw

__all__, __getattr__, __dir__ = lazily(__name__)
