"""One set of states and the steps that are tried on it: their outputs, the scale of their errors, their rollouts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from phyip.arrays import Array, quantile
from phyip.errors import InputError
from phyip.estimate import Estimate, median_of
from phyip.examining.calling import DOUBLE, SINGLE, Function, controls_for
from phyip.examining.findings import Errors
from phyip.progress import progress

DRAWS = 16  # of a stochastic step, whose mean is examined
ROUNDINGS = 4  # units in the last place that a step may lose
SHORTEST_GRID = 16  # a shorter axis is taken to list components
BLOW_UP = 1e6  # times the largest starting value
VALID = 0.1  # of the motion's size
CURVE_POINTS = 40
TINY = 1e-300


def worst(values: Array) -> Array:
    """The largest entry of each row."""
    flat = values.reshape(len(values), -1)
    # numpy reduces a short last axis slowly.
    return np.asarray(flat.max(axis=1) if flat.shape[1] > 32 else np.ascontiguousarray(flat.T).max(axis=0))


def by_row(values: Array, like: Array) -> Array:
    """One value for each row, shaped to broadcast against `like`."""
    return values.reshape(-1, *[1] * (like.ndim - 1))


def floored(sizes: Array, where: Array | None = None) -> Array:
    """Sizes to divide by. One that happens to pass through zero is raised to its component's lower quartile.

    A state in which every component is small is held to a smaller floor, unless it is among the quietest tenth.
    """
    quartile = quantile(sizes, 0.25, where)
    activity = worst(np.where(quartile > 0, sizes / quartile, 0.0))
    activity = np.maximum(activity, quantile(activity, 0.1, activity > 0))
    return np.asarray(np.maximum(sizes, quartile * by_row(np.minimum(activity, 1.0), sizes)))


class Step:
    """A step function on a trial. Calling it gives its output, or the mean of several if it is stochastic.

    Attributes:
        output: On the trial's own states.
        noise: Four standard errors of that mean, for each entry. It is 0 for a deterministic step.
    """

    def __init__(self, function: Callable[..., Array], trial: "Trial", *, may_vary: bool = False) -> None:
        self.function = function
        self.trial = trial
        self.stochastic = False
        self.output = self.draw(trial.states)
        self.noise = np.zeros(self.output.shape)
        self.precision = getattr(function, "precision", DOUBLE)
        if not may_vary:
            return
        # A float32 network that is wrapped to return float64 still rounds as float32.
        if _is_single(self.output) and not _is_single(trial.states):
            self.precision = max(self.precision, SINGLE)
        rounding = ROUNDINGS * self.precision * abs(self.output).max(axis=0)
        if (abs(self.draw(trial.states) - self.output) > rounding).any():
            self.stochastic = True
            draws = np.array([self.draw(trial.states) for _ in range(DRAWS)])
            self.output = draws.mean(axis=0)
            self.noise = 4 * draws.std(axis=0, ddof=1) / np.sqrt(DRAWS)

    def draw(self, states: Array, *inputs: Any, **constants: float) -> Array:
        """One call. Of a sequence model's outputs for every frame, the last is taken."""
        output = self.function(states, *inputs, **constants)
        frame = self.trial.newest(states).shape
        if self.trial.context and output.shape in (states.shape, (len(states), 1, *frame[1:])):
            return output[:, -1]
        return output.reshape(frame) if {output.shape, frame} == {(len(states),), (len(states), 1)} else output

    def __call__(self, states: Array) -> Array:
        if states is self.trial.states:
            return self.output.copy()
        return np.mean([self.draw(states) for _ in range(DRAWS)], axis=0) if self.stochastic else self.draw(states)

    @cached_property
    def slack(self) -> Array:
        """How far each entry of `output` may be off through rounding and noise."""
        slack = ROUNDINGS * self.precision * abs(self.output) + self.noise
        return np.where(np.isfinite(slack), slack, 0.0)

    @cached_property
    def has_inertia(self) -> Array:
        """For each component, whether the step carries on the motion of the last two frames.

        It does with windows of positions, and does not if the last frame holds the velocities too.
        """
        trial = self.trial
        last = trial.states[:, -1]
        slower = 0.9 * trial.states + 0.1 * last[:, None]
        effect = np.nan_to_num(trial.sizes(self(slower) - self.output), nan=np.inf) / 0.1
        return np.asarray(np.mean(effect > trial.sizes(last - trial.states[:, -2]) / 2, axis=0) > 0.25)


def _is_single(values: Array) -> bool:
    return bool((values.astype(np.float32) == values).all())


