"""Audit the planted models with the default settings."""

import pandas as pd

from phyip.calibration.planted import KINDS, plant
from phyip.probing.auditing.audit import audit
from phyip.runs.grid.workers import gather
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored


@stored
def verdicts_of_kind(settings: Settings, kind: str) -> pd.DataFrame:
    """A row for each model: its verdict, and the R² of the probe and of the first random draw."""
    count, steps = settings.pick(smoke=(2, 10), laptop=(44, 300), paper=(400, 300))
    rows = []
    for index in range(count):
        case = plant(kind, index, settings.seed, steps=steps)
        report = audit(case.model.to(settings.device), case.train, case.test, "hidden.*", seed=settings.seed)
        rows.append((kind, case.quantity, report.verdict["test"], report.estimate().value, report.draws["r2"].iloc[0]))
    return pd.DataFrame(rows, columns=["kind", "quantity", "verdict", "r2", "one_draw"])


def verdicts(settings: Settings) -> pd.DataFrame:
    """`verdicts_of_kind` for every kind."""
    return pd.concat(gather(verdicts_of_kind, [(settings, kind) for kind in KINDS]), ignore_index=True)
