"""A model's activations when it cannot lean on an orbit's past."""

from torch import nn

from phyip.orbits.experiments.probes import Features, blocks_on
from phyip.orbits.experiments.task import WARM_UP, seen
from phyip.orbits.system.populations import Orbits

WINDOWS_AT_ONCE = 1000


def short_blocks(model: nn.Module, orbits: Orbits) -> Features:
    """Each block's output when the model sees only the last three positions."""
    windows = seen(orbits).unfold(1, WARM_UP + 1, 1).transpose(2, 3)
    outputs = blocks_on(model, windows.flatten(0, 1).split(WINDOWS_AT_ONCE), slice(-1, None))
    return {name: values.reshape(*windows.shape[:2], -1) for name, values in outputs.items()}
