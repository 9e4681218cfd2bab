"""One row of the table: an audit or an examination, its model, and how the row was made. Its file is JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import nn

from phyip.errors import InputError, require_choice
from phyip.estimate import Estimate
from phyip.examining import Examination
from phyip.files import atomic, require_format, require_ours, user_path
from phyip.probing.questions import QUESTIONS
from phyip.probing.report import Report

ROW_FORMAT = 2  # adds the examination to format 1, in which a row without one is still written
SHIPPED = Path(__file__).with_name("rows")
ANSWERS = ("yes", "no", "unclear", "not asked")
VERDICTS = ("learned", "trivial", "absent", "inconclusive")


@dataclass(frozen=True)
class Outcome:
    """What an audit found on one split.

    Attributes:
        verdict: One of `VERDICTS`.
        answers: For each question of the ladder, one of `ANSWERS`. One that is newer than the row is `not asked`.
        reasons: The sentence behind each answer.
        layers: The probe's R² on each layer, as the value and the ends of its interval.
        methods: The same for the probe at its chosen layer, and for each control.
    """

    verdict: str
    answers: dict[str, str]
    reasons: dict[str, str]
    layers: dict[str, list[float | None]]
    methods: dict[str, list[float | None]]

    def __post_init__(self) -> None:
        require_choice("verdict", self.verdict, VERDICTS)
        for question in QUESTIONS:
            require_choice("answer", self.answers.setdefault(question, "not asked"), ANSWERS)
            _require_text(self.reasons.setdefault(question, ""))
        # A damaged file must fail now, and not when its page is written.
        for ends in (self.methods["probe"], *self.methods.values(), *self.layers.values()):
            _estimate(ends)

    def r2(self, method: str = "probe") -> Estimate:
        """The R² of the probe, or of a control."""
        require_choice("method", method, self.methods)
        return _estimate(self.methods[method])

    def by_layer(self) -> dict[str, Estimate]:
        """The probe's R² on each layer, in the model's order."""
        return {layer: _estimate(ends) for layer, ends in self.layers.items()}


@dataclass(frozen=True)
class Row:
    """An audit without its predictions or its probe, an examination, or both. `Row.of` makes one.

    Attributes:
        model: The model's name.
        system: The physical system that it was shown.
        quantity: What it was probed for.
        credit: Who made the model, and under which licence.
        weights: The number of its parameters.
        layer: The layer that the audit chose.
        outcomes: What the audit found on each test split.
        notes: The report's warnings, and the controls that could not run.
        made: When, on what kind of machine and by which command. `phyip row` fills it in.
        recipe: The recipe's text. It is shown, and never run.
        examination: What `phyip.examine` found, or None. Its curves and errors by state are not saved.
    """

    model: str
    system: str
    quantity: str
    credit: str
    weights: int | None
    layer: str
    outcomes: dict[str, Outcome]
    notes: list[str]
    made: dict[str, str] = field(default_factory=dict)
    recipe: str = ""
    examination: Examination | None = None

    def __post_init__(self) -> None:
        _require_text(self.model, self.system, self.quantity, self.credit, self.layer, self.recipe, *self.notes)
        _require_text(*self.made, *self.made.values(), *self.outcomes)
        if not isinstance(self.examination, Examination | None):
            raise InputError(f"examination must come from phyip.examine, not be a {type(self.examination).__name__}.")
        if not ((self.outcomes or self.examination) and isinstance(self.weights, int | None)):
            raise InputError("A row needs at least one split, and `weights` as a whole number or as the model itself.")

    @classmethod
    def of(
        cls,
        report: Report | Examination,
        model: str,
        system: str = "",
        quantity: str = "",
        *,
        credit: str = "",
        weights: nn.Module | int | None = None,
        examination: Examination | None = None,
    ) -> Self:
        """The row of a report or an examination, under these names.

        `weights` may be the model itself, whose weights are then counted. `examination` adds one to a report's row.
        """
        if isinstance(weights, nn.Module):
            weights = sum(parameter.numel() for parameter in weights.parameters())
        if isinstance(report, Examination):
            return cls(model, system, quantity, credit, weights, "", {}, [], examination=report)
        if not isinstance(report, Report):
            raise InputError(
                f"A row is made of what phyip.audit returns for one target, not of a {type(report).__name__}. "
                "Of several reports, pick one, as in reports['energy']."
            )
        outcomes = {split: _outcome(report, split) for split in report.verdict}
        notes = report.footnotes()
        return cls(model, system, quantity, credit, weights, report.layer, outcomes, notes, examination=examination)

    def save(self, path: str | Path) -> None:
        """Write the row as JSON. It replaces no file but an earlier row."""
        content = {"row_format": 1, **asdict(self)}
        del content["examination"]
        if self.examination:
            content |= {"row_format": ROW_FORMAT, "examination": self.examination.to_json(whole=False)}
        with atomic(place_for_row(path)) as scratch:
            scratch.write_text(json.dumps(content) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved row. A saved report or examination becomes a row named after its file. No code is run."""
        path = user_path(path)
        if not path.is_file():
            raise InputError(f"{path} is not a file. Name one that `phyip row` or Report.save wrote.")
        with _refusing(path):
            content = json.loads(path.read_bytes())
            is_report = "verdict" in content
            is_examination = "examination_format" in content
            version = None if is_report or is_examination else content.pop("row_format")
        if is_examination:
            return cls.of(Examination.from_json(content, path), path.stem)
        if is_report:
            report = Report.load(path)
            with _refusing(path):
                return cls.of(report, path.stem)
        if version != 1:
            require_format(path, version, ROW_FORMAT)
            content["examination"] = Examination.from_json(content.get("examination"), path)
        with _refusing(path):
            outcomes = {split: Outcome(**fields) for split, fields in content.pop("outcomes").items()}
            return cls(**content, outcomes=outcomes)


