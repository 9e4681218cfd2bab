"""`examine`, and the examination that it returns: its sentences, table, figure and file."""

import json
import math
import textwrap
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from html import escape
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phyip.arrays import Array, is_tensor, to_numpy
from phyip.errors import InputError, require_choice
from phyip.estimate import Estimate, percent
from phyip.examining.calling import Function, seeded_globally
from phyip.examining.findings import Check, Finding
from phyip.examining.trial import Options, Rollout, Trial
from phyip.files import DamagedFileError, atomic, require_format, require_ours, user_path

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

EXAMINATION_FORMAT = 1
ONLY_SET = "states"  # the name of a set that was given none


def examine(
    step: Any,
    states: Any,
    checks: Mapping[str, Check],
    *,
    truth: Any = None,
    steps: int = 100,
    context: int | None = None,
    seed: int = 0,
    baseline: Any = None,
    grid: Sequence[int] | None = None,
    limit: float | None = None,
) -> "Examination":
    """Do experiments on a simulator from the outside, and answer each check with yes, no or unclear.

    Every function is given copies of the same kind as `states`: numpy arrays, tensors or JAX arrays. A torch module is
    given tensors that match its weights. It runs in evaluation mode, and is left as it was.

    Args:
        step: From states (rows, ...) to the next ones: any callable, or a model with `predict`. A map whose output has
            another shape can take every check that needs no rollout.
        states: Independent starting states, or a dict of named sets of them. A yes needs 29 or more.
        checks: Checks from `phyip.checks`, under names of your choice.
        truth: The true step. It goes through every check too, as the floor.
        steps: The length of the rollout, which all the checks that need one share.
        context: If given, the states are windows (rows, context, ...), and a step returns the frame that follows.
        seed: For the global generators of Python, numpy and torch, which are put back afterwards.
        baseline: A step that holds all but the law in question, such as free flight. It joins the controls, and errors
            are measured against what the truth adds to it.
        grid: The axes of the output that run over a grid. Errors are pooled over these, and kept apart over the others.
            By default they are the axes of 16 or more, unless the output is a table (rows, columns).
        limit: The absolute value at which a rollout has blown up. By default, a million times the largest in `states`.

    Raises:
        InputError: An argument is unusable, or a function returned the wrong shape.
    """
    _require_whole("steps", steps, 1)
    _require_whole("seed", seed, 0)
    if context is not None:
        _require_whole("context", context, 1)
    if limit is not None and not (isinstance(limit, Real) and limit > 0):
        raise InputError(f"limit must be a positive number, not {limit!r}.")
    if not isinstance(checks, Mapping) or not checks:
        raise InputError("checks must be a dict of named checks, such as {'energy': checks.Conserves(energy)}.")
    for name, check in checks.items():
        if not isinstance(name, str) or not isinstance(check, Check):
            raise InputError(f"{name!r}: {check!r} is no named check. Give one as 'energy': checks.Conserves(energy).")
    sets = states if isinstance(states, Mapping) else {ONLY_SET: states}
    if not sets or not all(isinstance(name, str) for name in sets):
        raise InputError("Name each set of states with text, as in {'near': near, 'far': far}.")
    starts = {name: _read_states(name, given, context) for name, given in sets.items()}

    given = {"step": step, "truth": truth, "baseline": baseline}
    findings, rollouts = {}, {}
    for label, (values, like) in starts.items():
        # A blow-up is a finding, so numpy's warnings about it are noise.
        with ExitStack() as stack, seeded_globally(int(seed)), np.errstate(all="ignore"):

            def wrap(function: Any, name: str, like: Any = like, stack: ExitStack = stack) -> Function:
                return Function(function, name, like, stack)

            functions = {name: wrap(f, name) for name, f in given.items() if f is not None or name == "step"}
            trial = Trial(values, functions, Options(wrap, int(steps), context, grid, int(seed), limit))
            findings[label] = _run(checks, trial)
        if trial.summary:
            rollouts[label] = trial.summary
        # Its steps refer back to it, so its copies of the states would otherwise wait for the garbage collector.
        vars(trial).clear()
    return Examination({(name, label): findings[label][name] for name in checks for label in sets}, rollouts)


