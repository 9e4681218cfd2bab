"""What the model's own output says of the target and its rivals. The last three questions all rest on this.

`implied` says how the output states the target. Without it, a statement is looked for: a component of the output,
what that adds to the input, or a unit of the network's last layer, in any units. Only a factor and an offset are
fitted, so a statement covers the whole law, linear terms included, and can miss every law that is offered.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from textwrap import shorten

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.estimate import Estimate, percent
from phyip.nearest import compare_laws, lengths
from phyip.probing.questions.case import Case, called
from phyip.probing.questions.misses import Trajectories, rescaled, sizes
from phyip.probing.questions.watching import Watched, watch
from phyip.probing.subject import Saved

RELATED = 0.75  # columns concern a law if they leave less than this share of what a guess without them leaves
HIDDEN_BY_NOISE = 50  # over n samples, a miss whose square is this / n of the noise's cannot be told from it
MOST_NOISE = 1.0  # as an error. Labels that are any noisier settle nothing.
FEW = 0.1  # the share of the samples on which laws are compared if half of them leave it unclear
EXACT = 1e-4  # an error below this is rounding
RARE = 1e-3  # of the samples. So many may miss a law by any amount, and so may one.
FAR = 3  # times the tolerance
OUT_OF_LINE = 10  # times the error. A rough model's worst misses reach several times that without any missing term.
OUTPUT = "The output"
IN_A_SOLVER = "A solver may reverse that layer's value, or add to it. Give implied."


@dataclass(frozen=True, eq=False)
class Statement:
    """Values that may be the target's, in its units.

    Attributes:
        source: What they are, as the subject of a sentence.
        values: Of shape (samples, components).
        rivals: Each rival's values, in the units in which these would be that rival.
        units: For each law, what was fitted to make them so, as the end of a sentence.
        theirs: The same statement by the reference, if it makes one.
    """

    source: str
    values: Array
    rivals: dict[str, Array]
    units: dict[str, str]
    theirs: Array | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """How a statement stands to the laws.

    Attributes:
        statement: The one that was judged.
        raw: Its error against the target's labels.
        theirs: The reference's, if it makes the same statement.
        errors: Its error against each law. The target's leaves out what may be noise on the labels.
        overall: The root mean square of that miss of the target, as a share of its spread.
        nearest: The nearest law.
        objection: To naming that law, as an answer and a reason, whatever its error.
        law: The nearest law, if nothing objects and its whole error is within the tolerance. What looks like noise
            counts here, since an intricate term that the model lacks looks the same.
    """

    statement: Statement
    raw: Estimate
    theirs: Estimate | None
    errors: dict[str, Estimate]
    overall: float
    nearest: str
    objection: tuple[str, str] | None
    law: str | None

    @property
    def refuted(self) -> bool:
        """Whether the statement surely lies off all the laws, however near it comes."""
        return self.objection is not None and self.objection[0] == "no"

    @property
    def sentence(self) -> str:
        """The nearest law and its error, in words."""
        error, statement = self.errors[self.nearest].value, self.statement
        whole = self.raw.value if self.nearest == "target" else error
        sentence = f"{statement.source} is {percent(whole)} from {called(self.nearest)}"
        sentence += statement.units.get(self.nearest, "")
        if error > whole / 2:
            return f"{sentence}."
        return f"{sentence}. All but {percent(error)} has no pattern, like roughness or noisy labels."


def watched(case: Case) -> Watched:
    """What the model puts out on the case's split. All its targets and questions share one pass."""
    return case.once((case.split, "watched"), lambda: watch(case.passes, case.split))


def reading_of(case: Case) -> Reading | None:
    """What the output says of the case's target, or None if it has nothing to do with it."""
    if isinstance(case.passes.subject.model, Saved):
        return None
    return case.once((case.split, case.target, "reading"), lambda: Reader(case).read())


