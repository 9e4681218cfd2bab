"""What an audit returns: a `Report`, several side by side as `Reports`, and a report's file.

The file is JSON. Format 2 adds the ladder, the predictions and the bootstrap replicates to format 1, and format 3
adds the summary.
"""

import base64
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from phyip.arrays import Array
from phyip.errors import InputError, require_choice
from phyip.estimate import Estimate
from phyip.files import atomic, require_format, require_ours, user_path
from phyip.probing.ridge import Probe
from phyip.probing.scores import error_of

REPORT_FORMAT = 3
TABLES = ("scores", "draws", "evidence", "loss")
EVIDENCE = ["split", "question", "answer", "measure", "value", "low", "high", "threshold", "layer", "against", "reason"]
PARTS = {"does": "What the model does", "hold": "What its layers hold"}
TEXT_COLUMNS = ("split", "method", "layer", "kind", "chosen", "question", "answer", "measure", "against", "reason")


if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The result of `phyip.audit`. It prints, shows as a table in a notebook, plots, saves and loads.

    Attributes:
        verdict: For each split, `learned`, `trivial`, `absent` or `inconclusive`.
        explanation: For each split, the ladder in a few sentences.
        layer: The layer that held-out training trajectories chose.
        scores: A row for each split and method, and for the probe each layer. Each score has
            columns `NAME`, `NAME_low` and `NAME_high`. The `random_weights` row is the mean of the
            stronger kind of draw, with the interval in which one more draw would fall.
        draws: The same columns for each random-weights model.
        lead: For each split whose verdict came from the controls, the probe's lead in R² over the closest.
        probe: The chosen layer's probe, with weight of shape (components, width). It predicts in the target's shape.
        skipped: Each control or readout that could not apply, with the reason.
        warnings: What may undermine the verdict.
        settings: The audit's options, and the numbers of trajectories.
        evidence: A row for each split and `question`, with its `answer`, the figure behind it (`measure`, `value`,
            `low`, `high`), the `threshold`, the `layer`, what came closest (`against`) and the `reason`.
        law: For each split, `"target"`, a rival's name, or None if the output follows none or the audit cannot tell.
        loss: If one was given, its value `before` an edit, and its change when the quantity is `erased` and under
            `random` edits.
        values: For each split, the arrays behind `targets` and `predicted`.
        replicates: For each split, the probe's R² followed by its bootstrap replicates.
        summary: For each split, in plain words, what the model `does` and what its layers `hold`.
    """

    verdict: dict[str, str]
    explanation: dict[str, str]
    layer: str
    scores: pd.DataFrame
    draws: pd.DataFrame
    lead: dict[str, Estimate]
    probe: Probe
    skipped: dict[str, str]
    warnings: list[str]
    settings: dict[str, Any]
    evidence: pd.DataFrame = field(default_factory=pd.DataFrame)
    law: dict[str, str | None] = field(default_factory=dict)
    loss: pd.DataFrame = field(default_factory=pd.DataFrame)
    values: dict[str, dict[str, Array]] = field(default_factory=dict)
    replicates: dict[str, Array] = field(default_factory=dict)
    summary: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def predictions(self) -> dict[str, Array]:
        """For each split, the probe's predictions in the target's shape.

        Batches are joined on axis 0 in the order in which they were read. Where a sample does not count, it is NaN.
        """
        return {split: values["probe"] for split, values in self.values.items()}

    @property
    def targets(self) -> dict[str, Array]:
        """For each split, what `predictions` should be. With `predict`, each value stands at the later of its times."""
        return {split: values["target"] for split, values in self.values.items()}

    def predicted(self, split: str | None = None, *, method: str = "probe") -> Array:
        """The predictions of the `probe`, or of the `random_weights` draw that held-out trajectories prefer."""
        split = self._split(split)
        if split not in self.values:
            raise InputError(f"This report keeps no predictions for {split!r}. Use report.probe on captured features.")
        require_choice("method", method, [name for name in self.values[split] if name != "target"])
        return self.values[split][method]

    def answers(self, split: str | None = None) -> dict[str, str]:
        """The answer to each question. `split` defaults to the first."""
        return {question: answer for question, answer, _ in self.ladder(split)}

    def estimate(self, name: str = "r2", *, method: str = "probe", split: str | None = None) -> Estimate:
        """One score of one method, at its chosen layer. `split` defaults to the first."""
        rows = self.scores_of(split).query("chosen")
        require_choice("method", method, rows["method"])
        require_choice("score", name, [c.removesuffix("_low") for c in rows.columns if c.endswith("_low")])
        return Estimate(*rows[rows["method"] == method].iloc[0][[name, f"{name}_low", f"{name}_high"]])

    def _split(self, split: str | None) -> str:
        split = next(iter(self.verdict)) if split is None else split
        require_choice("split", split, self.verdict)
        return split

    def scores_of(self, split: str | None = None) -> pd.DataFrame:
        """The rows of `scores` for one split, the first by default."""
        return self.scores[self.scores["split"] == self._split(split)]

    def ladder(self, split: str | None = None) -> list[tuple[str, str, str]]:
        """Each question with its answer and the reason. `split` defaults to the first."""
        rows = self.evidence.reindex(columns=EVIDENCE)
        rows = rows[rows["split"] == self._split(split)]
        return list(zip(rows["question"], rows["answer"], rows["reason"], strict=True))

    def _heading(self, split: str) -> str:
        heading = f"{split}: {self.verdict[split]}."
        law = self.law.get(split)
        if law is None:
            return heading
        if law == "target" and self.verdict[split] != "learned":
            return f"{heading} That is said of the probe. The model follows the target."
        return f"{heading} The law is the target." if law == "target" else f"{heading} The law is {law!r}."

    def _plain_lines(self, split: str) -> list[str]:
        return [f"{PARTS[part]}: {text}" for part, text in self.summary.get(split, {}).items()]

    def _table(self, split: str) -> pd.DataFrame:
        rows = self.scores_of(split).query("chosen")
        r2 = [f"{Estimate(*ends):z.3f}" for ends in rows[["r2", "r2_low", "r2_high"]].to_numpy()]
        others = {"R² within": ("r2_within", 3), "ρ": ("pearson", 3), "MAPE %": ("mape", 1)}
        columns = {title: [f"{v:z.{digits}f}" for v in rows[name]] for title, (name, digits) in others.items()}
        columns = {title: cells for title, cells in columns.items() if set(cells) != {"nan"}}
        return pd.DataFrame({"method": rows["method"], "layer": rows["layer"], "R² [95% interval]": r2, **columns})

    def footnotes(self) -> list[str]:
        """A sentence for each thing that was skipped, and for each warning."""
        skipped = [f"Not applied: {name}. {reason}" for name, reason in self.skipped.items()]
        return skipped + [f"Warning: {warning}" for warning in self.warnings]

    def __repr__(self) -> str:
        parts = []
        for split in self.verdict:
            ladder = self.ladder(split)
            width = max([15, *(len(question) for question, _, _ in ladder)])
            rungs = [f"  {question:<{width}} {answer:<10}{reason}" for question, answer, reason in ladder]
            opening = [self._heading(split), *self._plain_lines(split)]
            parts.append("\n".join([*opening, *rungs, self._table(split).to_string(index=False)]))
        return "\n\n".join([*parts, "\n".join(self.footnotes())]).rstrip()

    def _repr_html_(self) -> str:
        parts = []
        for split in self.verdict:
            rungs = []
            for row in self.ladder(split):
                question, answer, reason = map(escape, row)
                rungs.append(f"<li>{question.replace('_', ' ')}: <strong>{answer}</strong>. {reason}</li>")
            opening = [f"<strong>{escape(self._heading(split))}</strong>", *map(escape, self._plain_lines(split))]
            parts += [f"<p>{'<br>'.join(opening)}</p><ol>{''.join(rungs)}</ol>"]
            parts += [f'<div class="phyip-table">{self._table(split).to_html(index=False, border=0)}</div>']
        return "".join(parts + [f"<p><small>{escape(note)}</small></p>" for note in self.footnotes()])

    def plot(self, split: str | None = None, *, ax: "Axes | None" = None, label: str | None = None) -> "Figure":
        """Errors by layer and by method on a log axis, and the ladder: a row for each split, or for the one named.

        Args:
            split: The only one to draw.
            ax: Draw the errors by method of one split here, the first by default. Further reports overlay it.
            label: This report's name in the legend of `ax`.
        """
        from phyip.probing import figures  # here, since matplotlib is slow to import

        if ax is not None:
            return figures.overlay(ax, self.scores_of(split), label)
        return figures.draw(self, list(self.verdict) if split is None else [split])

    def save(self, path: str | Path) -> None:
        """Write the report as JSON. Numbers that are undefined become null."""
        content = {part.name: getattr(self, part.name) for part in fields(self)}
        for name in TABLES:
            content[name] = content[name].astype(object).where(content[name].notna(), None).to_dict("list")
        content["lead"] = {split: [lead.value, lead.low, lead.high] for split, lead in self.lead.items()}
        probe = {name: np.asarray(getattr(self.probe, name)).tolist() for name in ("weight", "bias", "alpha")}
        content["probe"] = probe | {"scalar": isinstance(self.probe, ScalarProbe)}
        text = json.dumps({"format": REPORT_FORMAT, **content}, indent=1, default=_packed)
        with atomic(require_ours(path, "a report", r'\{\s*"format": \d+,\s*"verdict"')) as scratch:
            scratch.write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a report that this or an earlier release saved."""
        try:
            content = _read(user_path(path))
            report = cls(**{part.name: content[part.name] for part in fields(cls)})
            report._repr_html_()  # reads every part, so a damaged one fails here
            return report
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not a whole phyip report ({type(error).__name__}: {error}). "
                "Give a file that Report.save wrote, or run the audit again."
            ) from None


