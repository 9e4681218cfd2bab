"""An audit's results as tables."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from phyip.estimate import over_runs
from phyip.probing.auditing.evaluation import Result
from phyip.probing.features.sources import LEAST_ERROR
from phyip.probing.ladder.evidence import Rung
from phyip.probing.reporting.storage import EVIDENCE
from phyip.probing.scores import RANGES, average

COLUMNS = ["split", "method", "layer", *(name + end for name in RANGES for end in ("", "_low", "_high"))]
COLUMNS += ["alpha", "chosen", "kind"]


def _row(split: str, result: Result) -> list[object]:
    numbers = [number for score in result.scores.values() for number in (score.value, score.low, score.high)]
    return [split, result.method, result.layer, *numbers, result.alpha, result.chosen, result.kind]


def _stronger_kind(draws: list[Result]) -> Result:
    kinds = [[draw for draw in draws if draw.kind == kind] for kind in sorted({draw.kind for draw in draws})]
    best = max(kinds, key=lambda kind: sum(draw.scores["r2"].value for draw in kind) / len(kind))
    layer = Counter(draw.layer for draw in best).most_common(1)[0][0]
    scores = average([draw.scores for draw in best], new_run=True)
    # As in the verdict, draws vary on a log scale of error. On that of R² itself, their tail would run past 1.
    logs = [np.log(np.maximum(1 - draw.scores.samples["r2"], LEAST_ERROR**2)) for draw in best]
    scores.samples["r2"][1:] = 1 - np.exp(over_runs(logs, new_run=True)[1:])
    return Result("random_weights", layer, scores, kind=best[0].kind)


def tabulate(results: Mapping[str, list[Result]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of scores, in which the random draws share one row, and the table of those draws."""
    scores, singles = [], []
    for split, found in results.items():
        draws = [result for result in found if result.method == "random_weights"]
        merged = [_stronger_kind(draws) if r in draws else r for r in found if r not in draws[1:]]
        scores += [_row(split, result) for result in merged]
        singles += [_row(split, draw) for draw in draws]
    return pd.DataFrame(scores, columns=COLUMNS), pd.DataFrame(singles, columns=COLUMNS)


def evidence_table(ladders: Mapping[str, Mapping[str, Rung]]) -> pd.DataFrame:
    """A row for each split and question."""
    rows = [
        {
            "split": split,
            "question": question,
            **vars(rung),
            **{end: getattr(rung.figure, end) for end in EVIDENCE[4:7]},
        }
        for split, rungs in ladders.items()
        for question, rung in rungs.items()
    ]
    return pd.DataFrame(rows, columns=EVIDENCE)
