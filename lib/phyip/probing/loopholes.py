"""Three ways in which a probe can beat every control although the model has not learned the target.

The target may be linear in inputs that the raw-input control does not see, or has too few rows to fit. The test rows
may be near copies of training rows, which memory alone can answer. Or a vector's large components may hide a small one
that is not read. Each check ends a sentence about the probe's lead, and gives "" if it finds nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from math import prod
from typing import Any

import numpy as np
import torch

from phyip.arrays import Array, to_numpy
from phyip.probing.batches import Split
from phyip.probing.calling import is_opaque, map_tensors, tensors_in
from phyip.probing.passes import Passes
from phyip.probing.raw import MOST_FEATURES
from phyip.probing.samples import RAW, Samples
from phyip.probing.sources import beside, predicted

LINEAR = "but what the probe reads is a linear function of the inputs"
_GIVE_RAW = "give the features that matter as phyip.Batch(inputs, target, raw=...)"
_BESIDE = (
    "but the test rows lie right beside training rows, as when one recording is split at random: test on other "
    "recordings or, if the rows are independent, give each its own id in phyip.Batch(ids=...)"
)

# With this many trajectories for each of its features, a linear probe finds what is there.
ROWS_A_FEATURE = 10
# Mixing is tried on this many samples, or this many batches.
MIXED_SAMPLES, MIXED_BATCHES = 1000, 16
# The mean of two rows stays within the data's range, and the other mixture keeps the data's variance.
MIXTURES = (0.5, 0.5**0.5)
# Shares of the probe's lead. A quadratic loses half of it on mixtures, and a linear function nothing.
NONLINEAR_SHARE, LINEAR_SHARE = 0.2, 0.01

# A component with less than this share of the largest one's variance hardly shows in R².
SMALL_SHARE = 0.2

# Near copies are sought among this many rows, on this many of their numbers.
TRAINING_ROWS, TEST_ROWS, COLUMNS = 4096, 128, 64
MOST_BATCHES = 128
NEIGHBOURS = 16
# On a curve, the 16th nearest row is this much further than the nearest for 92% of rows. On a surface it is for 32%.
CURVE_RATIO, CURVE_SHARE = NEIGHBOURS ** (2 / 3), 0.65
# Half of the rows reach 16 times as far as a 32nd of them on a line, 14 on a circle, and about 5 on a winding curve.
UNWOUND_RATIO = 12
# Copying the nearest training row's target matches the probe if its error is within this multiple of the probe's.
LOOK_UP_RATIO = 1.5


def beyond_sight(passes: Passes, target: str, split: Split, lead: float) -> str:
    """Whether the probe's `lead` in R² over the raw-input control may come from linear terms that it misses."""
    first, seen = passes.first, passes.surveys[passes.training]
    given = first.batch.raw is not None
    if not given and _has_hidden_inputs(first, next(passes.read(split, "checking"))):
        return f"but the raw-input control cannot read all of the inputs: {_GIVE_RAW}"
    numbers = sum(max(map(prod, seen.shapes[name])) for name in seen.inputs if not name.startswith(RAW))
    flat = len(first.grid) == 1 and not first.layout.level and numbers <= MOST_FEATURES
    if flat and len(seen.keys) >= ROWS_A_FEATURE * numbers:
        return ""
    found = _on_mixtures(passes, target, split)
    if found is None:
        sees_all = flat or (passes.raw_inputs is not None and passes.raw_inputs.sees_whole_row(first))
        return "" if given or sees_all else f"but the raw-input control sees only part of the inputs: {_GIVE_RAW}"
    lost, nonlinear = found
    if nonlinear < LINEAR_SHARE * lead:
        return LINEAR
    if lost < NONLINEAR_SHARE * lead:
        return f"but that lead may be linear in inputs that the raw-input control misses: {_GIVE_RAW}"
    return ""