class Reader:
    """Finds and judges the statements of one case."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.tolerance = case.options.tolerance
        self.seen = watched(case)
        rows = self.seen.rows
        self.trajectories = Trajectories(rows["keys"], case.options.seed)
        self.target = rows["target"][:, case.passes.first.columns[case.target]]
        self.scale = sizes(self.target, case.options.up_to_constant)
        self.rivals = {name: rows["rival", name] for name in case.options.rivals}
        for name, values in self.rivals.items():
            if not np.ptp(values, 0).any():
                raise InputError(
                    f"Rival {name!r} is constant. To ask about a missing term, make the whole law the target."
                )
        self.own_inputs = self._column("model", "inputs")
        context = self._column("context")[:, case.passes.context.columns.get(case.target, slice(0))]
        self.inputs = np.hstack([self.own_inputs, context])

    def read(self) -> Reading | None:
        """The statement that does the model most credit."""
        if (implied := self.seen.get("model", "implied")) is not None:
            return self._judged(self._as_given(implied, self.seen.get("reference", "implied")))
        output, theirs = self._column("model", "output"), self._column("reference", "output")
        groups = {OUTPUT: (output, theirs)}
        for source, inertia in _inertia(output, self.own_inputs).items():
            groups[source] = (output - inertia, theirs - inertia if theirs.shape == output.shape else theirs)
        if theirs.shape == output.shape:
            groups["What the output adds to the reference's"] = (output - theirs, 0 * theirs)
        readings = self._readings(groups)
        # An output with the target's shape speaks for itself, whatever went into it.
        decided = any(reading.law for reading in readings) or (readings and output.shape == self.target.shape)
        if not decided:
            last = self._column("model", "last")
            inner = self._readings({f"The last layer, {self.seen.last_layer!r},": (last, last[:, :0])})
            if self.seen.repeated:
                inner = [replace(each, objection=("unclear", IN_A_SOLVER), law=None) for each in inner]
            # So does one that only adds the layer to linear terms, since those or the sign may be wrong.
            readings += [each for each in inner if not (readings and self._only_added(each.statement.values, output))]
        return min(readings, key=self._rank, default=None)

    def _only_added(self, values: Array, output: Array) -> bool:
        """Whether all that is not linear in the output comes from these values, as it does not after a solver."""
        terms = np.hstack([self.own_inputs, np.ones((len(output), 1))])
        without, with_them = (output - x @ np.linalg.lstsq(x, output)[0] for x in (terms, np.hstack([terms, values])))
        return bool((with_them**2).sum() < EXACT * (without**2).sum())

    def _rank(self, reading: Reading) -> tuple[bool, bool, bool, float]:
        """A named law comes first, then a near miss, where the model gets the benefit of the doubt."""
        error = reading.errors[reading.nearest].value
        return not reading.law, error > self.tolerance, reading.refuted, error

    def _column(self, *name: str) -> Array:
        values = self.seen.get(*name)
        return self.target[:, :0] if values is None else values

    def _readings(self, groups: dict[str, tuple[Array, Array]]) -> list[Reading]:
        """Judge the columns that go best with any law, as they are and in other units. Empty if none concerns it."""
        laws = [self.target, *self.rivals.values()]
        matches = [(source, correlations(pair[0], law)) for source, pair in groups.items() for law in laws]
        if not matches[0][1].size:
            return []
        source, match = max(matches, key=lambda found: found[1].max(0).mean())
        own, theirs = groups[source]
        if not (match.max(0).mean() ** 2 > RELATED or self._concerns(np.hstack([pair[0] for pair in groups.values()]))):
            return []
        # Columns that have the target's shape keep their order.
        chosen = np.arange(own.shape[1]) if own.shape == self.target.shape else match.argmax(0)
        if 1 < len(chosen) != own.shape[1]:
            source = f"{source.rstrip(',')}, in columns {shorten(str(chosen.tolist()), 40)},"
        values, other = own[:, chosen], theirs[:, chosen] if theirs.shape == own.shape else None
        readings = []
        if any(self._error(values, law).value < self.tolerance for law in laws):
            readings.append(self._judged(Statement(source, values, self.rivals, {}, other)))
        if not any(reading.law for reading in readings):
            readings.append(self._judged(self._in_other_units(source, values, other)))
        return readings

    def _concerns(self, columns: Array) -> bool:
        """Whether the columns explain a good part of the target, beyond what is linear in the input."""
        with_them = self.trajectories.predicted(np.hstack([self.inputs, columns]), self.target)
        left, before = (((guess - self.target) ** 2).sum(0) for guess in (with_them, self.linear_guess))
        # A reference can vouch for a quantity that only enters the output, so then they must explain most of it.
        share = RELATED if self.case.options.reference is None else 1 - RELATED
        return bool((left < share * before - EXACT**2 * len(columns) * self.target.var(0)).any())

    @cached_property
    def linear_guess(self) -> Array:
        """The target as a linear map of the raw input gives it."""
        return self.trajectories.predicted(self.inputs, self.target)

    def _as_given(self, values: Array, theirs: Array | None) -> Statement:
        if not self.case.options.up_to_constant:
            return Statement(OUTPUT, values, self.rivals, {}, theirs)
        return self._in_other_units(OUTPUT, values, theirs, factor=False)

    def _in_other_units(self, source: str, values: Array, theirs: Array | None, *, factor: bool = True) -> Statement:
        """The values with a fitted offset and a positive factor. Each rival gets the same freedom."""

        def fitted(values: Array, law: Array) -> tuple[Array, Array]:
            slope, offset = rescaled(values, law, factor=factor)
            return np.where(slope > 0, slope, 1.0), np.where(slope > 0, offset, 0.0)

        slope, offset = fitted(values, self.target)
        rivals, units = {}, {"target": _units(slope, offset, factor=factor)}
        for name, law in self.rivals.items():
            its_slope, its_offset = fitted(values, law)
            units[name] = _units(its_slope, its_offset, factor=factor)
            rivals[name] = slope * (law - its_offset) / its_slope + offset
        if theirs is not None:
            their_slope, their_offset = fitted(theirs, self.target)
            theirs = their_slope * theirs + their_offset
        return Statement(source, slope * values + offset, rivals, units, theirs)

    def _error(self, values: Array, law: Array) -> Estimate:
        scale = self.scale if law is self.target else sizes(law, self.case.options.up_to_constant)
        return self.trajectories.error((values - law) / scale)

    def _judged(self, statement: Statement) -> Reading:
        """Against the labels as they are. Unless that leaves no doubt, against the part of them that is no noise."""
        values = statement.values
        raw = self._error(values, self.target)
        reading = self._placed(statement, raw, raw, self.target)
        if reading.law == "target" and raw.high < self.tolerance / 2:
            return reading
        others = np.hstack([self._column("decoded", self.case.target), *statement.rivals.values()])
        units = self._column("units", self.case.probe.layer)
        smooth = self.trajectories.without_noise(self.target, values, others, units, self.inputs)
        noise = self._error(smooth, self.target).value
        error = self.trajectories.error((values - smooth) / self.scale)
        hidden = noise**2 * HIDDEN_BY_NOISE / len(values)
        low = np.sqrt(max(error.low**2 - hidden, 0))
        high = np.sqrt(error.high**2 + hidden) if noise < MOST_NOISE else raw.high
        # Noise is no excuse for values that a constant would beat.
        useless = (((values - self.target) ** 2).mean(0) >= self.target.var(0))[np.ptp(self.target, 0) > 0].any()
        least = np.minimum([error.value, low, high], [raw.value, raw.low, raw.high])
        error = raw if useless else Estimate(*least.tolist())
        denoised = self._placed(statement, raw, error, smooth)
        return reading if reading.law == "target" and not denoised.law else denoised

    def _placed(self, statement: Statement, raw: Estimate, error: Estimate, target: Array) -> Reading:
        """Compare the laws by the rule of `examine`. `target` is the labels, or they without their noise."""
        values = statement.values
        errors = {"target": error} | {name: self._error(values, law) for name, law in statement.rivals.items()}
        laws = {"target": target, **statement.rivals}
        # One scale for all, or a law that is large would look nearer than it is.
        scale = np.max([sizes(law, self.case.options.up_to_constant) for law in laws.values()], 0)
        noise = np.sqrt(np.mean((self.target - target) ** 2 * (np.median(scale, 0) / scale) ** 2, 0))
        slack = lengths(noise / scale) + EXACT
        names = {called(name): name for name in laws}
        compare = partial(
            compare_laws,
            values / scale,
            {called(name): law / scale for name, law in laws.items()},
            dict.fromkeys(names, slack),
            median=self.trajectories.median,
        )
        found = compare()
        if found.objections and all(answer == "unclear" for answer, _ in found.objections):
            # Two laws may differ on few states only, as they do near a wall.
            closer = compare(decisive=FEW)
            found = found if closer.objections else closer
        nearest = names[found.law]
        objection = min(found.objections, key=lambda each: each[0] != "no", default=None)
        theirs = None if statement.theirs is None else self._error(statement.theirs, self.target)
        reading = Reading(statement, raw, theirs, errors, self._overall(values - target), nearest, objection, None)
        whole = raw if nearest == "target" else errors[nearest]
        if objection or not (whole.value < self.tolerance and whole.high < 2 * self.tolerance):
            return reading
        if far := self.far_off(values, self.target if nearest == "target" else laws[nearest]):
            return replace(reading, objection=("unclear", far))
        if nearest == "target" and self._given_away(values):
            reason = (
                "A linear map of the input comes closer, so the model may only be continuing what it is shown. Test on "
                "histories that the law did not make, or use `phyip.examine`."
            )
            return replace(reading, objection=("unclear", reason))
        return replace(reading, law=nearest)

    def far_off(self, values: Array, law: Array) -> str:
        """A sentence if some samples miss the law by far. They may be too few for the error to show it."""
        shares = abs(values - law) / sizes(law, self.case.options.up_to_constant)
        far = max(FAR * self.tolerance, OUT_OF_LINE * self._error(values, law).value)
        count = int((shares > far).sum(0).max())
        if count <= max(1, RARE * len(law)):
            return ""
        misses = f"On {count} of {len(law)} samples it misses by over {percent(far)}."
        return f"{misses} Test such samples as their own split."

    def _given_away(self, values: Array) -> bool:
        """Whether the input's history gives the target with no law. A law may be exactly linear in one state."""
        guess, own = (self._overall(each - self.target) for each in (self.linear_guess, values))
        one_state = all(values.ndim <= 2 for values in self.case.passes.first.inputs.values())
        return max(guess, EXACT) < own and not (one_state and guess < EXACT)

    def _overall(self, miss: Array) -> float:
        """The root mean square of the worst component, as a share of the target's spread or, where larger, its size."""
        return float(np.sqrt(np.mean((miss / np.maximum(self.scale, self.target.std(0))) ** 2, 0)).max())