class Reports(Mapping[Any, Report]):
    """Maps labels to reports. `audit` and `audit_each` return one, and any dict of reports makes one."""

    def __init__(self, reports: Mapping[Any, Report]) -> None:
        if not (isinstance(reports, Mapping) and reports and all(isinstance(r, Report) for r in reports.values())):
            raise InputError("Give a dict from labels to reports, with at least one.")
        self._reports = dict(reports)

    def __getitem__(self, label: Any) -> Report:
        return self._reports[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._reports)

    def __len__(self) -> int:
        return len(self._reports)

    @property
    def verdict(self) -> dict[Any, dict[str, str]]:
        """For each label, its report's verdict on each split."""
        return {label: report.verdict for label, report in self.items()}

    def table(self, against: Any = None) -> pd.DataFrame:
        """A row for each label and split: the verdict, the law, the layer, the probe's R², and the ladder's answers.

        Args:
            against: A label. Each row then gains its paired `difference` in R² from that report, and the
                `error_ratio`, which is above 1 where its error is the larger. Both come with intervals.
        """
        if against is not None and against not in self:
            raise InputError(f"No report is labelled {against!r}. Choose from: {', '.join(map(repr, self))}.")
        rows = []
        for label, report in self.items():
            for split, verdict in report.verdict.items():
                figures = {"r2": report.estimate(split=split)}
                if against is not None:
                    own, other = self._paired(label, against, split)
                    figures["difference"] = Estimate.from_samples(own - other)
                    figures["error_ratio"] = Estimate.from_samples(error_of(own) / error_of(other))
                row: dict[str, Any] = {"label": label, "split": split, "verdict": verdict}
                row |= {"law": report.law.get(split), "layer": report.layer}
                for name, figure in figures.items():
                    row |= {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
                rows.append(row | report.answers(split))
        return pd.DataFrame(rows)

    def _paired(self, label: Any, against: Any, split: str) -> list[np.ndarray]:
        pair = [self[label], self[against]]
        marks = {(r.settings.get("test_digests", {}).get(split), r.settings.get("seed")) for r in pair}
        if len(marks) > 1 or not all(split in report.replicates for report in pair):
            raise InputError(
                f"{label!r} and {against!r} cannot be paired on {split!r}. "
                "Audit both on the same test trajectories with the same seed, or leave `against` out."
            )
        return [report.replicates[split] for report in pair]

    def _shown(self) -> pd.DataFrame:
        table = self.table()
        r2 = [f"{Estimate(*ends):z.3f}" for ends in table[["r2", "r2_low", "r2_high"]].to_numpy()]
        shown = table.assign(r2=r2).drop(columns=["r2_low", "r2_high"]).rename(columns={"r2": "R² [95% interval]"})
        return shown.loc[:, ~(shown.isna() | (shown == "not asked")).all()].fillna("")

    def __repr__(self) -> str:
        return self._shown().to_string(index=False)

    def _repr_html_(self) -> str:
        return f'<div class="phyip-table">{self._shown().to_html(index=False, border=0)}</div>'

    def plot(self, split: str | None = None, *, ax: "Axes | None" = None, xlabel: str = "") -> "Figure":
        """Each method's error on one split, the first by default, along the labels and on a log axis."""
        from phyip.probing import figures

        return figures.along(ax, list(self), [report.scores_of(split) for report in self.values()], xlabel)


def _read(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    if content["format"] == 1:
        content = _from_format_1(content)
    if content["format"] == 2:
        content |= {"format": 3, "summary": {}}
    require_format(path, content["format"], REPORT_FORMAT)
    for name in TABLES:
        table = pd.DataFrame(content[name])
        content[name] = table.astype({column: float for column in table if column not in (*TEXT_COLUMNS, "loss")})
    content["lead"] = {split: Estimate(*numbers) for split, numbers in content["lead"].items()}
    probe = content["probe"]
    kind = ScalarProbe if probe["scalar"] else Probe
    content["probe"] = kind(np.array(probe["weight"]), np.array(probe["bias"]), probe["alpha"])
    content["values"] = {split: _unpacked(values) for split, values in content["values"].items()}
    content["replicates"] = _unpacked(content["replicates"])
    return content


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 as format 2. Its verdict answered the first two questions, by the margin in R² alone."""
    answers = {"learned": ("yes", "yes"), "trivial": ("yes", "no"), "absent": ("no", "unclear")}
    rows = []
    for split, verdict in content["verdict"].items():
        decodable, beyond = answers.get(verdict, ("unclear", "unclear"))
        lead = dict(zip(("value", "low", "high"), content["lead"].get(split, ()), strict=False))
        rungs: dict[str, dict[str, Any]] = {
            "decodable": {"answer": decodable, "reason": content["explanation"][split]},
            "beyond_controls": {"answer": beyond, "measure": "lead in R²", **lead},
            **{question: {"answer": "not asked"} for question in ("specific", "used", "obeyed")},
        }
        rows += [{"split": split, "question": question, **rung} for question, rung in rungs.items()]
    evidence = {name: [row.get(name, "" if name in TEXT_COLUMNS else None) for row in rows] for name in EVIDENCE}
    added = {"evidence": evidence, "law": dict.fromkeys(content["verdict"]), "loss": {}, "values": {}, "replicates": {}}
    return content | added | {"format": 2, "probe": content["probe"] | {"scalar": False}}


class ScalarProbe(Probe):
    """The probe of a target that came without an axis of components. Its predictions have none either."""

    def predict(self, features: Any) -> Array:
        """Read the target, of shape (...), from features of shape (..., width)."""
        return super().predict(features)[..., 0]


def _packed(values: Array) -> dict[str, Any]:
    """An array for JSON: its shape, and its little-endian doubles in Base64."""
    return {"shape": values.shape, "doubles": base64.b64encode(values.astype("<f8").tobytes()).decode()}


def _unpacked(named: dict[str, Any]) -> dict[str, Array]:
    """By name, the arrays that `_packed` was given."""
    flat = {name: np.frombuffer(base64.b64decode(x["doubles"], validate=True), "<f8") for name, x in named.items()}
    return {name: values.reshape(named[name]["shape"]).copy() for name, values in flat.items()}
