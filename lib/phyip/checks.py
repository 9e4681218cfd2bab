"""The checks that `phyip.examine` runs. Each is a small class whose thresholds are its fields.

A function of states takes many at once, as (rows, ...). With a context it takes single frames, unless the check has
`window=True`.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from phyip.arrays import Array, quantile, to_numpy
from phyip.errors import InputError
from phyip.estimate import Estimate, at_least, median_of, percent, rate, rate_difference
from phyip.examining.calling import Function, seeded_globally
from phyip.examining.findings import Check, Errors, Finding
from phyip.examining.laws import Fit, Formula, WhichLaw, scatter
from phyip.examining.trial import (
    ROUNDINGS,
    TINY,
    Frame,
    Step,
    Trial,
    Yardstick,
    by_row,
    floored,
    shares,
    worst,
)

__all__ = [
    "Avoids",
    "Check",
    "Conserves",
    "Fit",
    "Formula",
    "Predicts",
    "Responds",
    "Satisfies",
    "Symmetric",
    "Task",
    "Tracks",
    "WhichLaw",
]

Following = Generator[None, Frame | None, Finding]
ON_THE_WAY = (0.25, 0.5, 0.75)  # the shares of a step at which `Avoids` also looks
NO_TRUTH = "This check compares the model with the true simulator. Give it as `truth`."


@dataclass
class Predicts(Check):
    """One step of the model lands where the truth's does. The error is a share of what the truth's step changes."""

    must_beat_controls: ClassVar[bool] = True

    def run(self, trial: Trial) -> Finding:
        return super().run(trial) if trial.truth else Finding("unclear", NO_TRUTH)

    def errors(self, step: Any, trial: Trial) -> Errors:
        return trial.yardstick.errors(step.output - trial.reference.output, step.slack + trial.reference.slack)


@dataclass
class Tracks(Check):
    """The rollout stays near the truth's to the end. The error is its largest departure over the motion's size."""

    measure: ClassVar[str] = "departure"
    untested: ClassVar[str] = "Give states from which the truth does not blow up."
    must_beat_controls: ClassVar[bool] = True

    def run(self, trial: Trial) -> Following:
        while (yield):
            pass
        if trial.truth is None:
            return Finding("unclear", NO_TRUTH)
        finding = self.judge(trial, trial.departure | {"truth": np.zeros(len(trial.states))})
        if trial.truth.stochastic and finding.answer == "no":
            reason = "The truth is stochastic, so even its own paths part. Use `Predicts`, which compares means."
            finding = finding.overruled("unclear", reason)
        curves = {name: np.array([trial.times, trial.departure_curves[name]]) for name in _drawn(finding)}
        return replace(finding, curves=curves, axes=("step", "median departure from the truth"))


def _drawn(finding: Finding) -> list[str]:
    return ["model", *list(finding.controls)[:1]]


@dataclass
class Conserves(Check):
    """A quantity keeps its starting value along a rollout.

    The error is its largest drift, as a share of what the motion exchanges: how much the quantity would change if only
    one component had moved. For an energy that is the trade between kinetic and potential. It does not depend on where
    the quantity's zero lies. Where the quantity's value and its spread over the states are both smaller, the larger of
    those is used.

    Attributes:
        quantity: From states to a value for each, or to a vector for each.
        scale: What to measure the drift against instead: a number, or a function of the starting states.
        window: Whether the functions take whole windows, as they must if a velocity comes from two frames.
    """

    quantity: Callable[..., Any]
    _: KW_ONLY
    scale: Callable[..., Any] | float | None = None
    window: bool = False
    tolerance: float = 0.05

    measure: ClassVar[str] = "drift"
    untested: ClassVar[str] = "The rollouts must move, and the quantity must be finite and vary with the state."
    doubt: ClassVar[str] = (
        "the motion exchanges too little of the quantity to tell. Take more steps, remove a constant offset from it, "
        "or give `scale`."
    )

    def run(self, trial: Trial) -> Following:
        quantity = trial.wrap(self.quantity, "The conserved quantity")

        def values(states: Array) -> Array:
            return quantity(states if self.window else trial.newest(states)).reshape(len(states), -1)

        start = values(trial.states)
        # Persistence conserves everything, so it is no control here.
        names = [name for name in trial.subjects if name != "persistence"]
        guide = "truth" if trial.truth else "model"
        drift = {name: np.zeros_like(start) for name in names}
        history: dict[str, list[Array]] = {name: [] for name in names}
        # Uneven times, lest they all fall on the period of the motion.
        stops = {math.ceil(share * trial.steps) for share in (0.13, 0.29, 0.47, 0.71, 1.0)}
        exchanges = []
        travel = dict.fromkeys(("model", guide), np.zeros(len(start)))
        while frame := (yield):
            for name in names:
                change = abs(values(frame.after[name]) - start)
                change[~frame.alive[name]] = np.inf
                np.maximum(drift[name], change, out=drift[name])
                if frame.time in trial.times:
                    history[name].append(change)
            if frame.time in stops:
                exchanges.append(self._exchange(trial, values, start, frame.after[guide]))
                for name, far in travel.items():
                    moved = trial.sizes(trial.newest(frame.after[name]) - trial.newest(trial.states))
                    travel[name] = np.maximum(far, worst(moved / np.maximum(trial.yardstick.typical, TINY)))

        spread = quantile(start, 0.75) - quantile(start, 0.25)
        scale = self._scale(trial, start, spread, quantile(np.array(exchanges), 0.5))
        rounding = ROUNDINGS * max(quantity.precision, trial.model.precision) * math.sqrt(trial.steps) * abs(start)
        # A drift that is minute beside the quantity itself is no failure, however little is exchanged.
        minute = 0.0 if self.scale else 0.1 * self.tolerance * np.minimum(abs(start), np.where(spread, spread, np.inf))
        errors = {}
        for name in names:
            # Such as a mass that is passed on. If it is the same in every state too, nothing could have changed it.
            untouched = (scale == 0) & (drift[name] == 0)
            found = shares(drift[name], scale, np.where(untouched, 0.0, rounding))
            found.value[(untouched & (spread * self.tolerance <= rounding)).all(axis=1)] = np.nan
            least = shares(np.where(drift[name] <= minute, 0.0, drift[name]), scale, rounding).least
            errors[name] = found._replace(least=least)
        # A model that stands still conserves everything.
        idle = (travel["model"] <= 0.1 * travel[guide]) & (errors["model"].least <= self.tolerance)
        errors["model"].value[idle | ~np.isfinite(worst(abs(start)))] = np.nan
        finding = self.judge(trial, errors)
        curves = {}
        for name in dict.fromkeys([*_drawn(finding), guide]):
            medians = [np.sort(shares(change, scale, 0.0).value)[len(start) // 2] for change in history[name]]
            curves[name] = np.array([trial.times, medians])
        return replace(finding, curves=curves, axes=("step", "median drift"))

    def _exchange(self, trial: Trial, values: Callable[[Array], Array], start: Array, now: Array) -> Array:
        """The most that the quantity changes if only a part of each state moves on to where it is now."""
        first, last = trial.newest(trial.states), trial.newest(now)
        masks = (mask[:, None] if trial.context else mask for mask in trial.partial_moves(first, last))
        changes = [values(np.where(mask, now, trial.states)) - start for mask in masks]
        if trial.context and self.window:
            # The new position with the old velocity.
            changes.append(values(trial.states + (last - first)[:, None]) - start)
        return np.asarray(np.fmax.reduce(np.abs(changes)))

    def _scale(self, trial: Trial, start: Array, spread: Array, exchange: Array) -> Array:
        if callable(self.scale):
            given = trial.wrap(self.scale, "scale")(trial.states if self.window else trial.newest(trial.states))
            return abs(given.reshape(len(start), -1))
        if self.scale is not None:
            return np.full(start.shape, abs(self.scale))
        level = np.maximum(abs(start), spread)
        return np.where(level > 0.01 * exchange, np.minimum(exchange, level), exchange)


@dataclass
class Symmetric(Check):
    """The step commutes with a transformation: step(T x) = T step(x).

    The error is a share of what the step changes. For a transformation that moves the states by less than their
    spread it is scaled up in proportion, so that a small rotation is no easier to pass than a large one.

    Attributes:
        transform: T, from states to states. It must be the same on every call.
        output: How the output transforms, if not by T. For an invariant output, give `lambda y: y`.
        window: Whether `transform` takes whole windows.
    """

    transform: Callable[..., Any]
    output: Callable[..., Any] | None = None
    _: KW_ONLY
    window: bool = False

    measure: ClassVar[str] = "asymmetry"
    untested: ClassVar[str] = "Give states that the transformation changes."

    def run(self, trial: Trial) -> Finding:
        transform = trial.wrap(self.transform, "The transformation")
        moved = self._apply(transform, trial, trial.states)
        if not np.allclose(moved, self._apply(transform, trial, trial.states), rtol=1e-4, atol=0, equal_nan=True):
            raise InputError("The transformation gave two answers for the same states. Draw its angle or shift once.")
        if self.output is None and not trial.in_time:
            raise InputError(
                f"The step's output has shape {trial.model.output.shape}, unlike its input. Say how it transforms, as "
                "in Symmetric(rotate, lambda y: y) for an output that should not change."
            )
        outputs = {name: step(moved) for name, step in trial.subjects.items()}
        yardstick = Yardstick(trial, moved, outputs.get("truth", outputs["model"]), trial.reference)
        frames = trial.newest(trial.states)
        # A millionth of the state's size, so that a component which holds only rounding errors counts for nothing.
        spread = np.maximum(trial.spread, 1e-6 * by_row(worst(abs(frames)), frames) + TINY)
        reach = np.minimum(worst(trial.sizes(trial.newest(moved) - frames) / spread), 1.0)
        errors = {}
        for name, step in trial.subjects.items():
            expected = self._transformed(transform, trial, step.output)
            rounding = ROUNDINGS * max(step.precision, transform.precision) * abs(expected)
            noise = np.maximum(step.noise, trial.sizes(step.noise).mean(axis=0)) if step.stochastic else 0.0
            found = yardstick.errors(outputs[name] - expected, np.nan_to_num(2 * (rounding + noise), posinf=0.0))
            weight = np.where(reach > 1e-4, reach, np.where(found.least > self.tolerance, 1.0, np.nan))
            errors[name] = Errors(*(part / weight for part in found))
        return self.judge(trial, errors)

    def _apply(self, transform: Function, trial: Trial, states: Array) -> Array:
        given = states.reshape(-1, *states.shape[2:]) if trial.context and not self.window else states
        return _same_shape(transform, given).reshape(states.shape)

    def _transformed(self, transform: Function, trial: Trial, output: Array) -> Array:
        if self.output is not None:
            return _same_shape(trial.wrap(self.output, "The output's transformation"), output)
        if trial.context and self.window:
            return trial.newest(_same_shape(transform, trial.advance(trial.states, output)))
        return _same_shape(transform, output)


def _same_shape(function: Function, states: Array) -> Array:
    changed = function(states)
    if changed.shape != states.shape:
        raise InputError(f"{function.name} turned shape {states.shape} into {changed.shape}. It must keep the shape.")
    return changed


@dataclass
class Avoids(Check):
    """No rollout enters a forbidden set. One entry that the truth does not make is enough for a no.

    The value is the share of the rollouts that enter. The control is the share that head for the set: those that would
    enter if they went straight on, from some step, for up to `lookahead` more.

    Attributes:
        inside: From states to True for each one in the set. It is asked after each step, and at a few points on the
            straight line across it. A model that jumps over the set gets no yes.
        lookahead: In steps.
        window: Whether `inside` takes whole windows.
    """

    inside: Callable[..., Any]
    _: KW_ONLY
    lookahead: int = 16
    window: bool = False

    def run(self, trial: Trial) -> Following:
        function = trial.wrap(self.inside, "The forbidden set")

        def seen(states: Array) -> Array:
            return states if self.window else trial.newest(states)

        def inside(states: Array) -> Array:
            return worst(function(states)) > 0

        if not np.isin(function(seen(trial.states)), (0, 1)).all():
            raise InputError("The forbidden set must be given as True or False for each state, as in `radius < 1`.")
        outside = ~inside(seen(trial.states))
        entered = {name: np.zeros(len(outside), bool) for name in ("model", "truth") if name in trial.subjects}
        jumped = {name: np.zeros(len(outside), bool) for name in entered}
        headed = np.zeros(len(outside), bool)
        history: dict[str, list[float]] = {name: [] for name in entered}
        while frame := (yield):
            for name, hits in entered.items():
                start, end = seen(frame.before[name]), seen(frame.after[name])
                hits |= inside(end) & outside
                for share in ON_THE_WAY:
                    jumped[name] |= inside(start + share * (end - start)) & outside
                if frame.time in trial.times:
                    history[name].append(hits.sum() / max(outside.sum(), 1))
            # One distance at each step, from the longest down, costs one call.
            ahead = max(self.lookahead >> (frame.time - 1) % 4, 1)
            now = seen(frame.after["model"])
            headed |= inside(now + ahead * (now - seen(frame.before["model"])))
            lost = ~frame.alive["model"]
        if not outside.any():
            return Finding("unclear", "Every state starts inside the forbidden set. Give states outside it.")

        count = int(outside.sum())
        headed = (headed | entered["model"]) & outside
        rates = {name: Estimate.share(int(hits.sum()), count) for name, hits in entered.items()}
        true = entered.get("truth", np.zeros_like(outside))
        answer, reason = self._answer(entered["model"][outside], true[outside], int(headed.sum()), lost[outside])
        crossed, truly = jumped["model"] & ~entered["model"], jumped.get("truth", true) | true
        if answer == "yes" and _more_often(crossed, truly):
            answer = "unclear"
            reason += f" But in {crossed.sum()} the straight line across a step passes through it. "
            reason += "Use a shorter step." if trial.truth else "Give `truth`, to see whether its steps do too."
        finding = Finding(
            answer,
            reason,
            rates["model"],
            rates.get("truth"),
            {"going straight on": Estimate.share(int(headed.sum()), count)},
            trivial=not headed.any(),
            measure="entries",
            errors=np.where(outside & (entered["model"] | ~lost), entered["model"], np.nan),
            curves={name: np.array([trial.times, shares]) for name, shares in history.items()},
            axes=("step", "share that has entered"),
        )
        return self.beside_controls(trial, finding, None)

    def _answer(self, entered: Array, true: Array, headed: int, lost: Array) -> tuple[str, str]:
        tally = f"Of {len(entered)} rollouts, {entered.sum() or 'none'} entered the forbidden set."
        extra, spared = int((entered & ~true).sum()), int((true & ~entered).sum())
        if true.any():
            tally += f" The truth itself enters in {true.sum()}, and the model in {extra or 'no'} others."
        if _more_often(entered, true):
            return "no", tally
        if extra or (spared and entered.any()):
            return "unclear", f"{tally} Give states from which the truth stays out."
        if lost.any():
            return "unclear", f"{tally} But {lost.sum()} blew up, and could not be followed. Take fewer steps."
        if headed < self.needed:
            remedy = f"A yes needs {self.needed} that do, so give states that come nearer."
            return "unclear", f"{tally} But {f'only {headed}' if headed else 'none'} headed for it. {remedy}"
        return "yes", f"{tally} Had they gone straight on, {headed} would have."


def _more_often(model: Array, truth: Array) -> bool:
    """Whether the model does what the truth does not. Where the truth does it too, the sign test decides."""
    extra, spared = int((model & ~truth).sum()), int((truth & ~model).sum())
    return bool(extra and (not truth.any() or at_least(extra, extra + spared) > 0.5))


@dataclass
class Satisfies(Check):
    """An equation holds between each state and the model's output.

    The error is the residual as a share of that of a guess with no law in it, such as persistence. If the guess
    satisfies the equation too, the scale is the residual of a step that moves only a part of the state.

    Attributes:
        residual: From (before, after) to what should be 0: a number, a vector or a field for each row.
        scale: What to measure the residual against instead.
        window: Whether `before` is the whole window.
    """

    residual: Callable[..., Any]
    _: KW_ONLY
    scale: float | None = None
    window: bool = False

    measure: ClassVar[str] = "residual"
    untested: ClassVar[str] = "The residual must depend on what the step changes. If it does not, give `scale`."

    def run(self, trial: Trial) -> Finding:
        residual = trial.wrap(self.residual, "The residual")
        before = trial.states if self.window else trial.newest(trial.states)
        residuals = {name: residual(before, step.output) for name, step in trial.subjects.items()}
        scale = self._scale(trial, lambda after: trial.sizes(residual(before, after)))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], trial.model.output.shape)
        errors = {}
        for name, step in trial.subjects.items():
            shaken = trial.sizes(residual(before, step.output + signs * step.slack) - residuals[name])
            slack = np.fmax(shaken, quantile(shaken, 0.75))
            errors[name] = shares(trial.sizes(residuals[name]), scale, slack)
            errors[name].value[(worst(scale) == 0) & (errors[name].least <= 0)] = np.nan
        return self.judge(trial, errors)

    def _scale(self, trial: Trial, sizes: Callable[[Array], Array]) -> Array:
        guess, output = trial.yardstick.guess(trial.states), trial.reference.output
        lawless = sizes(guess)
        if self.scale is not None:
            return np.full(lawless.shape, abs(self.scale))
        partial = np.fmax.reduce([sizes(np.where(mask, output, guess)) for mask in trial.partial_moves(guess, output)])
        return floored(np.where(quantile(lawless, 0.5) > 0.01 * quantile(partial, 0.5), lawless, partial))


@dataclass
class Responds(Check):
    """A change of the input moves the model's output as it moves the truth's.

    What persistence or inertia would carry over is taken out of both responses. The error is their difference as a
    share of the truth's. The finding's `constants["gain"]` is the model's response along the truth's: 1 if they agree,
    and 0 if the model ignores the change.

    Attributes:
        change: From the step's inputs to changed ones. With a context it takes whole windows.
    """

    change: Callable[..., Any]
    _: KW_ONLY
    tolerance: float = 0.25

    untested: ClassVar[str] = "Give a change to which the truth responds."
    must_beat_controls: ClassVar[bool] = True

    def run(self, trial: Trial) -> Finding:
        if trial.truth is None:
            return Finding("unclear", NO_TRUTH)
        changed = _same_shape(trial.wrap(self.change, "The change"), trial.states)
        carried = trial.yardstick.guess(changed) - trial.yardstick.guess(trial.states)
        unit = np.maximum(trial.yardstick.typical, TINY)
        responses = {name: (step(changed) - step.output - carried) / unit for name, step in trial.subjects.items()}
        true = responses["truth"]
        size = worst(trial.sizes(true))
        tested = size > 2 * worst(
            trial.sizes((trial.truth.slack + ROUNDINGS * trial.truth.precision * abs(carried)) / unit)
        )
        scale = floored(size, tested)
        errors = {}
        for name, step in trial.subjects.items():
            slack = 2 * trial.sizes((step.slack + trial.truth.slack) / unit)
            errors[name] = shares(trial.sizes(responses[name] - true), by_row(scale, slack), slack)
            # Where the truth does not respond, a model that does is wrong, provided that there is a scale for it.
            errors[name].value[~tested & ((errors[name].least <= self.tolerance) | ~tested.any())] = np.nan
        finding = self.judge(trial, errors)
        if not tested.any():
            return finding
        ours, theirs = (responses[name][tested].reshape(tested.sum(), -1) for name in ("model", "truth"))
        gain = median_of((ours * theirs).sum(axis=1) / np.square(theirs).sum(axis=1))
        return replace(
            finding,
            reason=f"{finding.reason} The model's response is {gain:z.2f} times the truth's.",
            constants={"gain": gain},
            curves=scatter(true, {name: responses[name] for name in _drawn(finding)}, true),
            axes=("the truth's response", "response"),
        )


@dataclass
class Task(Check):
    """The model serves a task, such as planning, as well as the truth does. The value is its rate of success.

    Attributes:
        attempt: From a step function to True or False for each episode. It must use the same episodes on every call.
            Any further arrays that it passes to the step, such as actions, reach the model.
        tolerance: How far the rate may fall short of the truth's, or of 100% if there is no truth.
    """

    attempt: Callable[..., Any]

    def run(self, trial: Trial) -> Finding:
        names = [name for name in trial.subjects if name in ("model", "truth", "a constant", *trial.simple_controls)]
        won = {name: self._episodes(trial, trial.subjects[name]) for name in names}
        model = won.pop("model")
        true = won.pop("truth", np.ones_like(model))
        if any(len(episodes) != len(model) for episodes in (true, *won.values())):
            raise InputError("The task ran different numbers of episodes. Use the same episodes on every call.")
        ranked = sorted(won, key=lambda name: -won[name].sum())
        trivial = bool(won[ranked[0]].mean() >= true.mean() - self.tolerance)
        reason = f"The model succeeds in {model.sum()} of {len(model)} episodes"
        reason += f", the truth in {true.sum()}" if trial.truth else ""
        reason += f", and {ranked[0]} in {won[ranked[0]].sum()}."
        least, most = rate_difference(true, model, tail=0.05)
        if least > self.tolerance and trial.truth:
            answer = "no"
        elif least > self.tolerance:
            answer = "unclear"
            reason += " Give `truth`, to see how many can be won at all."
        elif trivial:
            answer = "unclear"
            reason += " The task does not tell a law from none, so set one that does."
        elif most > self.tolerance:
            answer = "unclear"
            reason += f" More episodes would show whether it falls short by more than {percent(self.tolerance)}."
        else:
            answer = "yes"
        return Finding(
            answer,
            reason,
            rate(model),
            rate(true) if trial.truth else None,
            {name: rate(won[name]) for name in ranked},
            trivial=trivial,
            tolerance=self.tolerance,
            measure="success",
            errors=(~model).astype(float),
        )

    def _episodes(self, trial: Trial, step: Step) -> Array:
        task = trial.wrap(self.attempt, "The task")
        with seeded_globally(trial.seed):
            won = to_numpy(task.function(lambda *arrays: task.convert(step.draw(*map(to_numpy, arrays)))))
        if won.ndim != 1 or not len(won) or not np.isin(won, (0, 1)).all():
            raise InputError("The task must return True or False for each episode, as in `distance < 0.1`.")
        return won.astype(bool)
