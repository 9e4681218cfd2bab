"""Every term of the published bound and of the repaired one, measured on a sample.

A system steps from x to x + Δx. A model holds an activation h, from which its decoder predicts the step as g(h). A
linear probe on h reads the change Δs = Φ(x + Δx) − Φ(x) of a quantity Φ.
"""

import math
from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.probing.fitting import fit_probe


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The quantity Φ(x) = slope·x + x·hessian·x / 2, whose curvature is known exactly."""

    slope: Array
    hessian: Array

    def __post_init__(self) -> None:
        if self.hessian.shape != self.slope.shape * 2 or not np.allclose(self.hessian, self.hessian.T):
            raise InputError(
                f"A slope of shape {self.slope.shape} does not fit this Hessian of shape {self.hessian.shape}. "
                "Give a slope of shape (n,) and a symmetric matrix of shape (n, n)."
            )

    @property
    def curvature(self) -> float:
        """K, the Lipschitz constant of the gradient."""
        return float(np.linalg.norm(self.hessian, 2))

    def gradient(self, x: Array) -> Array:
        """∇Φ at states of shape (..., n)."""
        return self.slope + x @ self.hessian

    def __call__(self, x: Array) -> Array:
        """Φ at states of shape (..., n)."""
        return x @ self.slope + ((x @ self.hessian) * x).sum(-1) / 2


@dataclass(frozen=True, eq=False)
class Layer:
    """What the bound needs to know of the probed layer.

    Attributes:
        h: The activations, of shape (..., width).
        prediction: The predicted steps g(h), of shape (..., n).
        jacobian: J, the decoder's derivative at h = 0, of shape (n, width).
    """

    h: Array
    prediction: Array
    jacobian: Array


@dataclass(frozen=True)
class Terms:
    """A probe's error with the ingredients of both bounds. Means and maxima are those of one sample.

    Attributes:
        error: The mean squared error of the best affine probe of Δs.
        variance: The variance of Δs, which is the error of the best constant.
        epsilon: ε = E|g(h) − Δx|².
        eta: η, the RMS distance between g(h) and the affine function of h that is closest to it.
        curvature: K.
        state_variance: V = E|x − Ex|².
        mean_gradient: |μ|, where μ = E∇Φ(x).
        largest_gradient: max |∇Φ(x)|.
        largest_step: D = max |Δx|.
        largest_linear_step: max |Jh|.
        fourth_moment: E|Δx|⁴.
    """

    error: float
    variance: float
    epsilon: float
    eta: float
    curvature: float
    state_variance: float
    mean_gradient: float
    largest_gradient: float
    largest_step: float
    largest_linear_step: float
    fourth_moment: float

    @property
    def published(self) -> float:
        """Eq. 19 of Internò et al., with the constants of their App. B: 3 (C_grad ε + C_step K² V + K² E|Δx|⁴ / 4)."""
        curved = self.largest_linear_step**2 * self.state_variance + self.fourth_moment / 4
        return 3 * (self.largest_gradient**2 * self.epsilon + self.curvature**2 * curved)

    @property
    def repaired(self) -> float:
        """(|μ| (√ε + η) + K D √V + K √(E|Δx|⁴) / 2)², which holds for any decoder."""
        curved = self.largest_step * math.sqrt(self.state_variance) + math.sqrt(self.fourth_moment) / 2
        return (self.mean_gradient * (math.sqrt(self.epsilon) + self.eta) + self.curvature * curved) ** 2


def measure(x: Array, dx: Array, layer: Layer, quantity: Quadratic) -> Terms:
    """Measure every term on states `x` and their steps `dx`, both of shape (..., n).

    The probe is fitted by least squares on this same sample, so no affine probe does better on it.
    A sample is a distribution like any other, so a true bound holds on it exactly.
    """
    n = len(quantity.slope)
    h = layer.h
    states = (*h.shape[:-1], n)
    if not x.shape == dx.shape == layer.prediction.shape == states or layer.jacobian.shape != (n, h.shape[-1]):
        raise InputError(
            f"Got x {x.shape}, dx {dx.shape}, prediction {layer.prediction.shape} and jacobian {layer.jacobian.shape}. "
            f"For h {h.shape} and this quantity, give the first three as {states} and the last as {(n, h.shape[-1])}."
        )
    ds = quantity(x + dx) - quantity(x)
    gradient = quantity.gradient(x).reshape(-1, n)
    probed = fit_probe(h, ds, alpha=0).predict(h)
    straightened = fit_probe(h, layer.prediction, alpha=0).predict(h)
    return Terms(
        error=float(np.mean((probed - ds) ** 2)),
        variance=float(ds.var()),
        epsilon=float(_squared(layer.prediction - dx).mean()),
        eta=math.sqrt(_squared(straightened - layer.prediction).mean()),
        curvature=quantity.curvature,
        state_variance=float(x.reshape(-1, n).var(0).sum()),
        mean_gradient=float(np.linalg.norm(gradient.mean(0))),
        largest_gradient=math.sqrt(_squared(gradient).max()),
        largest_step=math.sqrt(_squared(dx).max()),
        largest_linear_step=math.sqrt(_squared(h @ layer.jacobian.T).max()),
        fourth_moment=float((_squared(dx) ** 2).mean()),
    )


def _squared(vectors: Array) -> Array:
    """The squared length along the last axis."""
    return np.einsum("...i,...i->...", vectors, vectors)
