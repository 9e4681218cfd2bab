"""One table with its units, and the whole search on it: propose, refit and choose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.engines.task import Task
from phyip.symbolic.exponents import rejected_exponent
from phyip.symbolic.fitting import Fit, Rows, fit_constants
from phyip.symbolic.formula import Formula, Term, scale
from phyip.symbolic.groups import Groups
from phyip.symbolic.pool import Pool
from phyip.symbolic.printing import as_code, as_text, digits_needed
from phyip.symbolic.scaling import Scaling
from phyip.symbolic.search import search
from phyip.symbolic.slots import slots, with_numbers
from phyip.symbolic.snapping import NUDGE, pinned
from phyip.symbolic.units import Dimension, combine, dimension_of, like_parts

PINNED = 12
Engine = Callable[[Task], list[Formula]]


@dataclass(frozen=True, eq=False)
class Problem:
    """A task, whose rows are in random order, and the scaling that made it."""

    task: Task
    scaling: Scaling

    @cached_property
    def rows(self) -> Rows:
        """The task's points."""
        return Rows(self.task.points)

    @cached_property
    def groups(self) -> Groups | None:
        """The reduction to dimensionless groups, if the variables can make the target's dimension."""
        dimensions, target = self.task.dimensions, self.task.target_dimension
        return Groups.of(dimensions, target, self.rows) if dimensions and target else None

    def on(self, kept: Array) -> Self:
        """The same problem on some of the rows."""
        return replace(self, task=self.task._replace(points=self.task.points[:, kept], target=self.task.target[kept]))

    def factor_dimension(self, formula: Formula) -> Dimension | None:
        """What the overall constant must carry, if the units tell."""
        dimensions, target = self.task.dimensions, self.task.target_dimension
        dimension = dimensions and dimension_of(formula, dimensions)
        return combine(target, dimension, -1) if target and dimension else None

    def allows(self, formula: Formula) -> bool:
        """Whether the units allow the formula. A factor has fractional units only if it must have units at all."""
        if self.groups:
            factor = self.factor_dimension(formula)
            return factor is not None and not any(power % 1 for power in factor)
        return not self.task.dimensions or dimension_of(formula, self.task.dimensions) is not None

    def quote(self, fit: Fit) -> str:
        """The formula for use in a sentence, as a code span."""
        expression = self.scaling.expression(fit.formula, fit.pinned)
        return as_code(as_text(expression, digits_needed(expression, self.scaling.variables_of(self.rows))))

    def solve(self, engine: Engine | None) -> tuple[Pool, Fit]:
        """Every good formula that the scans and the engine lead to, and the one that is chosen."""
        target = self.task.target
        pool = Pool(self.rows, target, np.ones(len(target)), self.allows)
        if np.ptp(target) > 0:
            pool.start_from(self._proposals(engine))
        for fit in pool.ranked()[:3]:
            pool.prune(fit)
        for fit in pool.ranked()[:PINNED]:
            pool.keep(pinned(fit, self.rows, target, pool.weights, self.scaling))
        return pool, self._with_tenable_exponents(pool.ranked()[0], pool)

    def _proposals(self, engine: Engine | None) -> list[Formula]:
        task, groups, formulas = self.task, self.groups, []
        if groups and groups.groups:
            formulas, engine = self._in_groups(groups, engine), None
        # The groups cannot give a law whose constant has a unit, nor show that the units rule out a better fit.
        formulas += _search(task, np.array(self.scaling.variables), engine)
        if task.dimensions:
            if not groups and (own := self._own_groups(formulas)):
                formulas += self._in_groups(own, None)
            formulas += [part for formula in formulas for part in like_parts(formula, task.dimensions)]
        return formulas + ([(Term(1.0, groups.carrier),)] if groups else [])

    def _own_groups(self, formulas: list[Formula]) -> Groups | None:
        """With no unit to aim for, the groups beside the best formula's first allowed term."""
        dimensions = self.task.dimensions or []
        parts = (part for formula in formulas for part in like_parts(formula, dimensions))
        dimension = dimension_of(next(parts, ()), dimensions)
        groups = dimension and Groups.of(dimensions, dimension, self.rows)
        return groups if groups and groups.groups else None

    def _in_groups(self, groups: Groups, engine: Engine | None) -> list[Formula]:
        points, target = groups.reduce(self.rows, self.task.target)
        size = float(np.sqrt(np.mean(target**2)))
        if np.ptp(target) == 0 or not np.ptp(points, axis=1).all():
            return []
        task = self.task._replace(points=points, target=target / size, dimensions=None, target_dimension=None)
        sizes = np.exp(np.array(groups.groups) @ np.log(self.scaling.variables))
        return [scale(groups.restore(formula), size) for formula in _search(task, sizes, engine)]

    def _with_tenable_exponents(self, fit: Fit, pool: Pool) -> Fit:
        """Simplicity alone would keep a fraction that the data refute by a few standard errors. This frees it."""
        while (index := rejected_exponent(fit, pool.rows, pool.target, pool.weights)) is not None:
            numbers = (slot.value + NUDGE * (place == index) for place, slot in enumerate(slots(fit.formula)))
            loose = fit_constants(with_numbers(fit.formula, numbers), pool.rows, pool.target, pool.weights)
            if loose is None or loose.error >= fit.error or not self.allows(loose.formula):
                break
            fit = pinned(loose, pool.rows, pool.target, pool.weights, self.scaling)
        return fit


def _search(task: Task, sizes: Array, engine: Engine | None) -> list[Formula]:
    return search(task.points, task.target, sizes, task.functions, engine(task) if engine else [], task.effort)
