"""From an error at each state to an answer: what a check is, what it finds, and the rule between the two."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from phyip.arrays import Array, to_numpy
from phyip.errors import InputError, require_choice
from phyip.estimate import Estimate, at_least, at_most, median_of, percent

ANSWERS = ("yes", "no", "unclear")
GROSS = 8  # times the tolerance
GROSS_SHARE = 0.01  # of the states, beyond which gross errors rule out a yes


class Errors(NamedTuple):
    """An error for each state, and the least and the most that it could be, given rounding and noise.

    NaN marks a state that tests nothing, and infinity a failure.
    """

    value: Array
    least: Array
    most: Array


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """What one check found on one set of states.

    Attributes:
        answer: "yes", "no" or "unclear".
        reason: Why, in plain sentences. If the answer is unclear, also what would settle it.
        value: The model's median error over the states. For `Avoids` and `Task` it is a rate.
        floor: The truth's, or None.
        controls: Each control's, by name, with the best first.
        trivial: Whether a control passes too, so that passing is no sign of a law.
        passing: The share of the tested states on which the model is within the tolerance.
        tolerance: The check's.
        measure: What `value` measures, in a word or two.
        law: The law that `WhichLaw` names, or the text of `Formula`'s. None unless the answer is yes.
        constants: `Fit`'s constants, `Responds`'s "gain", or `WhichLaw`'s share of the way to each other law.
        true_constants: `Fit`'s constants for the truth.
        errors: The model's error at each state, to see where it fails. NaN marks a state that tests nothing.
        curves: Points (x, y) by name, which `Examination.plot` draws.
        axes: What their x and y are.
    """

    answer: str
    reason: str
    value: Estimate = Estimate(math.nan, math.nan, math.nan)  # noqa: RUF009
    floor: Estimate | None = None
    controls: dict[str, Estimate] = field(default_factory=dict)
    trivial: bool = False
    passing: Estimate | None = None
    tolerance: float = math.nan
    measure: str = "error"
    law: str | None = None
    constants: dict[str, Estimate] = field(default_factory=dict)
    true_constants: dict[str, Estimate] = field(default_factory=dict)
    errors: Array = field(default_factory=lambda: np.empty(0))
    curves: dict[str, Array] = field(default_factory=dict)
    axes: tuple[str, str] = ("", "")

    def __post_init__(self) -> None:
        require_choice("answer", self.answer, ANSWERS)

    @property
    def control(self) -> Estimate | None:
        """The value of the best control, or None if none applies."""
        return next(iter(self.controls.values()), None)

    @property
    def gist(self) -> str:
        """What was found, in a few words: the law, the constants, or else the value."""
        if self.law:
            return self.law
        if self.answer == "yes" and self.constants:
            return ", ".join(f"{name} = {found.value:z.3g}" for name, found in self.constants.items())
        return "" if math.isnan(self.value.value) else f"{self.measure} {percent(self.value.value)}"

    def overruled(self, answer: str, reason: str) -> Self:
        """The same figures under another answer, whose reason goes first."""
        return replace(self, answer=answer, reason=f"{reason} {self.reason}", law=None)

    def __bool__(self) -> bool:
        raise InputError("A finding is neither true nor false. Compare its `answer` with 'yes'.")

    def __repr__(self) -> str:
        return f"{self.answer}. {self.reason}"


@dataclass(kw_only=True)
class Check:
    """The base of every check. To write one, subclass it and define `errors`.

    Attributes:
        tolerance: The largest error with which a state passes.
        coverage: The share of the states that must pass, at 95% confidence. With 0.9, a yes needs 29 states or more.
    """

    tolerance: float = 0.1
    coverage: float = 0.9

    measure: ClassVar[str] = "error"
    untested: ClassVar[str] = "Give states on which it applies."  # the remedy, where too few states test anything
    doubt: ClassVar[str] = (
        "rounding or the step's own noise is as large as the tolerance. Use a longer time step or higher precision, "
        "or average a stochastic step over more draws."
    )
    must_beat_controls: ClassVar[bool] = False

    def __post_init__(self) -> None:
        # A subclass that is no dataclass sets a threshold as a class attribute, which the default must not hide.
        for name in ("tolerance", "coverage"):
            if getattr(self, name) is getattr(Check, name):
                setattr(self, name, getattr(type(self), name))
        if not (isinstance(self.tolerance, Real) and 0 < self.tolerance < math.inf):
            raise InputError(f"tolerance must be a positive number, such as 0.1 for 10%, not {self.tolerance!r}.")
        if not (isinstance(self.coverage, Real) and 0 < self.coverage < 1):
            raise InputError(f"coverage must lie between 0 and 1, such as 0.9, not {self.coverage!r}.")

    def errors(self, step: Callable[[Array], Array], trial: Any) -> Array | Errors:
        """An error for each of `trial.states`. It is called for the model, the truth and each control."""
        raise InputError(f"{type(self).__name__} must define errors(self, step, trial), with an error for each state.")

    def run(self, trial: Any) -> Any:
        """The `Finding`. A check that follows the rollouts is a generator: `while frame := (yield)`, then return it."""
        return self.judge(trial, {name: self.errors(step, trial) for name, step in trial.subjects.items()})

    @property
    def needed(self) -> int:
        """The fewest states with which the answer can be yes."""
        return math.ceil(math.log(0.05) / math.log(self.coverage))

    def judge(self, trial: Any, errors: Mapping[str, Array | Errors], *, excuse: bool = True) -> Finding:
        """Weigh the errors of the subjects. With `excuse`, the model is not blamed for errors that the truth shares."""
        others = {name: self._checked(found, len(trial.states)) for name, found in errors.items()}
        model, truth = others.pop("model"), others.pop("truth", None)
        model = Errors(*(np.where(trial.broken, np.inf, part) for part in model))
        each, tested = model.value, ~np.isnan(model.value)
        model = Errors(*(part[tested] for part in model))
        value = median_of(model.value)
        floor = None if truth is None else median_of(truth.value[tested])
        medians = {name: median_of(found.value[tested]) for name, found in others.items()}
        ranked = sorted(medians, key=lambda name: (math.isnan(medians[name].value), medians[name].value))
        controls = {name: medians[name] for name in ranked}
        if not tested.any():
            reason = f"None of the states puts this to the test. {self.untested}"
            return Finding("unclear", reason, tolerance=self.tolerance, measure=self.measure)

        allowance = np.zeros(len(model.value))
        if excuse and truth is not None:
            allowance = np.nan_to_num(truth.value[tested], nan=0.0, posinf=0.0)
        answer, reason, passes = self._weigh(model, allowance, len(trial.states), trial.distinct)
        figures = f"The median {self.measure} is {percent(value.value)}"
        if floor is not None:
            figures += f", the truth's {percent(floor.value)}"
        if ranked:
            figures += f", and that of {ranked[0]} {percent(controls[ranked[0]].value)}"
        passers = [name for name in ranked if np.mean(others[name].value[tested] <= self.tolerance) >= self.coverage]
        finding = Finding(
            answer,
            f"{reason} {figures}.",
            value,
            floor,
            controls,
            trivial=bool(passers),
            passing=Estimate.share(passes, len(model.value)),
            tolerance=self.tolerance,
            measure=self.measure,
            errors=each,
        )
        return self.beside_controls(trial, finding, passers[0] if passers else None)

    def beside_controls(self, trial: Any, finding: Finding, passer: str | None) -> Finding:
        """Withdraw or qualify a yes that a step with no law in it earns too."""
        if finding.answer != "yes":
            return finding
        if trial.imitated:
            return finding.overruled(
                "unclear",
                f"The model cannot be told from {trial.imitated}, which holds no law. Check with `Predicts` that it "
                "follows the truth at all.",
            )
        if passer is None:
            return finding
        if self.must_beat_controls and not finding.value.value < finding.controls[passer].value / 2:
            return finding.overruled(
                "unclear",
                f"The model does not clearly beat {passer}, which holds no law and passes too. Give harder states, "
                "or take longer steps.",
            )
        return replace(finding, reason=f"{finding.reason} Since {passer} passes too, this alone is no sign of a law.")

    def _checked(self, found: Any, rows: int) -> Errors:
        if isinstance(found, Errors):
            return found
        values = to_numpy(found)
        if values.shape != (rows,) or values.dtype.kind not in "biuf":
            raise InputError(f"{type(self).__name__} gave errors of shape {values.shape}. Give one for each of {rows}.")
        values = abs(values.astype(float))
        return Errors(values, values, values)

    def _weigh(self, model: Errors, allowance: Array, rows: int, distinct: int) -> tuple[str, str, int]:
        """The answer, its reason, and how many states pass. `allowance` is the truth's error at each."""
        count, allowed, limit = len(model.value), 1 - self.coverage, percent(self.tolerance)
        within = model.most <= self.tolerance
        as_truth = ~within & (allowance > 0) & (abs(model.most - allowance) <= self.tolerance)
        failed = model.least > self.tolerance + allowance
        passes, failures = int((within | as_truth).sum()), int(failed.sum())
        gross = int((model.least > GROSS * self.tolerance + allowance).sum())
        states = f"of the {count} states" if count == rows else f"of the {count} states that test it"
        # Where the truth fails by chance, the model must be the worse of the two more often than not: the sign test.
        better = int((allowance > self.tolerance + model.most).sum())
        if at_least(failures, count) > allowed and at_least(failures, failures + better) > 0.5:
            return "no", f"The {self.measure} is over {limit} on {failures} {states}.", passes
        tally = f"The {self.measure} is within {limit} on {passes} {states}."
        if as_truth.mean() > allowed:
            tally = f"The truth itself fails this check, and the model matches it within {limit} on {passes} {states}."
        if np.mean(~within & ~as_truth & (model.least <= self.tolerance)) > allowed:
            return "unclear", f"{tally} On others, {self.doubt}", passes
        if np.mean(~within & ~as_truth & (allowance > self.tolerance)) > allowed:
            return "unclear", f"{tally} The truth fails on others too, so give a more exact `truth`.", passes
        if gross > GROSS_SHARE * count:
            remedy = "See which in `errors`, and examine such states as a set of their own."
            return "unclear", f"{tally} But on {gross} it is over {percent(GROSS * self.tolerance)}. {remedy}", passes
        if min(count, distinct) < self.needed:
            remedy = f"A yes needs {self.needed} different states. {self.untested if count < rows else ''}"
            return "unclear", f"{tally} {remedy}".strip(), passes
        if at_most(count - passes, count) > allowed:
            remedy = f"More states would show whether that holds for {percent(self.coverage)} of all such states."
            return "unclear", f"{tally} {remedy}", passes
        return "yes", tally, passes
