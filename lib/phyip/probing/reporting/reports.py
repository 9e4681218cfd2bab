"""Several reports side by side: of named targets, checkpoints or models."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from phyip.errors import InputError
from phyip.estimate import Estimate
from phyip.probing.ladder.evidence import error_of
from phyip.probing.reporting.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
                row = {
                    "label": label,
                    "split": split,
                    "verdict": verdict,
                    "law": report.law.get(split),
                    "layer": report.layer,
                }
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
        from phyip.probing.reporting.figure import along

        return along(ax, list(self), [report._rows(split) for report in self.values()], xlabel)
