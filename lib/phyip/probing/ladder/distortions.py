"""Rivals made automatically: a law plus a few simple terms in itself and the raw input."""

import numpy as np

from phyip.arrays import Array
from phyip.probing.ladder.views import Rows, standardised

TERMS, MOST_INPUTS, MOST_ROWS = 3, 24, 2048


def _terms(law: Array, inputs: Array, chosen: Array | slice = slice(None)) -> Array:
    """Products of two variables, four curves of each, and the law times each square. Only `chosen` ones are made."""
    z = np.concatenate([law, inputs], 1)
    factors = np.concatenate([z, z**2, np.abs(z), np.tanh(2 * z), np.ones((len(z), 1))], 1)
    each, (left, right) = np.arange(size := z.shape[1]), np.triu_indices(z.shape[1])
    pairs = [(left, right), (each, size + each), (each, 2 * size + each)]
    pairs += [(2 * size + np.arange(2 * size), np.full(2 * size, 4 * size))]
    pairs += [(np.full(size, component), size + each) for component in range(law.shape[1])]
    first, second = np.concatenate(pairs, 1)[:, chosen]
    return np.asarray(factors[:, first] * factors[:, second])


def distortions(read: Rows, prediction: Rows, law: Rows, context: Rows, fitting: Array) -> Rows:
    """The terms that best explain where a probe on `read` and `context` misses the law, picked one by one.

    They are made of the probe's `prediction`, not of the law, so that noise in the labels is no distortion.
    Only the training rows under `fitting` choose them.
    """
    own, x = standardised(prediction), standardised(context)
    training, rows = next(iter(law)), np.flatnonzero(fitting)[:MOST_ROWS]
    known = np.concatenate([standardised(read)[training], x[training], np.ones((len(fitting), 1))], 1)[rows]
    basis = np.linalg.svd(known, full_matrices=False)[0][:, : np.linalg.matrix_rank(known)]
    missed = law[training][rows] - law[training][rows].mean(0)
    missed -= basis @ (basis.T @ missed)
    # Of a wide input, the columns are kept on which the size of the miss depends most.
    size = (missed**2).sum(1) - (missed**2).sum(1).mean()
    relevance = np.abs(size @ x[training][rows]) + np.abs(size @ x[training][rows] ** 2)
    columns, components = np.argsort(-relevance)[:MOST_INPUTS], slice(MOST_INPUTS // 4)
    terms = _terms(own[training][rows, components], x[training][rows][:, columns])
    floor = 1e-8 * (terms**2).sum(0) + np.finfo(float).tiny
    terms -= basis @ (basis.T @ terms)
    chosen = []
    for _ in range(TERMS * min(missed.shape[1], 3)):
        lengths = (terms**2).sum(0) + floor
        chosen.append(best := int(np.argmax(((missed.T @ terms) ** 2).sum(0) / lengths)))
        unit = terms[:, best] / np.sqrt(lengths[best])
        terms, missed = terms - np.outer(unit, unit @ terms), missed - np.outer(unit, unit @ missed)
    return {split: _terms(own[split][:, components], x[split][:, columns], np.array(chosen)) for split in law}