class Yardstick:
    """What a step adds to a guess with no law in it, for each state and component. Errors are shares of this.

    For each component the guess is the best of persistence, the median output, the user's baseline and, if the step
    has inertia, linear extrapolation. So inertia is no part of the scale.

    Attributes:
        typical: The median size of the change, for each component.
        scale: Its size at each state, with the floor of `floored`.
    """

    def __init__(self, trial: "Trial", states: Array, output: Array, step: Step) -> None:
        self.trial = trial
        self.guesses: list[Callable[[Array], Array]] = [trial.controls[name].draw for name in trial.simple_controls]
        middle = quantile(output, 0.5) if trial.distinct > 2 else np.zeros(output.shape[1:])
        self.guesses.append(lambda states: np.broadcast_to(middle, (len(states), *middle.shape)))
        misses = [trial.sizes(output - guess(states)) for guess in self.guesses]
        # The upper quartile, since a guess that is exact on the states at rest may be poor on the others.
        scores = [quantile(miss, 0.75) for miss in misses]
        if "linear extrapolation" in trial.simple_controls:
            linear = trial.simple_controls.index("linear extrapolation")
            scores[linear] = np.where(step.has_inertia, scores[linear], np.inf)
        self.choice = np.argmin(scores, axis=0)
        change = np.choose(self.choice, misses)
        level = trial.sizes(output)
        moving = change > ROUNDINGS * step.precision * level
        self.typical = quantile(change, 0.5, moving)
        self.scale = floored(change, moving)
        still = self.typical == 0
        if still.any() and not still.all():
            # A component that never changes is held to the pace of the others.
            size = quantile(level, 0.5)
            pace = min(np.median((self.typical / size)[~still]), 1.0)
            self.typical = np.where(still, np.where(size > 0, pace * size, self.typical[~still].min()), self.typical)
            self.scale = np.where(still, self.typical, self.scale)
        self.scale = np.maximum(self.scale, TINY)

    def guess(self, states: Array) -> Array:
        """The output with no law in it."""
        return np.asarray(np.choose(self.choice, [guess(states) for guess in self.guesses]))

    def errors(self, miss: Array, slack: Array | None = None) -> Errors:
        """Each state's error in its worst component. `slack` is the part of `miss` that may be rounding or noise."""
        sizes = self.trial.sizes
        return shares(sizes(miss), self.scale, 0.0 if slack is None else sizes(slack))


def shares(miss: Array, scale: Array, slack: Array | float) -> Errors:
    """Sizes of misses as shares of `scale`. A miss that is NaN is infinite, and a scale that is NaN tests nothing."""
    miss = np.where(np.isnan(miss), np.inf, miss)
    scale = np.where(np.isfinite(scale), np.maximum(scale, TINY), np.nan)
    return Errors(worst(miss / scale), worst((miss - slack) / scale), worst(np.maximum(miss, slack) / scale))


@dataclass(frozen=True)
class Frame:
    """One step of the rollouts. Each dict has an entry for "model", for "truth" if there is one, and for each control.

    Attributes:
        time: From 1 to the number of steps.
        before: The states that went in, which are windows if there is a context.
        after: The same, one step later. A row that has blown up stays at its last good value.
        alive: False for the rows that have blown up.
    """

    time: int
    before: dict[str, Array]
    after: dict[str, Array]
    alive: dict[str, Array]


@dataclass(frozen=True)
class Rollout:
    """How the rollouts from one set of states went.

    Attributes:
        steps: Their length.
        blown_up: The share that became NaN, or larger than `limit`.
        valid: The median number of steps for which the model stays within a tenth of the size of the true motion. It is
            at most `steps`, and None without `truth`.
        controls: The same for each control.
    """

    steps: int
    blown_up: Estimate
    valid: Estimate | None
    controls: dict[str, Estimate]

    def __str__(self) -> str:
        text = f"Over {self.steps} steps, {self.blown_up.value:.0%} of the rollouts blow up."
        if self.valid is None:
            return text
        name = max(self.controls, key=lambda name: self.controls[name].value)
        length = "to the end" if self.valid.value == self.steps else f"for {self.valid:.0f} steps"
        return f"{text} The median one stays near the truth {length}, and {name} for {self.controls[name].value:.0f}."


@dataclass(frozen=True)
class Options:
    """The arguments of `examine` that every trial shares. `wrap` makes a `Function` of a user's function."""

    wrap: Callable[[Any, str], Function]
    steps: int
    context: int | None
    grid: Sequence[int] | None
    seed: int
    limit: float | None


