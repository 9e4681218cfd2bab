"""Settings under which orbits are sampled so far apart that the force moves a planet by several bins in a step."""

from dataclasses import dataclass

from phyip.orbits.system.populations import STEP
from phyip.runs.settings import Settings

GATED_STEP = 0.1  # years


@dataclass(frozen=True)
class LongStepSettings(Settings):
    """`with_long_step` makes these. They have their own backbones, of both encodings, and their own `Data`."""


def with_long_step(settings: Settings) -> Settings:
    """`settings` for the backbones that pass the gate.

    The paper's own model and a checkpoint have fine bins already, so their settings come back unchanged.
    """
    own = settings.profile == "paper" or type(settings) is not Settings
    return settings if own else LongStepSettings(**vars(settings))


def time_step(settings: Settings) -> float:
    """The years between two positions, for the backbones and the data of these settings."""
    return GATED_STEP if isinstance(settings, LongStepSettings) else STEP
