from types import SimpleNamespace

import numpy as np
import pytest

DT = 0.05


def swing(force=np.sin, drag=0.0):
    """A leapfrog step of a pendulum, whose state is its angle and its speed."""

    def step(states):
        speed = states[:, 1] - DT / 2 * force(states[:, 0])
        angle = states[:, 0] + DT * speed
        return np.stack([angle, (speed - DT / 2 * force(angle)) * (1 - drag * DT)], axis=1)

    return step


@pytest.fixture
def pendulum():
    return SimpleNamespace(
        states=np.random.default_rng(0).uniform([-2, -0.8], [2, 0.8], (100, 2)),
        swing=swing,
        step=swing(),
        euler=lambda s: s + DT * np.stack([s[:, 1], -np.sin(s[:, 0])], axis=1),
        energy=lambda s: s[:, 1] ** 2 / 2 - np.cos(s[:, 0]),
        laws={"sine": swing(), "spring": swing(lambda angle: angle)},
        family=lambda states, g: swing(lambda angle: g * np.sin(angle))(states),
    )


def gravity(windows, p=-2.0, mass=1.0):
    """Verlet's step from windows of positions. The force is about a thousandth of the position."""
    now = windows[:, -1]
    return 2 * now - windows[:, -2] - 0.03**2 * mass * now * np.linalg.norm(now, axis=1, keepdims=True) ** (p - 1)


@pytest.fixture
def orbits():
    def windows(context, p=-2.0):
        rng = np.random.default_rng(0)
        place = rng.uniform(0.7, 2, 80) * np.exp(2j * np.pi * rng.random(80))
        earlier = place - 0.03j * place * abs(place) ** -1.5 * rng.uniform(0.85, 1.1, 80)
        path = np.stack([earlier, place], axis=1)[..., None].view(float)
        while path.shape[1] < context:
            path = np.concatenate([path, gravity(path, p)[:, None]], axis=1)
        return path

    def energy(windows):
        speed, middle = (windows[:, -1] - windows[:, -2]) / 0.03, (windows[:, -1] + windows[:, -2]) / 2
        return (speed**2).sum(axis=1) / 2 - 1 / np.linalg.norm(middle, axis=1)

    return SimpleNamespace(
        windows=windows,
        step=gravity,
        energy=energy,
        laws={"square": gravity, "cube": lambda windows: gravity(windows, -3.0)},
        rotate=lambda points: points @ np.array([[0.6, 0.8], [-0.8, 0.6]]),
        outward=lambda windows: windows + 0.05 * windows[:, -1:],
    )
