"""A world model that is written down instead of trained, so that its error and its decoder can be set at will."""

import math
from collections.abc import Sequence

import numpy as np

from phyip.arrays import Array
from phyip.bound.terms import Layer
from phyip.errors import InputError


def plant(dx: Array, *, noise: float = 0.0, bend: float = 0.0, seed: int | Sequence[int] = 0) -> Layer:
    """A layer that holds the step Δx and nothing else, under the decoder g(h) = d sinh(βh) / β.

    Here d is the RMS length of the steps. The decoder is smooth, with g(0) = 0 and J = d I.

    Args:
        dx: The true steps, of shape (..., n).
        noise: The RMS error of the predicted step as a share of d, so that ε is about (noise d)².
            The noise is uniform, since the published bound needs |Jh| to have a maximum.
        bend: β. At 0 the decoder is linear. It changes h, and leaves the prediction as it is.
        seed: Seeds the noise.
    """
    if not (0 <= noise < math.inf and 0 <= bend < math.inf):
        raise InputError(f"Give a finite noise and bend of at least 0, not {noise} and {bend}.")
    n, length = dx.shape[-1], math.sqrt((dx**2).sum(-1).mean())
    if not 0 < length < math.inf:
        raise InputError("The steps are all 0, or hold NaN or infinity. Give the steps of a system that moves.")
    prediction = dx + noise * length * math.sqrt(3 / n) * np.random.default_rng(seed).uniform(-1, 1, dx.shape)
    h = np.arcsinh(bend * prediction / length) / bend if bend else prediction / length
    return Layer(h, prediction, length * np.eye(n))