def _has_hidden_inputs(first: Samples, other: Samples) -> bool:
    """Whether the inputs hold an object that cannot be opened, or an array that varies and has no axis of rows."""
    if first.layout.level:
        return False
    arrays = dict(tensors_in(other.batch.inputs))
    unplaced = {name: x for name, x in tensors_in(first.batch.inputs) if name not in first.inputs and name in arrays}
    # A mask of attention changes with the length of the batch, and says nothing of its rows.
    varying = [name for name, x in unplaced.items() if not _share_a_corner(to_numpy(x), to_numpy(arrays[name]))]
    return bool(varying) or is_opaque(first.batch.inputs)


def _share_a_corner(a: Array, b: Array) -> bool:
    corner = tuple(map(slice, map(min, a.shape, b.shape)))
    return a.ndim == b.ndim and np.array_equal(a[corner], b[corner], equal_nan=True)


def _on_mixtures(passes: Passes, target: str, split: Split) -> tuple[float, float] | None:
    """What the probe makes of mixtures of two rows, or None if the inputs cannot be mixed.

    Were the target linear in the inputs, a mixture's target would be the same mixture of the two targets, at any lag
    and any width. Returns the R² that the probe loses on mixtures, and the share of its own reading that is nonlinear.
    """
    found: list[list[Array]] = []
    earlier = None
    for samples in islice(passes.read(split, "mixing"), MIXED_BATCHES):
        # A batch that holds one trajectory is mixed with the batch before it.
        alone = len(np.unique(samples.keys)) == 1
        partner = earlier if alone and earlier and _shapes(earlier) == _shapes(samples) else samples
        earlier = samples
        try:
            found += _mixed(partial(_reading, passes, target), target, samples, partner)
        except (ValueError, RuntimeError, IndexError, AssertionError):  # the model takes no such inputs
            return None
        if sum(len(batch[0]) for batch in found) >= MIXED_SAMPLES and not (alone and partner is samples):
            break
    if not found:
        return None
    weights, own, truth, *mixtures = map(np.concatenate, zip(*found, strict=True))
    read, of_readings, of_targets = mixtures[::3], mixtures[1::3], mixtures[2::3]
    unexplained = partial(_unexplained, weights)
    lost = min(map(unexplained, read, of_targets)) - unexplained(own, truth)
    return lost, min(map(unexplained, read, of_readings))


def _shapes(samples: Samples) -> list[tuple[int, ...]]:
    return [tuple(x.shape) for _, x in tensors_in((samples.batch.inputs, samples.batch.raw))]


def _mixed(read: Callable[[Samples], Array], target: str, samples: Samples, partner: Samples) -> list[list[Array]]:
    """One batch's samples for `_on_mixtures`, if it has any.

    They are the weights, the reading and the target and then, for each mixture, its reading, the mixture of the two
    readings and that of the two targets.
    """
    moved = _with_inputs(samples, partner, lambda _, other: other)
    if moved is None:
        return []
    own, truth = read(samples), np.where(samples.kept[..., None], samples.target[..., samples.columns[target]], 0)
    weights = samples.weights
    if samples.layout.level or any(x.dtype.kind != "f" for x in samples.inputs.values()):
        # Edges and codes stay where they are, so no row has these inputs, and the reading stands in for the target.
        other = read(moved)
        truth, other_truth = own, other
    else:
        other = _rolled(own if partner is samples else read(partner))
        other_truth = _rolled(np.where(partner.kept[..., None], partner.target[..., partner.columns[target]], 0))
        weights = np.minimum(weights, _rolled(partner.weights))
    columns = [weights, own, truth]
    for share in MIXTURES:
        mix = partial(_mixture, share)
        mixture = _with_inputs(samples, partner, mix)
        assert mixture
        columns += [read(mixture), mix(own, other), mix(truth, other_truth)]
    return [[values[weights > 0] for values in columns]] if weights.any() else []