def _require_whole(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**32:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def _read_states(name: str, given: Any, context: int | None) -> tuple[Array, Any]:
    """The states in float64, and a sample of the kind of array that the user's functions take."""
    label = "states" if name == ONLY_SET else f"The set {name!r}"
    try:
        array = to_numpy(given)
    except ValueError:
        raise InputError(f"{label} has rows of different shapes. Examine each shape as a set of its own.") from None
    if not np.can_cast(array.dtype, float, "same_kind") or not array.ndim or not array.size:
        raise InputError(f"{label} must be real numbers of shape (rows, ...), not {array.dtype} of {array.shape}.")
    if context is not None and array.shape[1:2] != (context,):
        raise InputError(f"With context={context}, {label} must have shape (rows, {context}, ...), not {array.shape}.")
    values = array.astype(float)
    if not np.isfinite(values).all():
        raise InputError(f"{label} holds NaN or infinity. Drop those rows.")
    values.flags.writeable = False
    if array.dtype.kind in "biu":
        return values, given[:1].double() if is_tensor(given) else values[:1]
    foreign = is_tensor(given) or (hasattr(given, "__array_namespace__") and not isinstance(given, np.ndarray))
    return values, given[:1] if foreign else array[:1]


def _run(checks: Mapping[str, Check], trial: Trial) -> dict[str, Finding]:
    """Run the checks. Those that are generators are sent each frame of one shared rollout, and then None."""
    results = {name: check.run(trial) for name, check in checks.items()}
    following = {name: result for name, result in results.items() if isinstance(result, Generator)}

    def send(frame: Any) -> None:
        for name, generator in list(following.items()):
            try:
                generator.send(frame)
            except StopIteration as end:
                results[name] = end.value
                del following[name]

    send(None)
    if following:
        for frame in trial.rollout():
            send(frame)
        send(None)
    for name, result in results.items():
        if not isinstance(result, Finding):
            raise InputError(f"The check {name!r} gave a {type(result).__name__}. Its `run` must return a Finding.")
    return results


@dataclass(frozen=True, eq=False, repr=False)
class Examination:
    """What `examine` returns. `exam["energy"]` is a `Finding`, and so is `exam["energy", "far"]` with named sets.

    Attributes:
        findings: By the names of the check and the set.
        rollouts: By the name of the set, if any check needed one. A set that was given no name is "states".
    """

    findings: dict[tuple[str, str], Finding]
    rollouts: dict[str, Rollout]

    @property
    def sets(self) -> list[str]:
        """The names of the sets of states."""
        return list(dict.fromkeys(label for _, label in self.findings))

    @property
    def rollout(self) -> Rollout:
        """The valid time and the blow-ups, if there is one set of states."""
        if len(self.rollouts) != 1:
            remedy = "Choose one from `rollouts`" if self.rollouts else "Add checks.Tracks() to make one"
            raise InputError(f"This examination has {len(self.rollouts)} rollouts. {remedy}.")
        return next(iter(self.rollouts.values()))

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for name, _ in self.findings))

    def __getitem__(self, key: str | tuple[str, str]) -> Finding:
        name, label = key if isinstance(key, tuple) else (key, self.sets[0])
        require_choice("check", name, self)
        require_choice("set of states", label, self.sets)
        if not isinstance(key, tuple) and len(self.sets) > 1:
            raise InputError(f"Name one of the sets {', '.join(self.sets)} too, as in exam[{name!r}, {label!r}].")
        return self.findings[name, label]

    def title(self, name: str, label: str) -> str:
        """A check's name, with that of the set if the sets have names."""
        return name if self.sets == [ONLY_SET] else f"{name} ({label})"

    def _rollout_lines(self) -> list[str]:
        return [f"{self.title('Rollouts', label)}: {rollout}" for label, rollout in self.rollouts.items()]

    def sentences(self) -> list[str]:
        """What each finding and each rollout says."""
        return [f"{self.title(*key)}: {finding}" for key, finding in self.findings.items()] + self._rollout_lines()

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(line, 76, subsequent_indent="    ") for line in self.sentences())

    def _repr_html_(self) -> str:
        def row(tag: str, *cells: str) -> str:
            tagged = (f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
            return f"<tr>{''.join(tagged)}</tr>"

        head = row("th", "Check", "Answer", "Why")
        body = "".join(row("td", self.title(*key), found.answer, found.reason) for key, found in self.findings.items())
        notes = "".join(f"<p>{escape(line)}</p>" for line in self._rollout_lines())
        return f'<div class="tex2jax_ignore mathjax_ignore"><table>{head}{body}</table>{notes}</div>'

    def table(self) -> "pd.DataFrame":
        """A row of plain numbers for each check and set: the model's value, the floor and the best control's value."""
        import pandas as pd

        rows = []
        for (name, label), found in self.findings.items():
            row: dict[str, Any] = {"check": name, "set": label, "answer": found.answer, "measure": found.measure}
            row |= {"value": found.value.value, "low": found.value.low, "high": found.value.high}
            row["floor"] = found.floor.value if found.floor else math.nan
            row["control"] = found.control.value if found.control else math.nan
            row["best_control"] = next(iter(found.controls), None)
            rows.append(row | {"trivial": found.trivial, "law": found.law, "reason": found.reason})
        return pd.DataFrame(rows)

    @staticmethod
    def compare(examinations: Mapping[str, "Examination"]) -> "pd.DataFrame":
        """Several models in one table: a row for each, and for each check its answer with the figure behind it."""
        import pandas as pd

        if not isinstance(examinations, Mapping) or not all(isinstance(e, Examination) for e in examinations.values()):
            raise InputError("Give a dict of examinations by the models' names, as in {'plain': exam}.")
        rows = {model: exam.summary() for model, exam in examinations.items()}
        return pd.DataFrame(list(rows.values()), index=list(rows)).fillna("")

    def summary(self) -> dict[str, str]:
        """A few words for each check and set, and for each rollout."""
        cells = {}
        for key, found in self.findings.items():
            cells[self.title(*key)] = f"{found.answer}: {found.gist}" if found.gist else found.answer
        for label, rollout in self.rollouts.items():
            if rollout.valid:
                cells[self.title("valid steps", label)] = f"{rollout.valid.value:.0f} of {rollout.steps}"
            cells[self.title("blown up", label)] = percent(rollout.blown_up.value)
        return cells

    def plot(self) -> "Figure":
        """A panel for each finding: drift against time, the model beside each law, or the model beside its controls."""
        from matplotlib import pyplot

        from phyip import style

        columns = min(len(self.findings), 3)
        rows = math.ceil(len(self.findings) / columns)
        # Names are the user's, so a dollar sign in one is no mathematics.
        with pyplot.rc_context(style.RC | {"legend.fontsize": 7.5}):
            size = (min(style.WIDTH, 3.8 * columns), 2.5 * rows)
            figure, panels = pyplot.subplots(rows, columns, figsize=size, squeeze=False)
            for panel, (key, found) in zip(panels.flat, self.findings.items(), strict=False):
                panel.set_title(textwrap.fill(f"{self.title(*key)}: {found.answer}", 32), parse_math=False)
                (_draw_curves if found.curves else _draw_values)(panel, found)
            for panel in panels.flat[len(self.findings) :]:
                panel.remove()
        # Otherwise a notebook would show it twice.
        pyplot.close(figure)
        return figure

    def to_json(self, *, whole: bool = True) -> dict[str, Any]:
        """Plain data with a format version. Unless `whole`, it has no curves, replicates or errors by state."""
        findings = []
        for (name, label), found in self.findings.items():
            kept = found if whole else replace(found, errors=np.empty(0), curves={})
            findings.append([name, label, _encode(kept, whole)])
        rollouts = _encode(self.rollouts, whole)
        return {"examination_format": EXAMINATION_FORMAT, "findings": findings, "rollouts": rollouts}

    @classmethod
    def from_json(cls, content: Any, path: Path) -> Self:
        """The reverse of `to_json`. An error names `path`."""
        with suppress(KeyError, TypeError):
            require_format(path, content["examination_format"], EXAMINATION_FORMAT)
        try:
            findings = {(str(name), str(label)): _finding(found) for name, label, found in content["findings"]}
            rollouts = {label: Rollout(**_decode(rollout)) for label, rollout in content["rollouts"].items()}
            if not findings:
                raise ValueError("it has no findings")
            examination = cls(findings, rollouts)
            # Showing it finds any field of the wrong type.
            examination.summary()
            examination._repr_html_()
        except (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
            raise DamagedFileError(f"{path} is no whole examination ({type(error).__name__}: {error}).") from None
        return examination

    def save(self, path: str | Path) -> None:
        """Write it as JSON. It replaces no file but an earlier examination."""
        with atomic(require_ours(path, "an examination", r'\{\s*"examination_format"')) as scratch:
            scratch.write_text(json.dumps(self.to_json()) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `save` wrote. No code is run."""
        path = user_path(path)
        if not path.is_file():
            raise InputError(f"{path} is not a file. Name one that Examination.save wrote.")
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise DamagedFileError(f"{path} is damaged, or phyip did not write it ({error}).") from None
        return cls.from_json(content, path)


def _encode(value: Any, replicates: bool) -> Any:
    """Plain data. An estimate is its three numbers, or its value followed by its replicates."""
    if isinstance(value, Estimate):
        numbers = [value.value, value.low, value.high]
        return value.samples.tolist() if replicates and value.samples is not None else numbers
    if is_dataclass(value):
        return {field.name: _encode(getattr(value, field.name), replicates) for field in fields(value)}
    if isinstance(value, dict):
        return {str(key): _encode(item, replicates) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _decode(item) for key, item in value.items()}
    if isinstance(value, list):
        return Estimate(*map(float, value)) if len(value) == 3 else Estimate.from_samples(value)
    return value


def _finding(content: dict[str, Any]) -> Finding:
    others = {
        "errors": np.array(content["errors"], float),
        "curves": {name: np.array(points, float) for name, points in content["curves"].items()},
        "axes": tuple(content["axes"]),
    }
    return Finding(**_decode({key: item for key, item in content.items() if key not in others}) | others)


def _draw_curves(panel: Any, found: Finding) -> None:
    from phyip import style

    colours = iter([style.ORANGE, style.GREEN, style.PURPLE, style.SKY, style.RED] * len(found.curves))
    in_time = found.axes[0] == "step"
    for name, (x, y) in found.curves.items():
        colour = {"model": style.BLUE, "truth": style.INK}.get(name, style.OLIVE)
        look: dict[str, Any] = {"linestyle": "-" if name == "model" else "--"}
        if not in_time:
            colour = next(colours) if name.startswith("law: ") else colour
            look = {"linestyle": "", "marker": "o", "markersize": 2}
            look |= {"markersize": 5, "fillstyle": "none", "markeredgewidth": 0.5} if name == "model" else {}
        panel.plot(x, y, color=colour, label=textwrap.shorten(name, 30).replace("$", r"\$"), **look)
    if in_time and not math.isnan(found.tolerance):
        panel.axhline(found.tolerance, color=style.GREY, linewidth=0.8, label="tolerance")
        panel.set_yscale("log", nonpositive="mask")
        # A curve at the level of rounding would squeeze the others.
        panel.set_ylim(bottom=max(panel.get_ylim()[0], found.tolerance / 1e5))
    panel.set_xlabel(found.axes[0], parse_math=False)
    panel.set_ylabel(found.axes[1], parse_math=False)
    panel.legend()


def _draw_values(panel: Any, found: Finding) -> None:
    from phyip import style

    values = {"model": found.value} | ({"truth": found.floor} if found.floor else {}) | found.controls
    if found.passing:
        # The answer rests on the worst states, which the median does not show.
        panel.plot(found.errors, np.full(len(found.errors), 0.25), "|", color=style.SKY, alpha=0.5)
    for place, (name, value) in enumerate(values.items()):
        colour = {"model": style.BLUE, "truth": style.INK}.get(name, style.OLIVE)
        panel.plot([value.low, value.high], [place, place], color=colour)
        panel.plot(value.value, place, "o", color=colour, clip_on=False)
    if found.measure != "success" and not math.isnan(found.tolerance):
        panel.axvline(found.tolerance, color=style.GREY, linewidth=0.8)
        panel.set_xscale("symlog", linthresh=found.tolerance / 100, linscale=1.5)
    panel.set_yticks(range(len(values)), [textwrap.fill(name, 14) for name in values], parse_math=False)
    panel.set(xlim=(0, None), ylim=(len(values) - 0.5, -0.5))
    panel.set_xlabel(f"{found.measure} (ticks: each state)" if found.passing else found.measure, parse_math=False)
