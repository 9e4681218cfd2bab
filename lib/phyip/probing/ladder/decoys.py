"""Rivals made automatically: smooth functions of the input that the model had no reason to compute.

Training improves a layer for nearly any of them. A quantity that it was trained towards should gain more than they do.
"""

import numpy as np

from phyip.arrays import Array
from phyip.probing.data.batches import Split
from phyip.probing.ladder.evidence import error_of
from phyip.probing.ladder.views import Rows, Views, standardised

DECOYS = 48


def decoys(layer: Array, context: Rows, seed: int) -> list[Rows]:
    """Waves in one input, and waves in one times another. The inputs are drawn by how much the layer follows them."""
    x, rng = standardised(context), np.random.default_rng(seed)
    h = standardised({next(iter(x)): layer})[next(iter(x))]
    weight = (np.linalg.lstsq(next(iter(x.values())), h, rcond=1e-6)[0] ** 2).sum(1) + 1e-12
    pairs = rng.choice(len(weight), (DECOYS, 2), p=weight / weight.sum())
    waves = zip(pairs, rng.uniform(0.5, 1.5, DECOYS), rng.uniform(0, 2 * np.pi, DECOYS), strict=True)
    return [
        {
            split: np.sin(rate * v[:, [a]] + phase) if at % 2 else np.sin(rate * v[:, [a]] / 2 + phase) * v[:, [b]]
            for split, v in x.items()
        }
        for at, ((a, b), rate, phase) in enumerate(waves)
    ]


def best_decoy_gain(views: Views, target: str, split: Split, context: Rows) -> float | None:
    """The most that any decoy gains over random weights, at the layers that read the target best."""
    models = [source for source in views.sources if source.method != "reference" and source.widths]
    own, *draws = (views.column(split, (source, source.strongest(target)[0])) for source in models)
    if not (own and any(draws) and context[split].shape[1]):
        return None
    laws = {str(at): law for at, law in enumerate(decoys(own[views.passes.training], context, views.passes.seed))}
    errors = [
        [error_of(1 - found.error[0]) for found in views.read([rows, context], laws).values()]
        for rows in (own, *draws)
        if rows
    ]
    return float((np.min(errors[1:], 0) / errors[0]).max())