def place_for_row(path: str | Path) -> Path:
    """The path, unless a row saved there would replace something else."""
    return require_ours(path, "a row", r'\{\s*"row_format"')


def shipped() -> list[Row]:
    """The book's own rows, by system and quantity, and then by size."""
    rows = map(Row.load, sorted(SHIPPED.glob("*.row.json")))
    return sorted(rows, key=lambda row: (row.system, row.quantity, row.weights or 0, row.model))


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    """Turn whatever a malformed file raises into an error that names it."""
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        remedy = "To run a recipe, use `phyip row`" if path.suffix == ".py" else "Name a file that phyip wrote"
        raise InputError(f"{path} is no whole row or report ({type(error).__name__}: {error}). {remedy}.") from None


def _require_text(*values: Any) -> None:
    for value in values:
        if not isinstance(value, str):
            raise InputError(f"A row's names must be text, as in 'my model', and one is a {type(value).__name__}.")


def _estimate(ends: list[float | None]) -> Estimate:
    return Estimate(*(np.nan if end is None else float(end) for end in ends))


def _outcome(report: Report, split: str) -> Outcome:
    scores = report.scores_of(split)
    return Outcome(
        verdict=report.verdict[split],
        answers=report.answers(split),
        reasons={question: reason for question, _, reason in report.ladder(split)},
        layers=_r2_by("layer", scores[scores["method"] == "probe"]),
        methods=_r2_by("method", scores[scores["chosen"]]),
    )


def _r2_by(column: str, scores: pd.DataFrame) -> dict[str, list[float | None]]:
    """Each R² and the ends of its interval, to seven decimals. JSON has no NaN or infinity, so those become None."""
    found = {}
    for name, *ends in scores[[column, "r2", "r2_low", "r2_high"]].itertuples(index=False):
        found[name] = [round(end, 7) if np.isfinite(end) else None for end in ends]
    return found
