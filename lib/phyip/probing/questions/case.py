"""What a question is given, a `Case`, and what it gives back, a `Rung`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar, cast

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.batches import Split
from phyip.probing.fitting import moments_of, tune
from phyip.probing.passes import Passes, Result
from phyip.probing.planning import Options
from phyip.probing.scores import LEAST_ERROR, Scores, resampled_sums
from phyip.probing.sources import Source

# Features or values in the subsamples of the training data and of one test split, in that order.
BySplit = Mapping[Split, Array]

NO_FIGURE = Estimate(np.nan, np.nan, np.nan)

T = TypeVar("T")


@dataclass(frozen=True)
class Rung:
    """The answer to one question. Its first seven fields are a row of `Report.evidence`.

    Attributes:
        answer: `yes`, `no`, `unclear` or `not asked`.
        reason: A sentence that gives the figure.
        measure: What `figure` is.
        figure: The number behind the answer, with its interval.
        threshold: The figure that parts yes from no, if one does.
        layer: The layer on which it was measured.
        against: The control, rival or reference that came closest.
        lead: The probe's lead in R² over the closest control.
        wants_draws: Whether one more random-weights model might match the probe.
        law: The law that the model holds: `"target"` or a rival's name.
        loss: The user's loss, and its changes under edits.
        scores: Further rows for `Report.scores`, by method.
        plain: What this shows of the model's behaviour, in plain words for a report's first lines.
        doubt: Why the output was given no law, likewise.
    """

    answer: str
    reason: str
    measure: str = ""
    figure: Estimate = NO_FIGURE
    threshold: float = np.nan
    layer: str = ""
    against: str = ""
    lead: Estimate | None = None
    wants_draws: bool = False
    law: str | None = None
    loss: Mapping[str, Estimate] = field(default_factory=dict)
    scores: Mapping[str, Scores] = field(default_factory=dict)
    plain: str = ""
    doubt: str = ""

    def adding(self, sentence: str) -> Self:
        """This rung with one more sentence in its reason."""
        return replace(self, reason=f"{self.reason} {sentence}")


def above(figure: Estimate, threshold: float) -> str:
    """`yes` if the whole interval lies above the threshold, `no` if it lies below, and otherwise `unclear`."""
    if figure.low > threshold:
        return "yes"
    return "no" if figure.high < threshold else "unclear"


def called(law: str) -> str:
    """A law's name in a sentence."""
    return "the target" if law == "target" else repr(law)


def times(ratio: Estimate) -> str:
    """A ratio and its interval, with no more digits than they deserve."""
    if ratio.value >= 20:
        return f"{ratio:,.0f}"
    return f"{ratio:.2g}" if ratio.value < 0.5 else f"{ratio:.1f}"


def floored(error: Array) -> Array:
    """An error, no lower than rounding."""
    return np.maximum(error, LEAST_ERROR)


def standardised(rows: BySplit) -> BySplit:
    """Each column scaled so that it has mean 0 and variance 1 in the training data."""
    training = next(iter(rows.values())).astype(float)
    mean, deviation = training.mean(0), training.std(0)
    return {split: (values - mean) / np.where(deviation > 0, deviation, 1) for split, values in rows.items()}


@dataclass(frozen=True, eq=False)
class Probed:
    """A probe that was fitted on the subsample.

    Attributes:
        held_out_error: 1 - R² on held-out training trajectories. Choices are made by this.
        error: 1 - R² on the test split, followed by its bootstrap replicates.
    """

    held_out_error: float
    error: Array


@dataclass(frozen=True, eq=False)
class Case:
    """One target on one test split, with all that the audit has measured.

    Attributes:
        passes: The model, the data, the options, the probes and the subsamples.
        rungs: The answers to the earlier questions.
    """

    target: str
    split: Split
    passes: Passes
    rungs: Mapping[str, Rung] = field(default_factory=dict)

    @property
    def options(self) -> Options:
        """The audit's options."""
        return self.passes.options

    @property
    def model(self) -> Source:
        """The audited model's layers and probes."""
        return self.passes.sources[0]

    @property
    def results(self) -> list[Result]:
        """The scores of every method."""
        return self.passes.results[self.target, self.split]

    @property
    def probe(self) -> Result:
        """The scores of the model's probe on its chosen layer."""
        return next(result for result in self.results if result.method == "probe" and result.chosen)

    @property
    def missing(self) -> list[str]:
        """The controls that were asked for and could not run."""
        ran = {result.method for result in self.results}
        return [name for name in self.options.controls if name not in ran]

    @property
    def truth(self) -> BySplit:
        """The target's values in the subsamples."""
        values = self.column("target", self.passes.first.columns[self.target])
        assert values is not None
        return values

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, worked out once for all the questions and cases of the audit."""
        if key not in self.passes.shared:
            self.passes.shared[key] = make()
        return cast(T, self.passes.shared[key])

    def column(self, name: Hashable, part: slice = slice(None)) -> BySplit | None:
        """A column of the subsamples, such as `(source, layer)`. None if one of the two lacks it."""
        subsamples = {split: self.passes.subsamples[split] for split in (self.passes.training, self.split)}
        if not all(name in subsample for subsample in subsamples.values()):
            return None
        return {split: subsample[name][:, part] for split, subsample in subsamples.items()}

    def read(self, features: Sequence[BySplit], laws: Mapping[str, BySplit]) -> dict[str, Probed]:
        """For each law, fit a probe to `features` side by side, and score it. The laws have the same shape."""
        training, test = self.passes.training, self.split
        fitting, testing = self.passes.subsamples[training], self.passes.subsamples[test]
        rows = {split: np.concatenate([part[split] for part in features], 1, dtype=float) for split in (training, test)}
        values = np.concatenate([law[training] for law in laws.values()], 1)
        size = values.shape[1] // len(laws)
        groups = {name: slice(at * size, (at + 1) * size) for at, name in enumerate(laws)}
        held = fitting["held_out"]
        parts = [moments_of(rows[training][part], values[part], fitting["weights"][part]) for part in (~held, held)]
        fits = tune(parts, groups, "auto", True)

        weights = testing["weights"]
        squares = []
        for name, law in laws.items():
            for guess in (fits[name].probe.predict(rows[test]), np.average(law[test], 0, weights)):
                squares.append(weights * ((law[test] - guess) ** 2).sum(1))
        sums = resampled_sums(testing["keys"], np.column_stack(squares), self.options.seed)
        missed, variance = sums[::2], sums[1::2]
        errors = missed / np.where(variance > 0, variance, np.inf)
        return {name: Probed(fits[name].error, errors[at]) for at, name in enumerate(laws)}
