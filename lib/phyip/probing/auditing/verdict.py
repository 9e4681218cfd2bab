"""From scores to the ladder's first two rungs, by paired comparison with every control."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate, over_runs
from phyip.probing.auditing.evaluation import Result
from phyip.probing.ladder.evidence import Rung, above, error_of, times
from phyip.probing.scores import estimate

CONTROLS = ("constant", "raw_input", "random_weights", "shuffled", "persistence")
DECODABLE = 0.1  # the least R² that counts as reading anything
MARGIN, GAIN = 0.05, 3.0  # at this margin in R², this ratio of errors counts as well
CLEAR = 10.0  # a gain over the draws so far that no further one is likely to undo

_NAMES = {
    "constant": "a constant",
    "raw_input": "the raw input",
    "random_weights": "the best random draw",
    "shuffled": "shuffled trajectories",
    "persistence": "persistence",
}


@dataclass(frozen=True)
class Judgement:
    """The verdict of the first two rungs.

    Attributes:
        control: The one that came closest.
        lead: Over it, in R².
        wants_draws: More random draws could settle the verdict.
    """

    verdict: str
    decodable: Rung
    beyond_controls: Rung
    control: str = ""
    lead: Estimate | None = None
    wants_draws: bool = False

    @property
    def explanation(self) -> str:
        """The reason for the verdict."""
        return self.decodable.reason + f" {self.beyond_controls.reason}" * (self.decodable.answer != "no")


def needed_gain(control_error: Array, margin: float) -> Array:
    """The ratio of errors that counts as a lead: the one that gains `margin` in R², up to `GAIN`.

    A stricter margin raises that cap in step, so that one number sets the audit's strictness.
    """
    return control_error / np.maximum(control_error - margin, control_error / GAIN ** (margin / MARGIN))


def _error(result: Result) -> Array:
    return error_of((result.conditional or result).scores.samples["r2"])


def _beats_one_more_draw(error: Array, draws: list[Result]) -> bool:
    """The log errors of a kind of draw are taken as normal, unless the probe is far ahead of them all."""
    for kind in {draw.kind for draw in draws}:
        logs = [np.log(_error(draw)) for draw in draws if draw.kind == kind]
        clear = estimate(np.min(logs, 0) - np.log(error)).low > np.log(CLEAR)
        if not (clear or (len(logs) > 1 and estimate(over_runs(logs, new_run=True) - np.log(error)).low > 0)):
            return False
    return True


def judge(results: list[Result], margin: float, *, missing: Collection[str] = ()) -> Judgement:
    """Decide between `learned`, `trivial`, `absent` and `inconclusive`.

    `missing` names the controls that were asked for and could not run.
    """
    probe = next(result for result in results if result.method == "probe" and result.chosen)
    r2, controls = probe.scores["r2"], [result for result in results if result.method in CONTROLS]
    reads = above(r2, DECODABLE)
    remark = {"yes": "", "no": f", below {DECODABLE}", "unclear": f", on both sides of {DECODABLE}"}[reads]
    decodable = Rung(reads, f"Layer {probe.layer!r} gives R² {r2:.3f}{remark}.", "R²", r2, DECODABLE, probe.layer)
    if not controls:
        beyond = Rung("not asked", "No control was run, so that may be trivial.")
        return Judgement("absent" if reads == "no" else "inconclusive", decodable, beyond)

    error = _error(probe)
    # Each control's gain, as a multiple of the gain that would count.
    excess = {c: estimate(_error(c) / error / needed_gain(_error(c), margin)) for c in controls}
    matching = [control for control in controls if excess[control].high <= 1]
    closest = min(matching or controls, key=lambda c: excess[c].value if matching else excess[c].low)
    gain, needed = estimate(_error(closest) / error), float(needed_gain(_error(closest), margin)[0])
    lucky = not _beats_one_more_draw(error, [control for control in controls if control.kind])
    if matching:
        answer, remark = "no", f"short of the {needed:.2g} needed"
    elif not excess[closest].low > 1:
        answer, remark = "unclear", f"which does not settle the {needed:.2g} needed: add test trajectories"
    elif lucky:
        answer, remark = "unclear", "but random draws vary so much that a lucky one could match it: raise draws"
    elif lacking := [name for name in ("raw_input", "random_weights") if name in missing]:
        answer, remark = "unclear", f"but {' and '.join(lacking)} could not run"
    else:
        answer, remark = "yes", f"clear of the {needed:.2g} needed"
    start = "With the raw input beside each layer, the" if probe.conditional else "The"
    reason = f"{start} closest control, {_NAMES[closest.method]}, has {times(gain)} times the probe's error, {remark}."
    beyond = Rung(answer, reason, "gain", gain, needed, (probe.conditional or probe).layer, closest.method)
    # Once a control is known to do as well, only the name of the failure is left to choose.
    if reads == "no" or (matching and r2.value < DECODABLE):
        verdict = "absent"
    else:
        verdict = "trivial" if matching else "learned" if reads == answer == "yes" else "inconclusive"
    lead = None if verdict == "absent" else estimate(_error(closest) - error)
    return Judgement(verdict, decodable, beyond, closest.method, lead, verdict == "inconclusive" and lucky)
