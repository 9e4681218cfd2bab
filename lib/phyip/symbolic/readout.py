"""From an audit to a formula, with the same search on its control."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.symbolic.discovery import discover
from phyip.symbolic.fitting import root_mean_square
from phyip.symbolic.law import Law, Variables, as_array, names_of

if TYPE_CHECKING:
    from phyip.probing.report import Report

AGREEMENT = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Readout:
    """What `discover_probe` returns.

    Attributes:
        probe: The formula for the probe's predictions.
        random_weights: The formula for those of the same probe on the model with random weights.
        target: The formula for the labels, which shows what the search can find on these rows.
        control_agrees: Whether the control's formula is the probe's on these rows, up to a factor and to within 5% of
            its spread. The formula is then no evidence of learning.
        target_agrees: The same for the labels' formula.
    """

    probe: Law
    random_weights: Law
    target: Law
    control_agrees: bool
    target_agrees: bool

    @property
    def summary(self) -> str:
        """What the three formulas show together."""
        if not self.probe.found:
            return "No formula describes the probe's predictions."
        if self.control_agrees:
            return (
                "Random weights give nearly the same formula, so the labels could have supplied it, and not the model."
            )
        if self.target_agrees:
            return "The probe gives nearly the labels' formula, and random weights do not."
        return "The probe's formula differs from those of the labels and of random weights."

    def _laws(self) -> dict[str, Law]:
        return {"Probe": self.probe, "Random weights": self.random_weights, "Labels": self.target}

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(f"{title}: {law!r}" for title, law in self._laws().items())])

    def _repr_markdown_(self) -> str:
        items = [f"- **{title}:** {law._repr_markdown_()}" for title, law in self._laws().items()]
        return "\n".join([self.summary, "", *items])


def discover_probe(
    report: "Report",
    variables: Variables,
    *,
    split: str | None = None,
    component: int | Literal["norm"] | None = None,
    component_axis: int = -1,
    **options: Any,
) -> Readout:
    """Search for a formula for an audit's predictions, for those of its random-weights control, and for its labels.

    A probe is fitted to the labels, so it tends to return their law from any features. A formula is evidence about the
    model only where the control does not give it too. All three searches see the same rows with the same seed.

    Args:
        report: From `audit`, with the `random_weights` control.
        variables: One array for each name, in the order of the split's rows and with as many axes as one component of
            its target. An axis of length 1 is broadcast. Samples that the audit masked are left out.
        split: The test split. By default the first.
        component: For a target with components, the position of one, or `"norm"` for the length of the vector.
        component_axis: The axis of the target that holds them.
        **options: As for `discover`.

    Raises:
        InputError: The report lacks the predictions, or the variables do not match them.
    """
    if not hasattr(report, "predicted"):
        raise InputError(f"The first argument is a {type(report).__name__}. Pass the report that `audit` returned.")
    predictions = report.predicted(split)
    split = split or next(iter(report.verdict))
    if "random_weights" not in report.values[split]:
        raise InputError("This report has no random-weights control. Audit again with the default `controls`.")
    sources = [predictions, report.predicted(split, method="random_weights"), report.targets[split]]
    sources = [_one_component(values, component, component_axis) for values in sources]
    kept = np.isfinite(sources).all(axis=0)
    columns = {name: _broadcast(variables[name], name, kept.shape)[kept] for name in names_of(variables)}
    probe, control, target = (discover(columns, values[kept], **options) for values in sources)
    return Readout(probe, control, target, _alike(probe, control, columns), _alike(probe, target, columns))


def _alike(one: Law, other: Law, variables: Variables) -> bool:
    """Whether their values are nearly proportional, since two searches may spell nearly one function differently."""
    if not (one.found and other.found):
        return False
    values = one.predict(variables)
    others = other.predict(variables)
    with np.errstate(all="ignore"):
        best_multiple = others * (values @ others) / (others @ others)
        return bool(root_mean_square(values - best_multiple) < AGREEMENT * values.std())


def _one_component(values: Array, component: int | str | None, axis: int) -> Array:
    if component is None:
        return values
    if values.ndim < 2 or not -values.ndim < axis < values.ndim or axis == 0:
        raise InputError(
            f"The target has shape {values.shape}, with no components on axis {axis}. Leave out `component`."
        )
    if component == "norm":
        return np.linalg.norm(values, axis=axis)
    if not isinstance(component, int | np.integer) or not -values.shape[axis] <= component < values.shape[axis]:
        raise InputError(f"`component` is {component!r}. Pass 'norm', or a position below {values.shape[axis]}.")
    return values.take(component, axis)


def _broadcast(values: object, name: str, wanted: tuple[int, ...]) -> Array:
    array = as_array(values, f"Variable {name!r}")
    if wanted[1:] == (1,) and array.ndim == 1:
        array = array[:, None]
    if array.ndim != len(wanted) or any(have not in (1, want) for have, want in zip(array.shape, wanted, strict=True)):
        raise InputError(
            f"Variable {name!r} has shape {array.shape} and the predictions have {wanted}. Give it that shape, with 1 "
            "for an axis along which it is constant. For a target with components, also choose a `component`."
        )
    return np.broadcast_to(array, wanted)
