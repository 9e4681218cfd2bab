"""What a forecaster says of a series, the force that this states, a series as text, and a report as rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.estimate import Estimate
from phyip.foundation.system import AHEAD, Series
from phyip.probing import Report, call, frozen, resampling

# A forecast's errors swamp a second difference over single steps. This is the widest with which the true motion
# states its own force within the audit's tolerance.
STRIDE = 6


def forecast(model: nn.Module, past: Tensor) -> Tensor:
    """Chronos's median forecast of the next `AHEAD` steps."""
    with frozen(model):
        return median(call(model, past)).cpu()


def median(output: Any) -> Tensor:
    """The middle one of a Chronos output's quantiles."""
    quantiles: Tensor = output.quantile_preds
    return quantiles[:, quantiles.shape[1] // 2, :AHEAD]


def forecast_error(predicted: Tensor, series: Series) -> Estimate:
    """The root mean square error of each forecast over the spread of its own past, averaged over the series."""
    errors = ((predicted - series.future).square().mean(1).sqrt() / series.past.std(1)).double().numpy()
    counts = resampling(len(errors), 0)
    return Estimate.from_samples(np.asarray(counts @ errors / counts.sum(1)))


def stated_force(past: Tensor, following: Tensor | Any) -> Tensor:
    """The force on a pendulum at its last step, in units of mg, from the second difference of its angle.

    `following` is the angles that come next, or Chronos's output. The unit, g / l, is fitted to the past alone.
    """
    following = following if isinstance(following, Tensor) else median(following)
    angle, now = torch.cat([past, following[:, :STRIDE]], 1).double(), slice(STRIDE, -STRIDE)
    second, pull = angle[:, 2 * STRIDE :] - 2 * angle[:, now] + angle[:, : -2 * STRIDE], -angle[:, now].sin()
    known = slice(-STRIDE)
    return second[:, -1] * pull[:, known].square().sum(1) / (second * pull)[:, known].sum(1)


def rows_of(report: Report) -> Iterator[dict[str, Any]]:
    """For each split, a row with the verdict, the answers and their figures, and then one for each `layer`."""
    for split, verdict in report.verdict.items():
        scores, rungs = (table[table["split"] == split] for table in (report.scores, report.evidence))
        figures = {rung.question: Estimate(rung.value, rung.low, rung.high) for rung in rungs.itertuples()}  # type: ignore[arg-type]
        r2 = {
            method: report.estimate(method=method, split=split) for method in ("probe", "raw_input", "random_weights")
        }
        named = {"gain": figures["beyond_controls"], "effect": figures["used"], "stated error": figures["obeyed"]}
        yield {"split": split, "verdict": verdict, "chosen": report.layer, **report.answers(split), **r2, **named}
        for layer, *ends in scores.loc[scores["method"] == "probe", ["layer", "r2", "r2_low", "r2_high"]].to_numpy():
            yield {"split": split, "layer": layer, "r2": Estimate(*ends)}


def as_text(past: Tensor, every: int = 8) -> list[str]:
    """Each series as whole numbers from 10 to 90, such as `90,71,33`. As for Chronos, its size is scaled away."""
    kept = past[:, every - 1 :: every]
    numbers = (50 + 40 * kept / kept.abs().amax(1, keepdim=True)).round().int().tolist()
    return [",".join(map(str, row)) for row in numbers]
