"""What an audit returns."""

import json
from dataclasses import dataclass, fields
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from phyip.errors import InputError, require_choice
from phyip.estimate import Estimate
from phyip.probing.probes.ridge import Probe
from phyip.runs.store.files import atomic, require_format

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT_FORMAT = 1
TEXT_COLUMNS = ("split", "method", "layer", "kind", "chosen")


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The result of `phyip.audit`. It prints, shows as a table in a notebook, plots, saves and loads.

    Attributes:
        verdict: For each split, `learned`, `trivial`, `absent` or `inconclusive`.
        explanation: For each split, the reason in a sentence.
        layer: The layer that held-out training trajectories chose.
        scores: A row for each split and method, and for the probe each layer. Each score has
            columns `NAME`, `NAME_low` and `NAME_high`. The `random_weights` row is the mean of the
            stronger kind of draw, with the interval in which one more draw would fall.
        draws: The same columns for each random-weights model.
        lead: For each split whose verdict came from the controls, the probe's lead in R² over the closest.
        probe: The chosen layer's probe, with weight of shape (components, width).
        skipped: Each control or readout that could not apply, with the reason.
        warnings: What may undermine the verdict.
        settings: The audit's options, and the numbers of trajectories.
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

    def estimate(self, name: str = "r2", *, method: str = "probe", split: str | None = None) -> Estimate:
        """One score of one method, at its chosen layer. `split` defaults to the first."""
        rows = self._rows(split).query("chosen")
        require_choice("method", method, rows["method"])
        require_choice("score", name, [c.removesuffix("_low") for c in rows.columns if c.endswith("_low")])
        return Estimate(*rows[rows["method"] == method].iloc[0][[name, f"{name}_low", f"{name}_high"]])

    def _rows(self, split: str | None) -> pd.DataFrame:
        split = next(iter(self.verdict)) if split is None else split
        require_choice("split", split, self.verdict)
        return self.scores[self.scores["split"] == split]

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
        parts = [
            f"{split}: {verdict}. {self.explanation[split]}\n{self._table(split).to_string(index=False)}"
            for split, verdict in self.verdict.items()
        ]
        return "\n\n".join([*parts, "\n".join(self._footnotes())]).rstrip()

    def _repr_html_(self) -> str:
        parts = [
            f"<p><strong>{escape(split)}: {escape(verdict)}.</strong> {escape(self.explanation[split])}</p>"
            f'<div class="phyip-table">{self._table(split).to_html(index=False, border=0)}</div>'
            for split, verdict in self.verdict.items()
        ]
        return "".join(parts + [f"<p><small>{escape(note)}</small></p>" for note in self._footnotes()])

    def plot(self, split: str | None = None) -> "Figure":
        """A figure of R² by layer and by method, with intervals: a row for each split, or for the one named."""
        from phyip.probing.reporting.figure import draw

        names = list(self.verdict) if split is None else [split]
        return draw([(name, self._rows(name), self.verdict[name]) for name in names], self.draws)

    def save(self, path: str | Path) -> None:
        """Write the report as JSON. Numbers that are undefined become null."""
        content = {field.name: getattr(self, field.name) for field in fields(self)}
        for name in ("scores", "draws"):
            content[name] = content[name].astype(object).where(content[name].notna(), None).to_dict("list")
        content["lead"] = {split: [lead.value, lead.low, lead.high] for split, lead in self.lead.items()}
        content["probe"] = {name: np.asarray(value).tolist() for name, value in vars(self.probe).items()}
        with atomic(Path(path)) as scratch:
            scratch.write_text(json.dumps({"format": REPORT_FORMAT, **content}, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved report."""
        try:
            content = json.loads(Path(path).read_bytes())
            require_format(Path(path), content["format"], REPORT_FORMAT)
            for name in ("scores", "draws"):
                table = pd.DataFrame(content[name])
                content[name] = table.astype({column: float for column in table if column not in TEXT_COLUMNS})
            content["lead"] = {split: Estimate(*numbers) for split, numbers in content["lead"].items()}
            probe = content["probe"]
            content["probe"] = Probe(np.array(probe["weight"]), np.array(probe["bias"]), probe["alpha"])
            report = cls(**{field.name: content[field.name] for field in fields(cls)})
            report._repr_html_()  # reads every part, so a damaged one fails here
            return report
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not a whole phyip report ({type(error).__name__}: {error}). "
                "Give a file that Report.save wrote, or run the audit again."
            ) from None
