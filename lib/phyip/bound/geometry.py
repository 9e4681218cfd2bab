"""The diagram of what separates a linear probe from its target. It shows no measurement."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from phyip import style
from phyip.bound.pendulum import quantity


def diagram() -> Figure:
    """One panel for each of steps 1 to 3 of the derivation."""
    figure, axes = plt.subplots(1, 3, figsize=(style.WIDTH, 2.9))
    for axis, draw in zip(axes, (_tangent, _gradients, _decoder), strict=True):
        draw(axis)
        axis.set(xticks=[], yticks=[])
    return figure


def _arrow(axis: Axes, start: ArrayLike, end: ArrayLike, colour: str, heads: str = "->") -> None:
    shape = {"arrowstyle": heads, "color": colour, "shrinkA": 0, "shrinkB": 0, "linewidth": 1.3}
    axis.annotate("", tuple(np.asarray(end)), tuple(np.asarray(start)), arrowprops=shape)


def _tangent(axis: Axes) -> None:
    x = np.linspace(0, 1.3, 50)
    axis.plot(x, x**2, color=style.INK)
    axis.plot(x, 0.16 + 0.8 * (x - 0.4), color=style.BLUE)
    axis.plot([0.4, 1.2], [0.16, 1.44], "o", color=style.INK)
    _arrow(axis, (0.4, 0.16), (1.2, 0.16), style.GREY)
    _arrow(axis, (1.2, 0.16), (1.2, 0.8), style.BLUE, "<->")
    _arrow(axis, (1.2, 0.8), (1.2, 1.44), style.RED, "<->")
    axis.text(0.8, 0.02, "Δx", ha="center")
    axis.text(1.25, 0.45, "∇Φ·Δx", color=style.BLUE)
    axis.text(1.25, 1.1, "R", color=style.RED)
    axis.set(title="1. A step leaves the tangent", xlabel="state x", ylabel="quantity Φ", xlim=(0, 1.7))


def _gradients(axis: Axes) -> None:
    phi, angles = quantity(0.9), np.linspace(0, 2 * np.pi, 81)
    plane = np.stack(np.meshgrid(*[np.linspace(-2.4, 2.4, 40)] * 2), axis=-1)
    axis.contour(plane[..., 0], plane[..., 1], phi(plane), 9, colors="#dddddd", linewidths=0.7, linestyles="solid")
    orbit = 1.2 * np.column_stack([np.cos(angles), np.sin(angles)])
    axis.plot(*orbit.T, color=style.GREY, linewidth=1)
    points = orbit[5::10]
    gradients = 0.6 * phi.gradient(points)
    for point, gradient in zip(points, gradients, strict=True):
        _arrow(axis, point, point + gradient, style.INK)
        _arrow(axis, point, point + gradients.mean(0), style.BLUE)
        axis.plot(*np.transpose([point + gradient, point + gradients.mean(0)]), color=style.RED)
    axis.text(1.5, 0.5, "∇Φ")
    axis.text(0.8, 0.0, "μ", color=style.BLUE)
    axis.text(1.0, 1.25, "μ − ∇Φ", color=style.RED)
    axis.set(title="2. The gradient turns", xlabel="angle θ", ylabel="angular velocity ω", ylim=(-2.1, 2.4))
    axis.set_xlim(-2.1, 2.1)


def _decoder(axis: Axes) -> None:
    h = np.linspace(-1, 1.05, 50)
    axis.plot(h, 0.2 * h + h**3, color=style.INK)
    axis.plot(h, 0.9 * h, color=style.BLUE)
    axis.plot(h, 0.2 * h, color=style.GREY, linestyle="--")
    axis.plot(0.45, -0.45, "o", color=style.INK)
    _arrow(axis, (0.45, 0.181), (0.45, -0.45), style.RED, "<->")
    _arrow(axis, (-0.5, -0.225), (-0.5, -0.45), style.RED, "-")
    axis.annotate(
        "η", (-0.5, -0.34), (-0.3, -0.85), color=style.RED, arrowprops={"arrowstyle": "-", "color": style.RED}
    )
    axis.text(0.5, -0.25, "√ε", color=style.RED)
    axis.text(0.45, -0.68, "true Δx", ha="center")
    axis.text(0.7, 1.15, "g(h)")
    axis.text(0.15, 0.5, "A(h)", color=style.BLUE)
    axis.text(0.9, 0.27, "Jh", color="#666666")
    axis.set(title="3. The decoder bends and errs", xlabel="activation h", ylabel="step")
