"""Every term of the published bound and of the repaired one, measured on a sample."""

import math
from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.bound.models import Layer
from phyip.bound.system import Quadratic
from phyip.errors import InputError
from phyip.probing import fit_probe, score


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
    n, h = len(quantity.slope), layer.h
    states = (*h.shape[:-1], n)
    if not x.shape == dx.shape == layer.prediction.shape == states or layer.jacobian.shape != (n, h.shape[-1]):
        raise InputError(
            f"Got x {x.shape}, dx {dx.shape}, prediction {layer.prediction.shape} and jacobian {layer.jacobian.shape}. "
            f"For h {h.shape} and this quantity, give the first three as {states} and the last as {(n, h.shape[-1])}."
        )
    ds, gradient = quantity(x + dx) - quantity(x), quantity.gradient(x).reshape(-1, n)
    return Terms(
        error=score(fit_probe(h, ds, alpha=0).predict(h), ds, vector=False)["rmse"].value ** 2,
        variance=float(ds.var()),
        epsilon=float(_squared(layer.prediction - dx).mean()),
        eta=math.sqrt(_squared(fit_probe(h, layer.prediction, alpha=0).predict(h) - layer.prediction).mean()),
        curvature=quantity.curvature,
        state_variance=float(x.reshape(-1, n).var(0).sum()),
        mean_gradient=float(np.linalg.norm(gradient.mean(0))),
        largest_gradient=math.sqrt(_squared(gradient).max()),
        largest_step=math.sqrt(_squared(dx).max()),
        largest_linear_step=math.sqrt(_squared(h @ layer.jacobian.T).max()),
        fourth_moment=float((_squared(dx) ** 2).mean()),
    )


def _squared(vectors: Array) -> Array:
    return np.einsum("...i,...i->...", vectors, vectors)
