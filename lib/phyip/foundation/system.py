"""Three motions, each seen as one series of numbers. Time is in steps, and each series has its own period and phase."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ellipj, ellipk
from torch import Tensor

from phyip.arrays import Array
from phyip.errors import require_choice

STEPS, AHEAD = 128, 32  # that a model is shown, and that follow
# The periods of each split, in steps. A probe is fitted on `train`, and `narrow` has the labels of a fine-tune.
PERIODS = {"train": (48, 60), "seen periods": (48, 60), "longer periods": (60, 72), "narrow": (53, 55)}
TESTS = ("seen periods", "longer periods")


@dataclass(frozen=True, eq=False)
class Series:
    """Some trajectories: what a model is shown, what follows, and each one's quantities by name."""

    past: Tensor
    future: Tensor
    quantities: dict[str, Tensor]

    def batches(self, *names: str, size: int = 50) -> list[tuple[Tensor, Tensor | dict[str, Tensor]]]:
        """Pairs for an audit. The target is one quantity, or a dict of several."""
        for name in names:
            require_choice("quantity", name, self.quantities)
        parts = [slice(start, start + size) for start in range(0, len(self.past), size)]
        targets = [{name: self.quantities[name][part] for name in names} for part in parts]
        return [(self.past[p], y if len(names) > 1 else y[names[0]]) for p, y in zip(parts, targets, strict=True)]


def oscillator(phase: Array, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
    """A damped mass on a spring. Its amplitude is drawn apart from all else, and the rate is per step."""
    damping, size = rng.uniform(0, 0.02, (len(phase), 1)), rng.uniform(-1, 1, (len(phase), 1))
    position = 10**size * np.exp(-damping * np.arange(phase.shape[1])) * np.cos(2 * np.pi * phase)
    return position, {"damping rate": damping, "log amplitude": size}


def pendulum(phase: Array, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
    """The angle of a free pendulum, in Jacobi's closed form. The energy is in units of mgl, and the force in mg."""
    energy = rng.uniform(0.1, 1.9, (len(phase), 1))
    angle = 2 * np.arcsin(np.sqrt(energy / 2) * ellipj(4 * ellipk(energy / 2) * phase, energy / 2)[0])
    return angle, {"energy": energy, "restoring force": -np.sin(angle[:, STEPS - 1 : STEPS])}


def orbit(phase: Array, rng: np.random.Generator) -> tuple[Array, dict[str, Array]]:
    """One coordinate of a planet on an ellipse of semi-major axis 1, which points in a random direction."""
    e, turn = rng.uniform(0, 0.7, (len(phase), 1)), rng.uniform(0, 2 * np.pi, (len(phase), 1))
    anomaly = mean = 2 * np.pi * phase
    for _ in range(12):  # Newton's method on Kepler's equation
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
    periods = rng.uniform(*(PERIODS[split] if period is None else (period, period)), (count, 1))  # type: ignore[call-overload]
    values, quantities = SYSTEMS[system](rng.uniform(size=(count, 1)) + np.arange(STEPS + AHEAD) / periods, rng)
    past, future = torch.tensor(values).float().split([STEPS, AHEAD], 1)
    return Series(past, future, {name: torch.tensor(x[:, 0]) for name, x in (quantities | {"period": periods}).items()})
