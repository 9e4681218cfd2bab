"""From scores to a verdict, by paired comparison with every control."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.probing.auditing.evaluation import Result
from phyip.probing.scores import estimate, over_runs

CONTROLS = ("constant", "raw_input", "random_weights", "shuffled", "persistence")
DECODABLE = 0.1  # the least R² that counts as reading anything

_NAMES = {
    "constant": "a constant",
    "raw_input": "the raw input",
    "random_weights": "the best random draw",
    "shuffled": "shuffled trajectories",
    "persistence": "persistence",
}


@dataclass(frozen=True)
class Judgement:
    """A verdict, its reason, and the probe's lead in R² over the control that came closest."""

    verdict: str
    explanation: str
    control: str = ""
    lead: Estimate | None = None


def _leads(probe: Array, controls: list[Result]) -> tuple[list[tuple[str, Estimate]], list[Estimate]]:
    """The probe's lead in R² over each control that ran, and in log error over one more draw of each random kind."""
    # An R² below 0 says only that nothing is read, and how far below would swamp the spread between draws.
    floored = [(control, np.maximum(control.scores.samples["r2"], 0)) for control in controls]
    seen = [(control.method, estimate(probe - r2)) for control, r2 in floored]
    kinds = {c.kind: [r2 for other, r2 in floored if other.kind == c.kind] for c in controls if c.kind}
    further = [over_runs([_log_error(r2) for r2 in draws], new_run=True) for draws in kinds.values()]
    return seen, [estimate(error - _log_error(probe)) for error in further]


def _log_error(r2: Array) -> Array:
    """Draws are taken as normal on this scale. On that of R² itself, their tail would run past 1."""
    return np.log(np.maximum(1 - r2, 1e-12))


def judge(results: list[Result], margin: float, *, missing: Collection[str] = ()) -> Judgement:
    """Decide between `learned`, `trivial`, `absent` and `inconclusive`.

    `missing` names the controls that were asked for and could not run.
    """
    probe = next(result for result in results if result.method == "probe" and result.chosen)
    r2 = probe.scores["r2"]
    reads = f"Layer {probe.layer!r} gives R² {r2:.3f}"
    seen, further = _leads(probe.scores.samples["r2"], [result for result in results if result.method in CONTROLS])
    matching = [(control, lead) for control, lead in seen if lead.high < margin]
    # Once a control is known to do as well, only the name of the failure is left to choose.
    if matching and r2.value < DECODABLE <= r2.high:
        return Judgement("absent", f"{reads}, probably below {DECODABLE}, and no better than {_NAMES[matching[0][0]]}.")
    if r2.high < DECODABLE:
        return Judgement("absent", f"{reads}, below {DECODABLE}: this probe finds no useful trace of the quantity.")
    if matching:
        control, lead = min(matching, key=lambda pair: pair[1].value)
        reason = f"but its lead over {_NAMES[control]} is {lead:+.3f}, under the margin of {margin:g}"
        return Judgement("trivial", f"{reads}, {reason}.", control, lead)
    if not r2.low > DECODABLE:
        return Judgement("inconclusive", f"{reads}, on both sides of {DECODABLE}: more test trajectories are needed.")
    if not seen:
        return Judgement("inconclusive", f"{reads}, but no control was run, so that may be trivial.")

    control, lead = min(seen, key=lambda pair: pair[1].low)
    closest = f"{reads} and leads the closest control, {_NAMES[control]}, by {lead:+.3f}"
    if not lead.low > margin:
        doubt = f"which does not settle the margin of {margin:g}: add test trajectories"
    elif not all(luck.low > 0 for luck in further):
        doubt = "but random draws vary so much that a lucky one could match it: raise draws"
    elif needed := [name for name in ("raw_input", "random_weights") if name in missing]:
        doubt = f"but {' and '.join(needed)} could not run"
    else:
        return Judgement("learned", f"{closest}, clear of the margin of {margin:g}.", control, lead)
    return Judgement("inconclusive", f"{closest}, {doubt}.", control, lead)
