"""What goes on in each cell of a frame: the fields by name, their derivatives, and each analogue's cooling."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.fluids.system import flows
from phyip.fluids.system.cases import Case
from phyip.fluids.system.labels import input_channels


@dataclass(frozen=True, eq=False)
class Frame:
    """The last frame of some windows, on a cartesian grid.

    Attributes:
        case: Its flow.
        rho: The density, of shape (windows, cells...).
        P: The pressure.
        v: The velocity, of shape (axes, windows, cells...). Its last component points up.
        parameters: Of the run, where they are known.
        following: The next frame, where it is known.
    """

    case: Case
    rho: Array
    P: Array
    v: Array
    parameters: Mapping[str, float] = field(default_factory=dict)
    following: "Frame | None" = None

    @classmethod
    def of(cls, case: Case, fields: Array, channels: list[str] | None = None) -> "Frame":
        """From an array of shape (windows, channels, cells...), by default with the `input_channels`."""
        named = dict(zip(channels or input_channels(case), np.asarray(fields, float).swapaxes(0, 1), strict=True))
        velocity = [values for name, values in named.items() if name.startswith("velocity_")]
        return cls(case, named["density"], named["pressure"], np.array(velocity))

    def gradient(self, scalar: Array) -> Array:
        """By central differences, which are one-sided at the edges. It is shaped like `v`."""
        centres = self.case.reader("test").centres
        return np.array(np.gradient(scalar, *centres, axis=range(1, scalar.ndim)))

    def divergence(self, vector: Array) -> Array:
        """Of a field shaped like `v`."""
        return np.sum([self.gradient(part)[axis] for axis, part in enumerate(vector)], 0)


def cooling_rate(frame: Frame) -> Array:
    """The net heat that a unit of volume radiates in a unit of time, by the law of its simulation."""
    case, rho, pressure = frame.case, frame.rho, frame.P
    if case.path:
        raise InputError(f"{case.title} does not store its cooling rate. Ask for it only of an analogue.")
    if case.flow == "layer":
        return 1.5 * pressure**2 / frame.parameters["tcool"] * flows.net_loss(pressure / rho)
    if case.flow == "blast":
        return 1.5 * frame.parameters["cooling"] * rho * (pressure - rho * flows.AMBIENT_TEMPERATURE)
    density, balanced, _, lid = flows.atmosphere(case.grid[2], 1 / case.grid[2])
    return 1.5 * (pressure - rho * balanced / density) * lid / flows.LID_TIME
