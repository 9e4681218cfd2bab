"""Edits of a layer inside a running model, and how far they move its output and the user's loss."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.probing.calling import on_retry
from phyip.probing.capturing import editing_each, select
from phyip.probing.layout import precise
from phyip.probing.planning import RANDOM_EDITS, OfOutput
from phyip.probing.ridge import Probe
from phyip.probing.samples import Samples
from phyip.probing.subject import Subject, on_inputs_device

MOST_COMPONENTS = 16  # a longer axis of an output runs over cells or tokens


class Erasure:
    """Moves a layer along its covariance with the decoded quantity until that is at its mean, as LEACE does.

    Each random edit moves every sample as far, in standardised units, and leaves the decoded quantity as it was.

    Attributes:
        directions: The erasure's and then each random edit's, of shape (components, width).
    """

    def __init__(self, layer: str, probe: Probe, rows: Array, weights: Array, seed: int) -> None:
        self.layer = layer
        self.probe = probe
        decoded = probe.predict(rows)
        self.centre = np.average(rows, 0, weights)
        self.mean = np.average(decoded, 0, weights)
        root = np.sqrt(weights / weights.sum())[:, None]
        centred = root * (rows - self.centre)
        # The regression of the layer on the decoded quantity.
        along = np.linalg.lstsq(root * (decoded - self.mean), centred, rcond=1e-6)[0]
        self.directions = [along]

        # Random edits are drawn in standardised units, at right angles to the probe's weights.
        rng = np.random.default_rng(seed)
        scale = np.linalg.norm(centred, axis=0)
        read = (probe.weight * scale).T
        size = np.linalg.norm(along / np.where(scale > 0, scale, 1), axis=1)
        for _ in range(RANDOM_EDITS):
            random = rng.normal(size=along.shape) * (scale > 0)
            random -= (read @ np.linalg.lstsq(read, random.T, rcond=None)[0]).T
            length = np.linalg.norm(random, axis=1)
            self.directions.append(random * scale * (size / np.where(length > 1e-8, length, np.inf))[:, None])

    def outputs(self, subject: Subject, samples: Samples) -> list[Any]:
        """The output as it is, with the whole layer at its mean, with the quantity erased, and after each random edit.

        Every call of the layer is edited, as a solver makes many. The edits pass gradients, for a model that
        differentiates itself.
        """
        layer = self.layer
        output, calls = subject.run(samples, [layer])
        activation = _exact(select(layer, calls[layer], subject.calls)).detach().requires_grad_()
        to_rows = partial(subject.rows, samples, layer)
        with torch.enable_grad():
            rows = to_rows(activation)

        def spread_back(change: Tensor) -> Tensor:
            """The adjoint of `to_rows`: a change of the samples' features, in the activation's shape."""
            # As a sum, since torch imports sympy to check the shape of a gradient that it is given.
            with torch.enable_grad():
                product = (rows * change).sum()
            return torch.autograd.grad(product, activation, retain_graph=True, create_graph=change.requires_grad)[0]

        # Pooling shares a change out among positions, and dividing by this undoes the loss in size.
        gain = to_rows(spread_back(torch.ones_like(rows))) - to_rows(torch.zeros_like(activation))
        gain = torch.where(gain > 0, gain, torch.inf)

        def run(move: Callable[[Tensor], Tensor]) -> Any:
            recorded = spread_back(move(rows.detach()) / gain)
            done: list[None] = []

            def edit(values: Tensor) -> Tensor:
                if subject.calls == "stack":
                    step = len(done)
                    done.append(None)
                    return values + recorded[:, step].to(values) if step < recorded.shape[1] else values
                if values.shape != activation.shape:
                    return values
                shift = recorded if values.is_inference() else spread_back(move(to_rows(_exact(values))) / gain)
                return values + shift.to(values)

            with on_retry(done.clear), editing_each(subject.model, {layer: edit}):
                return subject.run(samples)[0]

        def along(direction: Array, features: Tensor) -> Tensor:
            offsets = features.new_tensor(self.mean - self.probe.bias) - features @ features.new_tensor(
                self.probe.weight.T
            )
            return offsets @ features.new_tensor(direction)

        flattened = run(lambda features: features.new_tensor(self.centre) - features)
        return [output, flattened, *(run(partial(along, direction)) for direction in self.directions)]


def _exact(values: Tensor) -> Tensor:
    return values if values.is_complex() else precise(values)


def squared_changes(subject: Subject, samples: Samples, output: Any, others: list[Any]) -> Array | None:
    """The squared size of `output`, then its squared distance to each other one, as (rows, outputs, components).

    None if the model returns no real numbers of a steady shape.
    """
    plain, *edited = ([to_numpy(x).astype(float) for x in subject.results(each)] for each in (output, *others))
    if not plain or any([x.shape for x in each] != [x.shape for x in plain] for each in edited):
        return None
    changes = [plain, *([x - y for x, y in zip(plain, each, strict=True)] for each in edited)]
    return np.stack([np.hstack([_squares(x, samples) for x in change]) for change in changes], 1)


def _squares(change: Array, samples: Samples) -> Array:
    """Sums by row and component. Masked steps do not count, and values without rows are shared evenly."""
    rows = len(samples.kept)
    squares = np.nan_to_num(np.atleast_1d(change) ** 2, posinf=0)
    if squares.shape[:1] != (rows,):
        return np.full((rows, 1), squares.sum() / rows)
    if samples.valid is not None and squares.shape[:2] == samples.valid.shape:
        squares = np.where(spread(samples.valid, squares.shape), squares, 0)
    short = [axis for axis in (-1, 1) if squares.ndim > len(samples.grid) and squares.shape[axis] <= MOST_COMPONENTS]
    if not short:
        return np.asarray(squares.reshape(rows, -1, 1).sum(1))
    return np.asarray(np.moveaxis(squares, short[0], -1).reshape(rows, -1, squares.shape[short[0]]).sum(1))


def loss_by_row(loss: OfOutput | None, samples: Samples, output: Any) -> tuple[Array, Array]:
    """For each row, the weighted sum of the loss and the sum of the weights."""
    weights = samples.weights
    rows = len(samples.kept)
    values = to_numpy(loss(samples.copied_inputs(), on_inputs_device(output, samples))) if loss else np.zeros(rows)
    by_row = values.shape[:1] == (rows,)
    by_step = samples.valid is not None and values.shape[:2] == samples.valid.shape
    if not by_row and not samples.kept.all():
        raise InputError(
            f"The loss has shape {values.shape}, so the mask of {samples.where} cannot apply. Give one a row."
        )
    square = rows > 1 and values.shape == (rows, rows)
    if square and weights.ndim == 1 and not by_step and not samples.layout.positions:
        raise InputError(f"The loss has shape {values.shape}, as if (rows, 1) met (rows,). Give one value a row.")
    if values.shape[: weights.ndim] != weights.shape:
        weights = weights.reshape(rows, -1).mean(1)
        values = values if by_row else np.full(rows, values.mean())
    if weights.ndim == 1 and by_step:
        weights = weights[:, None] * samples.valid
    weights = spread(weights, values.shape)
    if not np.isfinite(values[weights > 0]).all():
        raise InputError(f"The loss is NaN or infinite in {samples.where}. Leave those samples out with a mask.")
    weighted = np.where(weights > 0, values, 0) * weights
    return weighted.reshape(rows, -1).sum(1), weights.reshape(rows, -1).sum(1)