def _rolled(values: Array) -> Array:
    """Each row's partner is half a batch away, so that neighbours in sorted data are not paired."""
    return np.roll(values, len(values) // 2, 0)


def _mixture(share: float, one: Array, other: Array) -> Array:
    centre = (one + other).mean(0) / 2
    return np.asarray(centre + share * (one + other - 2 * centre))


def _with_inputs(samples: Samples, partner: Samples, mix: Callable[[Array, Array], Array]) -> Samples | None:
    """The batch with each real input that has rows mixed with its partner's. None if that changes no input."""
    rows = len(samples.given)
    changed = []

    def mixed(others: Iterator[Any], values: Any) -> Any:
        one, other = to_numpy(values), to_numpy(next(others, values))
        order = (1, 0) if samples.layout.batch_axis == 1 else (0, 1)
        axes = [0] if samples.layout.level else [axis for axis in order if one.shape[axis : axis + 1] == (rows,)]
        if one.dtype.kind not in "fc" or one.shape != other.shape or not (axes and one.ndim):
            return values
        one, other = one.swapaxes(0, axes[0]), _rolled(other.swapaxes(0, axes[0]))
        both = np.isfinite(one) & np.isfinite(other)
        result = np.where(both, mix(np.where(both, one, 0), np.where(both, other, 0)), one)
        changed.append(not np.array_equal(result, one, equal_nan=True))
        result = np.ascontiguousarray(result.swapaxes(0, axes[0]), one.dtype)
        return torch.from_numpy(result).to(values) if isinstance(values, torch.Tensor) else result

    def of(part: str) -> Any:
        others = (values for _, values in tensors_in(getattr(partner.batch, part)))
        return map_tensors(partial(mixed, others), getattr(samples.batch, part))

    inputs = of("inputs")
    if not any(changed):
        return None
    return Samples(samples.where, replace(samples.batch, inputs=inputs, raw=of("raw")), samples.layout)


def _reading(passes: Passes, target: str, samples: Samples) -> Array:
    """What the model's best probe reads, as (rows, positions..., components), and 0 where a sample does not count."""
    model = passes.sources[0]
    context = passes.context.rows(samples, passes.context.forms(samples))
    choice = model.plain[target] if context is None else model.strongest(target)
    rows = model.read(samples)[choice.layer]
    if context is not None and choice is not model.plain[target]:
        rows = beside(rows, context[:, passes.context.columns[target]])
    values = np.zeros((*samples.grid, len(choice.probe.bias)))
    values[samples.kept] = predicted(choice.probe, rows)
    return values


def _unexplained(weights: Array, prediction: Array, target: Array) -> float:
    """The share of the target's variance that is left by the best multiple of the prediction, plus a constant."""
    p, y = ((values - np.average(values, 0, weights)) * np.sqrt(weights)[:, None] for values in (prediction, target))
    return float(1 - np.vdot(p, y) ** 2 / (np.vdot(p, p) * np.vdot(y, y) or 1))


def unread_component(passes: Passes, target: str, split: Split) -> str:
    """Whether the probe reads less than half of a component that is too small to show in the vector's R²."""
    columns = passes.first.columns[target]
    variances = passes.surveys[split].variance[columns]
    small = np.flatnonzero((variances < SMALL_SHARE * variances.max()) & (variances > 1e-12 * variances.max()))
    if not len(small):
        return ""
    found = []
    for samples in islice(passes.read(split, "checking"), MOST_BATCHES):
        values, weights = samples.labels()
        found.append((weights, _reading(passes, target, samples)[samples.kept], values[:, columns]))
        if sum(len(batch[0]) for batch in found) >= MIXED_SAMPLES:
            break
    weights, read, truth = map(np.concatenate, zip(*found, strict=True))
    for at in small:
        if np.ptp(truth[:, at]) and _unexplained(weights, read[:, [at]], truth[:, [at]]) > 0.5:
            return (
                f"but it reads under half of the small component {at}: audit the components as a dict of named targets"
            )
    return ""


def near_copies(passes: Passes, target: str, split: Split, error: float, control_error: float) -> str:
    """Whether memory of the training rows could give the probe its lead. The errors are 1 - R²."""
    training, test = passes.surveys[passes.training], passes.surveys[split]
    # A row that is answered from memory removes its share of the control's error. Half of the lead must not be that.
    most = (1 - error / control_error) / 2
    if np.isin(test.contents[1], training.contents[1]).mean() > most:
        return "but many test rows are also training rows: test on others"
    vouched = training.has_ids and test.has_ids
    if vouched and np.isin(test.contents[0], training.keys).mean() > most:
        return "but many test trajectories have the id of a training one: test on others, or renumber them"
    names = [
        name for name in training.inputs if name in test.inputs and len(training.shapes[name] | test.shapes[name]) == 1
    ]
    if vouched or passes.first.layout.level or not names:
        return ""
    known, known_targets = _rows(passes, passes.training, target, names, TRAINING_ROWS)
    new, new_targets = _rows(passes, split, target, names, TEST_ROWS)
    if len(known) <= NEIGHBOURS:
        return ""
    # On principal axes, so that shuffling each column keeps all linear relations between the inputs.
    centre, scale = known.mean(0), np.where(known.std(0) > 0, known.std(0), np.inf)
    known, new = (known - centre) / scale, (new - centre) / scale
    variances, axes = np.linalg.eigh(known.T @ known)
    if variances[:-1].sum() <= 0.05 * variances.sum():
        return ""  # the inputs are one number, and any sample of that is a curve
    known, new = known @ axes, new @ axes

    distances = _distances(new, known)
    near, far = np.quantile(distances, [0.5 / NEIGHBOURS, 0.5], axis=1)
    if np.median(far) > UNWOUND_RATIO * np.median(near):
        return ""  # the curve does not wind, so the inputs are again one number, such as an angle
    nearest = distances.min(1)
    furthest = np.partition(distances, NEIGHBOURS - 1)[:, NEIGHBOURS - 1]
    if (furthest > CURVE_RATIO * nearest).mean() > CURVE_SHARE:
        return _BESIDE
    # Noise blurs a curve. A look-up then still matches the probe, and the rows are far closer than unrelated ones.
    misses = new_targets - known_targets[distances.argmin(1)]
    deviations = np.where(np.isnan(misses), 0, new_targets - test.mean[passes.first.columns[target]])
    if np.nansum(misses**2) >= LOOK_UP_RATIO * error * np.sum(deviations**2):
        return ""
    unrelated = _distances(np.random.default_rng(0).permuted(new, axis=0), known).min(1)
    return _BESIDE if np.median(nearest) < np.median(unrelated) / 2 else ""


def _rows(passes: Passes, split: Split, target: str, names: list[str], most: int) -> tuple[Array, Array]:
    """Some numbers of the inputs of a split's first rows, and some of their samples' targets, NaN where masked."""
    inputs, targets = [], []
    for samples in islice(passes.read(split, "checking"), MOST_BATCHES):
        count = len(samples.given)
        inputs.append(np.hstack([_some(samples.inputs[name].real.reshape(count, -1)) for name in names]))
        values = np.where(samples.kept[..., None], samples.target[..., samples.columns[target]], np.nan)
        # A fixed number of places, since rows may differ in length.
        places = np.linspace(0, values[0, ..., 0].size - 1, 8).astype(int)
        targets.append(values.reshape(count, -1, values.shape[-1])[:, places])
        if sum(map(len, inputs)) >= most:
            break
    return np.nan_to_num(np.concatenate(inputs)[:most].astype(float), posinf=0, neginf=0), np.concatenate(targets)[
        :most
    ]


def _some(values: Array) -> Array:
    """The same random few of the entries on axis 1, in every batch."""
    count = values.shape[1]
    return values if count <= COLUMNS else values[:, np.random.default_rng(0).choice(count, COLUMNS, replace=False)]


def _distances(new: Array, known: Array) -> Array:
    return torch.cdist(torch.from_numpy(new), torch.from_numpy(known)).numpy()