def _units(slope: Array, offset: Array, *, factor: bool) -> str:
    """What turns a law into values that `slope` and `offset` turn into it, as the end of a sentence."""
    if not factor:
        return ", up to a constant"
    factors, constants = (" / ".join(f"{x:z.3g}" for x in each[:3]) for each in (1 / slope, -offset / slope))
    more = " / …" if len(slope) > 3 else ""
    return f", up to a factor of {factors}{more} and a constant of {constants}{more} (give implied to judge the units)"


def correlations(columns: Array, law: Array) -> Array:
    """Pearson's, of shape (columns, components). It is 0 for a constant."""
    x, y = (values - values.mean(0) for values in (columns, law))
    products = np.outer(lengths(x.T), lengths(y.T))
    return np.asarray(x.T @ y / np.where(products > 0, products, np.inf))


def _inertia(output: Array, inputs: Array) -> dict[str, Array]:
    """What a forecast repeats of its input: for each column one input x, or the extrapolation 2x - x′ of two."""
    if not (output.size and inputs.size):
        return {}
    persistence, extrapolation = np.zeros((2, *output.shape))
    for at, column in enumerate(output.T):
        now = inputs[:, (column - inputs.T).var(1).argmin()]
        if (column - now).var() < RELATED * column.var():
            before = inputs[:, (column - 2 * now + inputs.T).var(1).argmin()]
            persistence[:, at], extrapolation[:, at] = now, 2 * now - before
    if not persistence.any():
        return {}
    return {"What the output adds to its input": persistence, "The output's second difference": extrapolation}