class Trial:
    """What a check works with.

    Attributes:
        states: In float64, and read-only. They are windows if there is a context.
        model: The examined step. Like every step here, it takes and returns numpy arrays.
        truth: The true step, or None.
        controls: Steps with no law in them, by name.
        subjects: All of these, under "model", "truth" and the controls' names.
        steps: The length of a rollout.
        wrap: `wrap(function, name)` makes a user's function safe to call on numpy arrays.
    """

    def __init__(self, states: Array, functions: dict[str, Function], options: Options) -> None:
        self.states = states
        self.wrap = options.wrap
        self.steps = options.steps
        self.context = options.context
        self.grid = options.grid
        self.seed = options.seed
        self.limit = options.limit
        self.model = Step(functions["step"], self, may_vary=True)
        self.truth = self.adopt(functions["truth"], may_vary=True) if "truth" in functions else None
        self.reference = self.truth or self.model
        self.in_time = self.model.output.shape == self.newest(states).shape
        self.controls = {name: Step(step, self) for name, step in controls_for(self.context).items() if self.in_time}
        if "baseline" in functions:
            self.controls["the baseline"] = self.adopt(functions["baseline"])
        self.simple_controls = [
            name for name in ("persistence", "linear extrapolation", "the baseline") if name in self.controls
        ]
        if not self.in_time:
            middle = quantile(self.reference.output, 0.5)
            self.controls["a constant"] = Step(lambda rows, *_: np.repeat(middle[None], len(rows), axis=0), self)
        self.subjects = {"model": self.model} | ({"truth": self.truth} if self.truth else {}) | self.controls
        self.times = np.unique(np.linspace(1, self.steps, CURVE_POINTS).round().astype(int)).tolist()
        self.departure: dict[str, Array] = {}
        self.departure_curves: dict[str, list[float]] = {}
        self.summary: Rollout | None = None

    def adopt(self, function: Callable[..., Array], *, may_vary: bool = False) -> Step:
        """Another step, whose output must have the shape of the model's."""
        step = Step(function, self, may_vary=may_vary)
        name = getattr(function, "name", "A law")
        if step.output.shape != self.model.output.shape:
            raise InputError(
                f"For states of shape {self.states.shape}, step returned shape {self.model.output.shape} and {name} "
                f"{step.output.shape}. They must agree. If the states are windows, give `context`."
            )
        if not np.isfinite(worst(abs(step.output))).any():
            raise InputError(f"{name} returned NaN or infinity for every state. Give states on which it is defined.")
        return step

    def newest(self, states: Array) -> Array:
        """The last frame of each window, or the states themselves if there is no context."""
        return states[:, -1] if self.context else states

    def advance(self, states: Array, output: Array) -> Array:
        """The input of the next step."""
        return np.concatenate([states[:, 1:], output[:, None]], axis=1) if self.context else output

    def grid_axes(self, values: Array) -> tuple[int, ...]:
        """The axes of `values` that run over a grid. The others list components."""
        if self.grid is not None and values.shape[1:] == self.model.output.shape[1:]:
            if not all(axis and -values.ndim < axis < values.ndim for axis in self.grid):
                raise InputError(f"grid={self.grid} must name axes of the output {values.shape}, other than its rows.")
            return tuple({axis % values.ndim for axis in self.grid})
        return tuple(axis for axis in range(1, values.ndim) if values.ndim > 2 and values.shape[axis] >= SHORTEST_GRID)

    def sizes(self, values: Array) -> Array:
        """The size of each component of each row: its absolute value, or its root mean square over the grid."""
        axes = self.grid_axes(values)
        if not axes:
            return np.abs(values)
        # einsum makes no array of squares.
        every = list(range(values.ndim))
        squares = np.einsum(values, every, values, every, [axis for axis in every if axis not in axes])
        return np.expand_dims(np.sqrt(squares * (squares.size / values.size)), axes)

    def partial_moves(self, start: Array, end: Array) -> Iterator[Array]:
        """Masks for moving only part of the way from `start` to `end`: the entries that rise, then each component."""
        yield end > start
        shape = self.sizes(start[:1]).shape
        count = int(np.prod(shape))
        masks = np.eye(count, dtype=bool) if count <= 8 else np.random.default_rng(0).random((8, count)) < 0.5
        for mask in masks if count > 1 else ():
            yield mask.reshape(shape)

    @cached_property
    def distinct(self) -> int:
        """How many of the states differ."""
        flat = self.states.reshape(len(self.states), -1)
        return len(np.unique(np.einsum("rc,c->r", flat, np.random.default_rng(0).random(flat.shape[1]))))

    @cached_property
    def broken(self) -> Array:
        """The states for which the model returns NaN or infinity, and the truth does not. They fail every check."""
        defined = np.isfinite(worst(abs(self.truth.output))) if self.truth else True
        return np.asarray(defined & ~np.isfinite(worst(abs(self.model.output))))

    @cached_property
    def yardstick(self) -> Yardstick:
        """Of the truth's step, or of the model's own if there is no truth."""
        return Yardstick(self, self.states, self.reference.output, self.reference)

    @cached_property
    def spread(self) -> Array:
        """How far the states typically lie from their median, in each component."""
        frames = self.newest(self.states)
        distance = self.sizes(frames - quantile(frames, 0.5))
        return quantile(distance, 0.5, distance > ROUNDINGS * self.model.precision * self.sizes(frames))

    @cached_property
    def imitated(self) -> str | None:
        """The control that the model cannot be told from, if there is one that the truth differs from."""
        constant = [bool((step.output == step.output[0]).all()) for step in (self.model, self.reference)]
        if self.distinct > 1 and constant[0] and not (self.truth and constant[1]):
            return "a constant"
        for name, control in self.controls.items():
            near = self.yardstick.errors(self.model.output - control.output, self.model.slack + control.slack)
            far = self.yardstick.errors(self.reference.output - control.output, self.reference.slack + control.slack)
            if self.truth is None and np.mean(near.least <= 0) > 0.9:
                return name
            if self.truth and np.mean((near.value < 0.1 * far.value) & (far.least > 0)) > 0.5:
                return name
        return None

    def history(self, law: Callable[[Array], Array]) -> Array:
        """Windows that `law` alone has made, by continuing the states. Those that are not finite are left out."""
        windows = self.states
        kept = np.ones(len(windows), bool)
        for _ in range(self.context or 0):
            output = law(windows)
            kept &= np.isfinite(worst(abs(output)))
            windows = np.where(by_row(kept, windows), self.advance(windows, output), windows)
        return windows[kept]

    def rollout(self) -> Iterator[Frame]:
        """Feed every subject its own outputs, keeping only the present step. `summary` is set at the end."""
        if not self.in_time:
            raise InputError(
                f"A rollout feeds the step its own output, but for states of shape {self.states.shape} it returned "
                f"shape {self.model.output.shape}. Return whole states, or give `context` if the states are windows."
            )
        rows = len(self.states)
        limit = self.limit or BLOW_UP * (abs(self.states).max() or 1.0)
        states = dict.fromkeys(self.subjects, self.states)
        alive = dict.fromkeys(self.subjects, np.ones(rows, bool))
        followers = [name for name in self.subjects if self.truth and name != "truth"]
        valid = {name: np.zeros(rows) for name in followers}
        self.departure = {name: np.zeros(rows) for name in followers}
        self.departure_curves = {name: [] for name in followers}
        start = self.newest(self.states)
        size = np.broadcast_to(self._least_size(), self.sizes(start).shape) if self.truth else start
        for time in progress(range(1, self.steps + 1), "Rolling out"):
            before = states
            states, alive = dict(states), dict(alive)
            for name, step in self.subjects.items():
                if name != "persistence" and alive[name].any():
                    states[name], alive[name] = self._move(step, before[name], alive[name], limit)
            if self.truth:
                true = self.newest(states["truth"])
                travelled = self.sizes(true - start)
                size = np.maximum(size, travelled)
            for name in followers:
                apart = travelled if name == "persistence" else self.sizes(self.newest(states[name]) - true)
                gap = np.where(alive[name], worst(apart / size), np.inf)
                self.departure[name] = np.maximum(self.departure[name], np.where(alive["truth"], gap, 0.0))
                valid[name] += self.departure[name] <= VALID
                if time in self.times:
                    self.departure_curves[name].append(float(np.sort(gap)[rows // 2]))
            yield Frame(time, before, states, alive)
        # A start from which the truth blows up tests nothing.
        for name in followers:
            self.departure[name][~alive["truth"]] = np.nan
        lengths = {name: median_of(steps[alive["truth"]]) for name, steps in valid.items()}
        blown_up = Estimate.share(int((~alive["model"]).sum()), rows)
        self.summary = Rollout(self.steps, blown_up, lengths.pop("model", None), lengths)

    def _least_size(self) -> Array:
        """The size of the motion before it has begun: the states' spread, or ten steps where they have none."""
        return np.maximum(np.where(self.spread > 0, self.spread, 10 * self.yardstick.typical), TINY)

    def _move(self, step: Step, states: Array, alive: Array, limit: float) -> tuple[Array, Array]:
        output = step.draw(states)
        if not (output.max() < limit and output.min() > -limit):
            alive = alive & (worst(abs(output)) < limit)
        following = self.advance(states, output)
        return following if alive.all() else np.where(by_row(alive, states), following, states), alive
