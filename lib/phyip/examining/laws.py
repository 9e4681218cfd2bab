"""The checks that say which law a model obeys: one of several, one with constants to fit, or a formula."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import lru_cache, partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import scipy  # its parts load when they are first used

from phyip.arrays import Array, quantile, to_numpy
from phyip.errors import InputError
from phyip.estimate import REPLICATES, Estimate, median_of, percent
from phyip.examining.findings import Check, Finding
from phyip.examining.roughness import allowing_for_roughness
from phyip.examining.trial import Step, Trial, Yardstick, floored, shares, worst
from phyip.nearest import BETWEEN, compare_laws, lengths, way_to

SCATTER_POINTS = 150
SCAN = np.geomspace(0.1, 10, 17)  # times a constant's first guess
ROUGH = "If the model is only rough, raise `tolerance`."
FROM_HISTORY = (
    "so it may be continuing what it is shown and hold no law of its own. Examine it with a shorter context, or use "
    "`Responds`."
)


def scatter(x: Array, ys: Mapping[str, Array], telling: Array) -> dict[str, Array]:
    """A few points of each of `ys` against `x`, at the entry of the state where `telling` is typically largest."""
    entry = quantile(abs(telling.reshape(len(x), -1)), 0.5).argmax()
    rows = np.unique(np.linspace(0, len(x) - 1, SCATTER_POINTS).astype(int))
    return {name: np.array([z.reshape(len(x), -1)[rows, entry] for z in (x, y)]) for name, y in ys.items()}


def _flat(values: Array, scale: Array) -> Array:
    return np.asarray((values / scale).reshape(len(values), -1))


@dataclass(kw_only=True)
class LawCheck(Check):
    """A check that the model follows a law. A few states may be rough, provided that most are close.

    Attributes:
        typical: The largest median misfit, as a share of the tolerance.
    """

    tolerance: float = 0.2
    typical: float = 0.5

    measure: ClassVar[str] = "misfit"
    untested: ClassVar[str] = "Give states on which the law and the model are finite."

    def against(self, trial: Trial, law: Step, yardstick: Yardstick, *, refuted: bool = False) -> Finding:
        """Whether the model follows one law. The truth's miss is no excuse, nor is roughness once it is `refuted`."""
        errors = {
            name: yardstick.errors(step.output - law.output, step.slack + law.slack)
            for name, step in trial.subjects.items()
        }
        finding = self.judge(trial, errors, excuse=False)
        if finding.answer == "no" and not refuted:
            return allowing_for_roughness(finding, trial, law, yardstick, self.coverage)
        if finding.answer == "yes" and finding.value.value > self.typical * self.tolerance:
            reason = f"Most states miss the law by over {percent(self.typical * self.tolerance)}. {ROUGH}"
            return finding.overruled("unclear", reason)
        return finding


@dataclass
class WhichLaw(LawCheck):
    """Which of several laws the model obeys. The answer is yes if one is named, and no if it obeys none of them.

    The model must follow the nearest law within the tolerance, and lie at that law and not on the way to another. With
    a context, it must also keep to it on histories that the other laws made, which mere extrapolation does not.

    Attributes:
        laws: Step functions by name, with the model's time step.
        between: The largest share of the way to another law at which a law is still named. The model's scatter about
            the law counts toward it, because a poor model is biased toward the smoother law.
    """

    laws: Mapping[str, Callable[..., Any]]
    _: KW_ONLY
    between: float = BETWEEN

    def run(self, trial: Trial) -> Finding:
        if not isinstance(self.laws, Mapping) or len(self.laws) < 2:
            raise InputError("WhichLaw needs a dict of two or more step functions. For one, use Predicts with `truth`.")
        laws = {str(name): trial.adopt(trial.wrap(law, f"The law {name!r}")) for name, law in self.laws.items()}
        yardsticks = {name: Yardstick(trial, trial.states, law.output, law) for name, law in laws.items()}
        # One scale for all, or a law that changes much would look nearer than it is.
        common = np.fmax.reduce([yardstick.scale for yardstick in yardsticks.values()])
        nearest, ways, objections = compare_laws(
            _flat(trial.model.output, common),
            {name: _flat(law.output, common) for name, law in laws.items()},
            {name: lengths(_flat(trial.model.slack + law.slack, common)) for name, law in laws.items()},
            between=self.between,
            coverage=self.coverage,
        )
        law, yardstick = laws[nearest], yardsticks[nearest]
        finding = self.against(trial, law, yardstick, refuted=any(answer == "no" for answer, _ in objections))
        if finding.answer == "no":
            objections = [found for found in objections if found[0] == "no"]
            objections.append(("no", f"The model is close to none of these laws. The nearest is {nearest}."))
        if finding.answer == "yes" and not objections and (trial.context or 0) > 1:
            objections = [
                ("unclear", f"On histories that {name} made, the model leaves {nearest}, {FROM_HISTORY}")
                for name in ways
                if not _keeps(trial, law, laws[name])
            ]
        if objections:
            finding = finding.overruled(*min(objections, key=lambda found: found[0] != "no"))
        elif finding.answer == "yes":
            finding = replace(finding, law=nearest, reason=f"The model obeys {nearest}. {finding.reason}")
        else:
            finding = finding.overruled("unclear", f"The nearest law is {nearest}.")

        guess = yardstick.guess(trial.states)
        changes = {"model": trial.model.output - guess} | {f"law: {n}": each.output - guess for n, each in laws.items()}
        disagreement = np.ptp([each.output for each in laws.values()], axis=0) / common
        curves = scatter(law.output - guess, changes, disagreement)
        return replace(finding, constants=ways, curves=curves, axes=(f"change under {nearest}", "change"))


