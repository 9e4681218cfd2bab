"""Three motions, each seen as one series of numbers. Time is in steps, and each series has its own period and phase.

A motion is a function of the `phase`, in periods and of shape (series, steps). It draws its own parameters, and returns
the series with its quantities, each of shape (series, 1).
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ellipj, ellipk
from torch import Tensor

from phyip.arrays import Array
from phyip.errors import require_choice

STEPS = 128  # that a model is shown
AHEAD = 32  # the steps that follow, on which a forecast is scored
# The periods of each split, in steps. A probe is fitted on `train`.
PERIODS = {"train": (48, 60), "seen periods": (48, 60), "longer periods": (60, 72)}
TESTS = ("seen periods", "longer periods")


@dataclass(frozen=True, eq=False)
class Series:
    """Some series of one motion.

    Attributes:
        past: What a model is shown, of shape (series, `STEPS`).
        future: What follows, of shape (series, `AHEAD`).
        quantities: By name, each of shape (series,).
    """

    past: Tensor
    future: Tensor
    quantities: dict[str, Tensor]

    def batches(self, *names: str, size: int = 50) -> list[tuple[Tensor, Tensor | dict[str, Tensor]]]:
        """Batches `(past, target)` for an audit. The target is one quantity, or a dict of several."""
        for name in names:
            require_choice("quantity", name, self.quantities)
        batches = []
        for start in range(0, len(self.past), size):
            rows = slice(start, start + size)
            targets = {name: self.quantities[name][rows] for name in names}
            batches.append((self.past[rows], targets if len(names) > 1 else targets[names[0]]))
        return batches


def oscillator(phase: Array, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
    """A damped mass on a spring, A exp(−γ t) cos(2π phase). The rate γ is per step, and A is independent of it."""
    damping = rng.uniform(0, 0.02, (len(phase), 1))
    log_amplitude = rng.uniform(-1, 1, (len(phase), 1))
    step = np.arange(phase.shape[1])
    position = 10**log_amplitude * np.exp(-damping * step) * np.cos(2 * np.pi * phase)
    return position, {"damping rate": damping, "log amplitude": log_amplitude}


def pendulum(phase: Array, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
    """The angle of a free pendulum, from sin(θ / 2) = √m sn(4 K(m) phase | m), where m is half the energy.

    The energy is in units of mgl. The force is that at the last step shown, in units of mg.
    """
    energy = rng.uniform(0.1, 1.9, (len(phase), 1))
    m = energy / 2
    sn, *_ = ellipj(4 * ellipk(m) * phase, m)
    angle = 2 * np.arcsin(np.sqrt(m) * sn)
    return angle, {"energy": energy, "restoring force": -np.sin(angle[:, STEPS - 1 : STEPS])}


def orbit(phase: Array, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
    """One coordinate of a planet on an ellipse of semi-major axis 1, which points in a random direction."""
    e = rng.uniform(0, 0.7, (len(phase), 1))
    turn = rng.uniform(0, 2 * np.pi, (len(phase), 1))
    anomaly = mean = 2 * np.pi * phase
    for _ in range(12):  # Newton's method on Kepler's equation, E − e sin E = M
        anomaly = anomaly - (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
    position = (np.cos(anomaly) - e + 1j * np.sqrt(1 - e**2) * np.sin(anomaly)) * np.exp(1j * turn)
    return position.real, {"eccentricity": e}


SYSTEMS = {"oscillator": oscillator, "pendulum": pendulum, "orbit": orbit}


def draw(system: str, split: str, count: int, seed: int = 0, *, period: float | None = None) -> Series:
    """`count` trajectories of the `oscillator`, the `pendulum` or the `orbit`. No two splits or seeds share one.

    With `period`, all have that one in place of the split's.
    """
    require_choice("system", system, SYSTEMS)
    require_choice("split", split, PERIODS)
    rng = np.random.default_rng((seed, list(SYSTEMS).index(system), list(PERIODS).index(split)))
    shortest, longest = PERIODS[split] if period is None else (period, period)
    periods = rng.uniform(shortest, longest, (count, 1))
    phase = rng.uniform(size=(count, 1)) + np.arange(STEPS + AHEAD) / periods
    values, quantities = SYSTEMS[system](phase, rng)
    quantities["period"] = periods
    past, future = torch.tensor(values).float().split([STEPS, AHEAD], 1)
    return Series(past, future, {name: torch.tensor(column[:, 0]) for name, column in quantities.items()})


def continued(past: Tensor) -> Tensor:
    """The true next `AHEAD` steps of pendulums or oscillators, from their past alone.

    The law x(t + 1) = a x(t) + b x(t − 1) + c sin x(t) + d sin 2x(t) is exact for the oscillator, and of fourth order
    in the time step for the pendulum. Each series gets its own constants, by least squares.
    """

    def terms(x: Tensor) -> Tensor:
        now = x[:, 1:]
        return torch.stack([now, x[:, :-1], now.sin(), (2 * now).sin()], 2)

    x = past.double()
    constants = torch.linalg.lstsq(terms(x[:, :-1]), x[:, 2:, None], driver="gelsd").solution
    for _ in range(AHEAD):
        following = terms(x[:, -2:]) @ constants
        x = torch.cat([x, following[:, 0]], 1)
    return x[:, -AHEAD:].to(past)


def as_text(past: Tensor, every: int = 8) -> list[str]:
    """Each series as whole numbers from 10 to 90, such as `90,71,33`, for a language model.

    One step in `every` is kept, ending with the last. As in Chronos, the amplitude is scaled away.
    """
    kept = past[:, every - 1 :: every]
    numbers = (50 + 40 * kept / kept.abs().amax(1, keepdim=True)).round().int().tolist()
    return [",".join(map(str, row)) for row in numbers]
