"""The table that an experiment gives, from which figures, prose and claims select by name."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from phyip.errors import InputError, listed, require_choice
from phyip.estimate import Estimate

Row = dict[str, Any]


def is_label(value: object) -> bool:
    """Whether a value can name a row."""
    return value is None or isinstance(value, str | int | float | np.number | np.bool_)


def _show(labels: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in labels.items()) or "the whole table"


@dataclass(frozen=True, eq=False)
class Results:
    """Labelled rows. A cell holds a label, a number, an `Estimate` or an array, and a row may lack a column.

    Each method takes labels as keywords, as in `results.mean("mape", method="probe")`, and refuses a selection that
    would mix unlike rows.

    Attributes:
        rows: Each is a dict.
        runs: The labels that tell independent repeats apart. Means and differences are taken over them.
    """

    rows: Sequence[Row]
    runs: tuple[str, ...] = ("seed", "backbone", "draw")

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: "Results") -> Self:
        return replace(self, rows=[*self.rows, *other.rows])

    def __repr__(self) -> str:
        return repr(self._printable())

    def _repr_html_(self) -> str:
        return self._printable().to_html(max_rows=20)

    def _printable(self) -> pd.DataFrame:
        def text(cell: Any) -> str:
            return f"array {cell.shape}" if isinstance(cell, np.ndarray) else format(cell)

        return self.table.map(text)

    @property
    def table(self) -> pd.DataFrame:
        """The rows as a pandas table."""
        return pd.DataFrame(list(self.rows))

    def _having(self, column: str) -> list[Row]:
        if not (rows := [row for row in self.rows if column in row]):
            require_choice("column", column, dict.fromkeys(name for row in self.rows for name in row))
        return rows

    def levels(self, label: str, /) -> list[Any]:
        """The values that a label takes, in order."""
        return list(dict.fromkeys(row[label] for row in self._having(label)))

    def where(self, **labels: Any) -> Self:
        """The rows with these labels. A list stands for any of its values."""
        found = self
        for name, wanted in labels.items():
            values, levels = [None] if wanted is None else listed(wanted), found.levels(name)
            if unknown := [value for value in values if value not in levels]:
                raise InputError(f"No row has {name}={unknown[0]!r} in {_show(labels)}. Choose from: {levels}.")
            found = replace(found, rows=[row for row in found._having(name) if row[name] in values])
        return found

    def over(self, *runs: str) -> Self:
        """The same rows, with other labels as the independent repeats."""
        return replace(self, runs=runs)

    def assign(self, **columns: Any) -> Self:
        """With more columns. Each is one value for all rows, or a function of a row."""
        return replace(self, rows=[row | {n: c(row) if callable(c) else c for n, c in columns.items()} for row in self])

    def groups(self, *by: str) -> dict[Any, Self]:
        """The rows for each value of a label, or for each tuple of values of several."""
        for name in by:
            self._having(name)
        found: dict[Any, list[Row]] = {}
        for row in self.rows:
            if all(name in row for name in by):
                found.setdefault(row[by[0]] if len(by) == 1 else tuple(row[name] for name in by), []).append(row)
        return {key: replace(self, rows=rows) for key, rows in found.items()}

    def values(self, column: str, /, **labels: Any) -> list[Any]:
        """The column's cell in every selected row that has one."""
        return [row[column] for row in self.where(**labels)._having(column)]

    def one(self, column: str, /, **labels: Any) -> Any:
        """The one cell that the labels select."""
        return self.over().by_run(column, **labels)[()]

    def by_run(self, column: str, /, **labels: Any) -> dict[tuple[Any, ...], Any]:
        """The cell of each run. The labels must leave one row to a run."""
        found: dict[tuple[Any, ...], Row] = {}
        for row in self.where(**labels)._having(column):
            run = tuple(row.get(name) for name in self.runs)
            if run in found:
                other = found[run]
                differing = [n for n, x in row.items() if n != column and is_label(x) and x != other.get(n)]
                raise InputError(
                    f"Several rows give `{column}` for one run in {_show(labels)}. "
                    f"Select by a label in which they differ: {', '.join(differing) or 'they have none'}."
                )
            found[run] = row
        return {run: row[column] for run, row in found.items()}

    def mean(self, column: str, /, **labels: Any) -> Estimate:
        """The mean over runs, with the interval of `Estimate.across`."""
        return Estimate.across(list(self.by_run(column, **labels).values()))

    def pairs(self, column: str, /, **labels: Any) -> list[tuple[Any, Any]]:
        """Run by run, the cells of two cases, which a label names as a tuple: `method=("full", "probe")`."""
        tuples = [value for value in labels.values() if isinstance(value, tuple)]
        if not tuples or any(len(value) != 2 for value in tuples):
            raise InputError(f"Name the two cases in a tuple, as in method=('full', 'probe'). Got {_show(labels)}.")
        first, second = (
            self.by_run(column, **{name: x[side] if isinstance(x, tuple) else x for name, x in labels.items()})
            for side in (0, 1)
        )
        if first.keys() != second.keys():
            raise InputError(f"The cases in {_show(labels)} have different runs. Select those that both have.")
        return [(cell, second[run]) for run, cell in first.items()]

    def difference(self, column: str, /, **labels: Any) -> Estimate:
        """The mean of the first of `pairs` less the second."""
        return Estimate.difference(self.pairs(column, **labels))

    def ratio(self, column: str, /, **labels: Any) -> Estimate:
        """The geometric mean of the first of `pairs` over the second."""
        return Estimate.ratio(self.pairs(column, **labels))

    def each_run(self, measure: Callable[[Self], Estimate | float]) -> Estimate:
        """The mean over runs of any measure of one run's rows."""
        present = [name for name in self.runs if any(name in row for row in self.rows)]
        return Estimate.across([measure(rows) for rows in self.groups(*present).values()])

    def summary(self, columns: str | Iterable[str], /, by: str | Iterable[str]) -> pd.DataFrame:
        """A table of each column's `mean`, with a row for each combination of the labels `by`."""
        names, wanted = listed(by), listed(columns)
        groups = replace(self, rows=self._having(wanted[0])).groups(*names).values()
        return pd.DataFrame(
            {name: rows.rows[0][name] for name in names} | {column: rows.mean(column) for column in wanted}
            for rows in groups
        )