def _keeps(trial: Trial, law: Step, rival: Step) -> bool:
    """Whether the model stays with `law` on windows that `rival` made."""
    windows = trial.history(rival.draw)
    if not len(windows):
        return False
    own = law.draw(windows)
    scale = Yardstick(trial, windows, own, law).scale
    miss, gap = _flat(trial.model(windows) - own, scale), _flat(rival.draw(windows) - own, scale)
    width = lengths(gap)
    return abs(median_of(way_to(miss, gap)[width >= quantile(width, 0.5, width > 0)]).value) < 0.25


@dataclass(init=False)
class Fit(LawCheck):
    """The constants with which a law best matches the model, as in `Fit(power_law_step, p=-1.0)`.

    The answer is yes if the fitted law follows the model within the tolerance and the states determine every constant.
    A constant that they do not determine has an infinite interval. The fit is robust least squares (soft L1), and the
    intervals are the sandwich estimate over states. They describe this model, and not the data that it learned from.

    Attributes:
        law: `law(states, **constants)`, a step function with the model's time step.
        start: A first guess at each constant, of the right order of magnitude.
    """

    law: Callable[..., Any]
    start: dict[str, float] = field(default_factory=dict)

    def __init__(self, law: Callable[..., Any], /, **start: float) -> None:
        thresholds = {name: start.pop(name) for name in ("tolerance", "coverage", "typical") if name in start}
        if not start or not all(isinstance(guess, Real) and math.isfinite(guess) for guess in start.values()):
            raise InputError(f"Fit needs a number to start each constant from, as in Fit(law, p=-1.0), not {start}.")
        super().__init__(**thresholds)
        self.law = law
        self.start = start

    def run(self, trial: Trial) -> Finding:
        function = trial.wrap(self.law, "The law")
        family = trial.adopt(partial(function, **self.start))
        family.precision = function.precision
        constants = self._fit(trial, family, trial.model, np.array(list(self.start.values())))
        if constants is None:
            return Finding("unclear", f"There is nothing to fit. The model must move the states. {self.untested}")
        law = self._law(trial, family, constants)
        finding = self.against(trial, law, Yardstick(trial, trial.states, law.output, family))
        fitted = np.array([constant.value for constant in constants.values()])
        true = self._fit(trial, family, trial.truth, fitted) if trial.truth else None
        reason = f"The best fit has {_listed(constants)}" + (f", and for the truth {_listed(true)}." if true else ".")
        if finding.answer == "no":
            reason = f"The fit found no constants with which the law follows the model. {reason}"
        finding = finding.overruled(finding.answer, reason)

        loose = [name for name, constant in constants.items() if not math.isfinite(constant.high)]
        if loose and finding.answer != "no":
            remedy = "Give states over a wider range, or fix a constant."
            finding = finding.overruled("unclear", f"These states do not determine {' or '.join(loose)}. {remedy}")
        if finding.answer == "yes" and (trial.context or 0) > 1:
            for name, constant in constants.items():
                other = constants | {name: Estimate.exact(constant.value + 0.2 * self._size(name, constant.value))}
                if not _keeps(trial, law, self._law(trial, family, other)):
                    reason = f"On histories made with another {name}, the model follows that one, {FROM_HISTORY}"
                    finding = finding.overruled("unclear", reason)
                    break
        guess = trial.yardstick.guess(trial.states)
        changes = {"model": trial.model.output - guess, "law: fitted": law.output - guess}
        curves = scatter(law.output - guess, changes, (law.output - family.output) / trial.yardstick.scale)
        axes = ("change under the fitted law", "change")
        return replace(finding, constants=constants, true_constants=true or {}, curves=curves, axes=axes)

    def _size(self, name: str, value: float) -> float:
        """A change of a constant that counts as large."""
        return max(abs(value), abs(self.start[name]) or 1.0)

    def _law(self, trial: Trial, family: Step, constants: Mapping[str, Estimate]) -> Step:
        law = Step(partial(family.function, **{name: found.value for name, found in constants.items()}), trial)
        law.precision = family.precision
        return law

    def _fit(self, trial: Trial, family: Step, step: Step, start: Array) -> dict[str, Estimate] | None:
        """The constants that match `step`. A law may be slow, so no point is evaluated twice."""
        scale = Yardstick(trial, trial.states, step.output, family).scale
        rows = np.isfinite(worst(abs(step.output) + abs(family.output))) & (worst(scale) > 1e-200)
        if not rows.any():
            return None
        units = np.array([self._size(name, 0.0) for name in self.start])

        @lru_cache(maxsize=2 * len(units) + 2)
        def evaluate(*point: float) -> Array:
            try:
                output = family.draw(trial.states, **dict(zip(self.start, (units * point).tolist(), strict=True)))
            except (ArithmeticError, AssertionError, ValueError):
                # The law took the starting constants, so the search has strayed to where it is undefined.
                output = np.full_like(step.output, np.nan)
            return np.nan_to_num(_flat(output - step.output, scale)[rows], nan=1e6).clip(-1e6, 1e6).ravel()

        def misses(point: Array) -> Array:
            return evaluate(*point).copy()

        def slopes(point: Array) -> Array:
            nudges = np.diag(family.precision**0.4 * np.maximum(abs(point), 1.0))
            return np.stack([(misses(point + h) - misses(point)) / h.sum() for h in nudges], axis=1)

        def solve(point: Array, knee: float) -> Any:
            return scipy.optimize.least_squares(
                misses, point, slopes, loss="soft_l1", f_scale=knee, max_nfev=30, ftol=1e-4, xtol=1e-5
            )

        first = start / units
        best = solve(first, 1.0)
        if np.quantile(abs(best.fun), 0.8) > self.tolerance:
            # A poor fit may be a local minimum, so scan each constant in turn, and start again from the best point.
            point = first
            for moved in np.eye(len(first), dtype=bool):
                points = [np.where(moved, np.copysign(size, first), point) for size in SCAN]
                point = min(points, key=lambda each: np.minimum(abs(misses(each)), 1.0).sum())
            best = min(best, solve(point, 1.0), key=lambda fit: fit.cost)
        # Now that the typical miss is known, larger ones are given less weight.
        knee = max(1.5 * float(np.quantile(abs(best.fun), 0.8)), 0.01)
        best = solve(best.x, knee)
        slack = max(float(np.median(_flat(step.slack + family.slack, scale)[rows])), family.precision**0.4)
        return self._estimates(best.x * units, best.fun.reshape(rows.sum(), -1), slopes(best.x) / units, knee, slack)

    def _estimates(self, values: Array, misses: Array, slopes: Array, knee: float, slack: float) -> dict[str, Estimate]:
        """The sandwich intervals, with the states as clusters."""
        rows, misses = len(misses), misses.ravel()
        weights = (1 + np.square(misses / knee)) ** -0.5
        misfit = np.maximum(weights * abs(misses), slack)
        draws = scipy.special.stdtrit(max(rows - len(values), 1), (np.arange(REPLICATES) + 0.5) / REPLICATES)
        estimates = {}
        for index, (name, value) in enumerate(zip(self.start, values.tolist(), strict=True)):
            # The part of this constant's effect that no change of the others can imitate.
            others = np.delete(slopes, index, axis=1)
            root = weights[:, None] ** 1.5
            own = slopes[:, index] - others @ np.linalg.lstsq(root * others, root[:, 0] * slopes[:, index])[0]
            # How far the misfit could move the constant, if it all pointed one way.
            reach = (misfit @ abs(own)) / (weights @ own**2)
            if not reach < self._size(name, value) / 4:
                estimates[name] = Estimate(value, -math.inf, math.inf)
                continue
            scores = (weights * misses * own).reshape(rows, -1).sum(axis=1)
            error = math.sqrt(np.square(scores).sum() * rows / max(rows - len(values), 1)) / (weights**3 @ own**2)
            order = np.random.default_rng(abs(hash(value))).permutation(REPLICATES)
            estimates[name] = Estimate.from_samples(np.append(value, value + error * draws[order]))
            if rows < 6:
                estimates[name] = Estimate(value, math.nan, math.nan)
        return estimates


