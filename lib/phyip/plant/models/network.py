"""The world model: an 8 → 32 → 32 → 4 tanh network in numpy that predicts the change of state.

The functions take any leading axes on the parameters, so that many seeds train as one stack.
Activations have shape (..., width, samples).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from phyip.arrays import Array
from phyip.plant.system.checks import paired
from phyip.plant.system.dynamics import radius

WIDTHS = (8, 32, 32, 4)
PARAMETERS = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(WIDTHS))
SMALLEST_RADIUS = float(np.finfo(float).eps)

Layers = list[tuple[Array, Array]]


def features(states: Array, actions: Array) -> Array:
    """x, y, vx, vy, the two thrusts, |z| and 1/|z|, along a new first axis."""
    r = radius(states)
    columns = [states[..., index] for index in range(4)] + [actions[..., 0], actions[..., 1]]
    return np.array([*columns, r, 1 / np.maximum(r, SMALLEST_RADIUS)], dtype=np.float32)


def unpack(parameters: Array) -> Layers:
    """Views of each layer's weights (..., out, in) and biases (..., out, 1)."""
    layers, start = [], 0
    for fan_in, fan_out in pairwise(WIDTHS):
        middle, end = start + fan_in * fan_out, start + (fan_in + 1) * fan_out
        weights = parameters[..., start:middle].reshape(*parameters.shape[:-1], fan_out, fan_in)
        layers.append((weights, parameters[..., middle:end, None]))
        start = end
    return layers


def initial_parameters(rng: np.random.Generator, output_scale: float) -> Array:
    """Weights of variance 1 / fan-in and zero biases. The last layer is scaled to the size of one step."""
    parameters = np.zeros(PARAMETERS, dtype=np.float32)
    for (weights, _), scale in zip(unpack(parameters), (1, 1, output_scale), strict=True):
        weights[:] = rng.normal(0, scale / np.sqrt(weights.shape[1]), weights.shape)
    return parameters


def forward(layers: Layers, inputs: Array) -> list[Array]:
    """The inputs, both hidden layers, and the predicted change of state."""
    activations = [inputs]
    for weights, biases in layers:
        out = weights @ activations[-1]
        out += biases
        activations.append(out if len(activations) == len(layers) else np.tanh(out, out=out))
    return activations


def backward(layers: Layers, activations: list[Array], slope: Array) -> Array:
    """The loss's gradient in the parameters, from its `slope` in the network's output."""
    pieces: list[Array] = []
    for depth in reversed(range(len(layers))):
        below = activations[depth]
        pieces = [(slope @ below.swapaxes(-1, -2)).reshape(*slope.shape[:-2], -1), slope.sum(axis=-1), *pieces]
        if depth:
            slope = (layers[depth][0].swapaxes(-1, -2) @ slope) * (1 - below * below)
    return np.concatenate(pieces, axis=-1)


@dataclass(frozen=True, eq=False)
class WorldModel:
    """A step function: `model(states, actions)` gives the predicted next states.

    Attributes:
        parameters: All weights and biases, as one vector.
        mean: Subtracted from the eight features.
        gain: Then multiplies them. A gain of 0 hides a feature.
    """

    parameters: Array
    mean: Array
    gain: Array

    @cached_property
    def layers(self) -> Layers:
        """Each layer's weights and biases."""
        return unpack(self.parameters)

    def inputs(self, states: Array, actions: Array) -> Array:
        """What the first layer sees, of shape (8, samples)."""
        return (features(states, actions).reshape(WIDTHS[0], -1) - self.mean[:, None]) * self.gain[:, None]

    @cached_property
    def _folded(self) -> list[Array]:
        # tanh(u) = 1 - 2 / (1 + exp(2u)), and numpy's exp is twice as quick as its tanh. The constants, the
        # standardisation and the biases fold into one matrix a layer, which acts on its inputs and a row of ones.
        scales, shifts = (self.gain, -2, -2), (-self.gain * self.mean, np.ones(WIDTHS[1]), np.ones(WIDTHS[2]))
        return [
            (double * np.hstack([weights * scale, biases + weights @ shift[:, None]])).astype(np.float32)
            for (weights, biases), scale, shift, double in zip(self.layers, scales, shifts, (2, 2, 1), strict=True)
        ]

    @np.errstate(over="ignore")
    def __call__(self, states: ArrayLike, actions: ArrayLike) -> Array:
        s, a = paired(states, actions)
        *hidden, last = self._folded
        below = np.ones((WIDTHS[0] + 1, s.size // 4), dtype=np.float32)
        below[:-1] = features(s, a).reshape(WIDTHS[0], -1)
        for matrix in hidden:
            above = np.empty((len(matrix) + 1, below.shape[1]), dtype=np.float32)
            above[-1], units = 1, above[:-1]
            np.exp(np.matmul(matrix, below, out=units), out=units)
            units += 1
            np.divide(1, units, out=units)
            below = above
        return s + (last @ below).T.reshape(s.shape)
