"""Reading quantities out of a frozen model: capture, ridge, scores, controls and the audit. It knows no physics."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.probing.fitting import choose_probe
    from phyip.probing.raw import lagged
    from phyip.probing.readouts import MLP_SCHEDULE, TimeDependent, fit_mlp

__all__, __getattr__, __dir__ = lazily(__name__)
