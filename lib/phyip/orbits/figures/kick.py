"""The live figure that opens the book: kick a planet, and watch two networks forecast where it goes."""

import base64
from dataclasses import asdict
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.interpolate import CubicSpline

from phyip import style
from phyip.arrays import Array
from phyip.orbits.kicks import WATCHED, kicked
from phyip.orbits.readouts import forecast
from phyip.orbits.simulation import CONTEXT, Elements, G
from phyip.orbits.small import ONE_STAR, ONE_STAR_STEP, StepNetwork
from phyip.orbits.transformer import OrbitTransformer
from phyip.runs import page, plots

Network = StepNetwork | OrbitTransformer

HERE = Path(__file__).parent
# The middle of the range of training. Its last position is at the closest approach, on the x axis.
FIRST_ORBIT = ONE_STAR.follow(
    Elements([G], 1.5, 0.1, phase=-2 * np.pi * (CONTEXT - 1) * ONE_STAR_STEP / 1.5**1.5),
    length=CONTEXT,
    step=ONE_STAR_STEP,
)
KICK = 0.1  # of the planet's speed: a button's kick, and the size of those that the chapter measures
HORIZON = 36  # steps of a forecast
COLOURS = ("#1C86CF", style.RED)  # a blue that is as plain on a dark page as on a light one


def _context(network: Network) -> int:
    return network.architecture.context if isinstance(network, OrbitTransformer) else 2


def _labels(networks: list[Network]) -> list[str]:
    return [f"Network {name} sees {_context(each)} past positions" for name, each in zip("AB", networks, strict=True)]


def _described(network: Network) -> dict[str, Any]:
    """A network as `networks.js` takes it."""
    state = {
        name: base64.b64encode(tensor.numpy(force=True).astype("<f4").tobytes()).decode()
        for name, tensor in network.state_dict().items()
    }
    if isinstance(network, OrbitTransformer):
        return {"kind": "transformer", "state": state, **asdict(network.architecture)}
    sizes = {"context": _context(network), "blocks": len(network.blocks), "bend_scale": G * ONE_STAR_STEP**2}
    return {"kind": "perceptron", "state": state, **sizes}


def paths(networks: list[Network], kick: tuple[float, float]) -> tuple[Array, list[Array]]:
    """After a kick on the first orbit, the true path and each network's, from the kick on."""
    truth = kicked(FIRST_ORBIT, kick, WATCHED + HORIZON)
    forecasts = []
    for network in networks:
        path = truth[:, :-HORIZON]
        for _ in range(HORIZON):
            following = forecast(network, path[:, -_context(network) :])[:, -1:]
            path = np.concatenate([path, following], axis=1)
        forecasts.append(path[0, CONTEXT - 1 :])
    return truth[0, CONTEXT - 1 :], forecasts


def _smooth(path: Array) -> Array:
    """The curve through a path's positions, as far as the last at which it implies a force."""
    steps = np.arange(len(path))
    return np.asarray(CubicSpline(steps, path)(np.linspace(0, steps[-2], 200)))


def _arrow(axes: Axes, start: Array, vector: Array, colour: str) -> None:
    axes.annotate("", tuple(start + vector), tuple(start), arrowprops={"arrowstyle": "-|>", "color": colour, "lw": 2})


def _panel(axes: Axes, networks: list[Network], kick: float) -> None:
    truth, forecasts = paths(networks, (kick, 0))
    axes.plot(*_smooth(truth).T, color="#D0D0D0", lw=10, solid_capstyle="round", label="The true path")
    for path, colour, label, width in zip(forecasts, COLOURS, _labels(networks), (3.4, 1.8), strict=True):
        axes.plot(*_smooth(path).T, color=colour, lw=width, label=label)
        axes.plot(*path[-2], "o", color=colour, ms=8)
        pull = np.diff(path[-3:], 2, axis=0)[0] / (G * ONE_STAR_STEP**2)
        _arrow(axes, path[-2], 1.6 * pull, colour)
    axes.plot(0, 0, "*", color=style.ORANGE, ms=18)
    if kick:
        for name, path, colour, step in zip("AB", forecasts, COLOURS, (20, 14), strict=True):
            axes.annotate(name, path[step], (14, -4), textcoords="offset points", color=colour, size=14, weight="bold")
        axes.plot(*truth[0], "o", color=style.INK, ms=8)
        _arrow(axes, truth[0], np.array([0, 0.8]), style.INK)
        axes.plot(*_smooth(kicked(FIRST_ORBIT, (0, 0), 7)[0]).T, ":", color=style.GREY, zorder=0)
        axes.annotate("kick", truth[0], (8, 12), textcoords="offset points", size=12)
    axes.set(aspect="equal", xlim=(-2.85, 2.15), ylim=(-2.1, 2.1))
    axes.set_axis_off()


def _still(networks: list[Network]) -> Figure:
    figure, panels = plt.subplots(1, 2, figsize=(style.WIDTH, 4.05))
    titles = {"Two networks forecast an orbit": 0.0, f"The planet is kicked {KICK:.0%} faster": KICK}
    for axes, (title, kick) in zip(panels, titles.items(), strict=True):
        _panel(axes, networks, kick)
        axes.set_title(title, size=13)
    return plots.legend(figure, 3, fontsize=10, columnspacing=1.2, handlelength=1.4)


def kick_the_planet(first: Network, second: Network) -> page.Live:
    """Two networks of `ONE_STAR` that read real numbers, beside the true orbit."""
    networks = [first, second]
    looks = zip(networks, _labels(networks), COLOURS, strict=True)
    data = {
        "networks": [_described(each) | {"label": label, "colour": colour} for each, label, colour in looks],
        "gm": G,
        "step": ONE_STAR_STEP,
        "context": CONTEXT,
        "watched": WATCHED,
        "horizon": HORIZON,
        "kick": KICK,
        "start": [*FIRST_ORBIT.position[0, 0], *FIRST_ORBIT.velocity[0, 0]],
        "familiar": {"size": ONE_STAR.size, "eccentricity": ONE_STAR.eccentricity},
    }
    scripts = [HERE / name for name in ("networks.js", "kick_physics.js", "kick.js")]
    return page.Live(scripts, data, _still(networks), [HERE / "kick.css"])