def _listed(constants: Mapping[str, Estimate]) -> str:
    """The constants in words, without an interval that rounds to the value."""
    texts = {name: f"{found:z.4g}" for name, found in constants.items()}
    for name, found in constants.items():
        if f"{found.low:.4g}" == f"{found.high:.4g}" or found.high - found.low < 1e-9:
            texts[name] = f"{found.value:z.4g}"
    return ", ".join(f"{name} = {text}" for name, text in texts.items())


@dataclass
class Formula(Check):
    """The simplest formula that gives a quantity of the model's output within the tolerance, by `phyip.discover`.

    The search sees every other state, and the formula is judged on the rest. Its text is the finding's `law`.

    Attributes:
        variables: From states to a dict of named columns, such as `lambda s: {"r": radius(s)}`.
        target: From (before, after) to a number for each row, such as the acceleration that the step implies.
        window: Whether the functions take whole windows as the states.
        options: Further arguments of `phyip.discover`, such as `functions` or `units`.
    """

    variables: Callable[..., Mapping[str, Any]]
    target: Callable[..., Any]
    _: KW_ONLY
    window: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    measure: ClassVar[str] = "misfit"
    untested: ClassVar[str] = "Half of the states go to the search, so give twice as many."
    must_beat_controls: ClassVar[bool] = True

    def run(self, trial: Trial) -> Finding:
        import sympy

        from phyip.symbolic import discover

        before = trial.states if self.window else trial.newest(trial.states)
        named = trial.wrap(self.variables, "variables").raw(before)
        if not isinstance(named, Mapping):
            raise InputError("Formula's variables must return a dict of columns, as in lambda s: {'x': s[:, 0]}.")
        columns = {name: to_numpy(column).astype(float) for name, column in named.items()}
        target = trial.wrap(self.target, "target")
        targets = {name: target(before, step.output).squeeze() for name, step in trial.subjects.items()}
        own = targets["model"]
        if own.shape != (len(before),):
            raise InputError(f"Formula's target must be one number for each state, and it has shape {own.shape}.")
        searched = (np.arange(len(own)) % 2 == 0) & np.isfinite(own)
        if trial.imitated or searched.sum() < len(columns) + 2:
            reason = f"The model cannot be told from {trial.imitated}." if trial.imitated else self.untested
            return Finding("unclear", f"There is nothing to search. {reason}")
        table = {name: column[searched] for name, column in columns.items()}
        front = discover(table, own[searched], **{"seed": trial.seed, **self.options}).front
        # Under a large offset the formula must still explain how the target varies.
        deviation = abs(own - quantile(own, 0.5))
        variation = np.maximum(deviation, 2 * quantile(deviation, 0.75))
        scale = floored(np.minimum(abs(own), np.where(variation > 0, variation, np.inf)))
        slack = abs(target(before, trial.model.output + trial.model.slack).squeeze() - own)
        symbols = [sympy.Symbol(name) for name in columns]
        findings = []
        for text, expression in zip(front["formula"], front["expression"], strict=True):
            formula = sympy.lambdify(symbols, expression, dummify=True)
            predicted = np.broadcast_to(formula(*columns.values()), own.shape)
            errors = {name: shares(abs(values - predicted), scale, slack) for name, values in targets.items()}
            errors["model"].value[searched] = np.nan
            finding = self.judge(trial, errors, excuse=False)
            curves = scatter(predicted, {"model": own, f"law: {text}": predicted}, own)
            finding = replace(finding, curves=curves, axes=("the formula's value", "target"))
            if finding.answer == "yes":
                reason = f"The simplest formula found within {percent(self.tolerance)} is {text}. {finding.reason}"
                return replace(finding, law=text, reason=reason)
            findings.append((finding, text))
        finding, text = min(findings, key=lambda pair: pair[0].value.value)
        reason = f"No formula that was found passes. The closest is {text}. Try other variables, or a wider tolerance."
        return finding.overruled("unclear", reason)
