"""Models that others pretrained: three motions to show them, their downloads, and the parts of the experiments."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.foundation import claims, figures
    from phyip.foundation.experiments import as_text, forecast, forecast_error, rows_of, stated_force
    from phyip.foundation.models import SOURCES, chronos, language_model, require_size, unavailable
    from phyip.foundation.system import TESTS, draw

__all__, __getattr__, __dir__ = lazily(__name__)
