"""Execute one chapter at every point of a grid of parameters, and gather its claims in one table."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from phyip.book import build, chapters, reuse
from phyip.book.build import TABLE
from phyip.book.execution import Steps
from phyip.errors import BuildError, InputError
from phyip.files import atomic, digest
from phyip.runs import ledger

COLUMNS = ("claim", "verdict", "quantity", "value", "low", "high", "notebook", "error")
# A spreadsheet runs a cell that starts so, unless it is a plain number.
FORMULA = re.compile(r"(?![+-]?[\d.]+(e[+-]?\d+)?\Z)\s*[=+\-@]")


def _points(grid: Mapping[str, Sequence[object]], fixed: Mapping[str, object]) -> list[dict[str, object]]:
    for name, values in grid.items():
        if name in fixed:
            raise InputError(f"{name} is both set with -p and swept. Do one or the other.")
        if not values:
            raise InputError(f"The sweep of {name} has no values. List them after the name: --sweep seed 0 1 2")
        if len({json.dumps(value) for value in values}) < len(values):
            raise InputError(f"The sweep of {name} repeats a value. List each once.")
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _require_one_that_can_run(notebook: Path, points: Sequence[Mapping[str, object]]) -> None:
    """A sweep that is refused at every point would only replace the last table with a list of errors."""
    for parameters in points[1:]:
        with suppress(InputError):
            return chapters.require_known_values(notebook, parameters)
    return chapters.require_known_values(notebook, points[0])


def _rows(executed: Path) -> list[dict[str, object]]:
    """A row for each measured quantity, and one for a claim or a notebook that has none."""
    rows: list[dict[str, object]] = []
    for entry in chapters.claims_in(executed):
        claim = {"claim": entry["id"], "verdict": entry["verdict"]}
        measured = [{"quantity": name, **asdict(estimate)} for name, estimate in ledger.estimates(entry).items()]
        rows += [claim | quantity for quantity in measured or [{}]]
    return [row | {"notebook": executed.name} for row in rows or [{"verdict": "no claims"}]]


def _as_text(cell: object) -> object:
    """The cell, behind the apostrophe that marks text in a spreadsheet if it would otherwise be run there."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def sweep(
    notebook: Path,
    grid: Mapping[str, Sequence[object]],
    fixed: Mapping[str, object],
    out: Path | None = None,
    *,
    force: bool = False,
) -> tuple[pd.DataFrame, Path]:
    """Return the table of claims, indexed by the swept parameters, and the CSV file that holds it.

    The file is saved after each point. A failed point becomes a row with an `error`, and the rest go on.
    Points that are up to date in `out` are not executed again, unless `force` is set.
    """
    points = _points(grid, fixed)
    for point in points:
        chapters.check(notebook, {**fixed, **point})
    _require_one_that_can_run(notebook, [{**fixed, **point} for point in points])
    out = out or build.HOME / "runs" / f"{notebook.stem}-sweep-{digest([grid, fixed])[:8]}"
    labels, rows = [], []
    with build.held(out, [TABLE]), closing(Steps(len(points))) as steps:
        for number, point in enumerate(points, start=1):
            parameters = {**fixed, **point}
            steps.begin(f"Point {number} of {len(points)}, {', '.join(f'{n} = {v!r}' for n, v in point.items())}")
            executed = out / chapters.run_name(notebook, parameters)
            try:
                reuse.update(notebook, executed, parameters, steps, force=force)
                found = _rows(executed)
            except (BuildError, InputError) as error:
                steps.end(str(error))
                found = [{"verdict": "failed", "error": str(error)}]
            labels += [tuple(map(str, point.values()))] * len(found)
            rows += found
            table = pd.DataFrame(rows, pd.MultiIndex.from_tuples(labels, names=list(grid)), list(COLUMNS))
            with atomic(out / TABLE) as scratch:
                table.map(_as_text).rename(index=_as_text).to_csv(scratch)
    return table, out / TABLE
