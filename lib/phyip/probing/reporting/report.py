"""What an audit returns."""

from dataclasses import dataclass, field, fields
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from phyip.arrays import Array
from phyip.errors import InputError, require_choice
from phyip.estimate import Estimate
from phyip.probing.probes.ridge import Probe
from phyip.probing.reporting import storage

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
        law: For each split, `"target"`, a rival's name, or None if the model holds none or the audit cannot tell.
        loss: If one was given, its value `before` an edit, and its change when the quantity is `erased` and under
            `random` edits.
        values: For each split, the arrays behind `targets` and `predicted`.
        replicates: For each split, the probe's R² followed by its bootstrap replicates.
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
        if (split := self._split(split)) not in self.values:
            raise InputError(f"This report keeps no predictions for {split!r}. Use report.probe on captured features.")
        require_choice("method", method, [name for name in self.values[split] if name != "target"])
        return self.values[split][method]

    def answers(self, split: str | None = None) -> dict[str, str]:
        """The answer to each question. `split` defaults to the first."""
        rows = self._rungs(self._split(split))
        return dict(zip(rows["question"], rows["answer"], strict=True))

    def estimate(self, name: str = "r2", *, method: str = "probe", split: str | None = None) -> Estimate:
        """One score of one method, at its chosen layer. `split` defaults to the first."""
        rows = self._rows(split).query("chosen")
        require_choice("method", method, rows["method"])
        require_choice("score", name, [c.removesuffix("_low") for c in rows.columns if c.endswith("_low")])
        return Estimate(*rows[rows["method"] == method].iloc[0][[name, f"{name}_low", f"{name}_high"]])

    def _split(self, split: str | None) -> str:
        split = next(iter(self.verdict)) if split is None else split
        require_choice("split", split, self.verdict)
        return split

    def _rows(self, split: str | None) -> pd.DataFrame:
        return self.scores[self.scores["split"] == self._split(split)]

    def _rungs(self, split: str) -> pd.DataFrame:
        rows = self.evidence.reindex(columns=storage.EVIDENCE)
        return rows[rows["split"] == split]

    def _ladder(self, split: str) -> list[tuple[str, str, str]]:
        return list(self._rungs(split)[["question", "answer", "reason"]].itertuples(index=False, name=None))

    def _heading(self, split: str) -> str:
        law = self.law.get(split)
        named = "" if law is None else " The law is the target." if law == "target" else f" The law is {law!r}."
        return f"{split}: {self.verdict[split]}.{named}"

    def _table(self, split: str) -> pd.DataFrame:
        rows = self._rows(split).query("chosen")
        r2 = [f"{Estimate(*ends):z.3f}" for ends in rows[["r2", "r2_low", "r2_high"]].to_numpy()]
        others = {"R² within": ("r2_within", 3), "ρ": ("pearson", 3), "MAPE %": ("mape", 1)}
        columns = {title: [f"{v:z.{digits}f}" for v in rows[name]] for title, (name, digits) in others.items()}
        columns = {title: cells for title, cells in columns.items() if set(cells) != {"nan"}}
        return pd.DataFrame({"method": rows["method"], "layer": rows["layer"], "R² [95% interval]": r2, **columns})

    def _footnotes(self) -> list[str]:
        skipped = [f"Not applied: {name}. {reason}" for name, reason in self.skipped.items()]
        return skipped + [f"Warning: {warning}" for warning in self.warnings]

    def __repr__(self) -> str:
        parts = []
        for split in self.verdict:
            rungs = [f"  {question:<16}{answer:<10}{reason}" for question, answer, reason in self._ladder(split)]
            parts.append("\n".join([self._heading(split), *rungs, self._table(split).to_string(index=False)]))
        return "\n\n".join([*parts, "\n".join(self._footnotes())]).rstrip()

    def _repr_html_(self) -> str:
        parts = []
        for split in self.verdict:
            rungs = (
                f"<li>{q.replace('_', ' ')}: <strong>{a}</strong>. {r}</li>"
                for q, a, r in (map(escape, row) for row in self._ladder(split))
            )
            parts += [f"<p><strong>{escape(self._heading(split))}</strong></p><ol>{''.join(rungs)}</ol>"]
            parts += [f'<div class="phyip-table">{self._table(split).to_html(index=False, border=0)}</div>']
        return "".join(parts + [f"<p><small>{escape(note)}</small></p>" for note in self._footnotes()])

    def plot(self, split: str | None = None, *, ax: "Axes | None" = None, label: str | None = None) -> "Figure":
        """Errors by layer and by method on a log axis, and the ladder: a row for each split, or for the one named.

        Args:
            split: The only one to draw.
            ax: Draw the errors by method of one split here, the first by default. Further reports overlay it.
            label: This report's name in the legend of `ax`.
        """
        from phyip.probing.reporting import figure

        if ax is not None:
            return figure.overlay(ax, self._rows(split), label)
        names = list(self.verdict) if split is None else [split]
        return figure.draw(
            [(n, self._rows(n), self.verdict[n]) for n in names], self.draws, [self.answers(n) for n in names]
        )

    def save(self, path: str | Path) -> None:
        """Write the report as JSON. Numbers that are undefined become null."""
        storage.write(Path(path), {part.name: getattr(self, part.name) for part in fields(self)})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a report that this or an earlier release saved."""
        try:
            content = storage.read(Path(path))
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
