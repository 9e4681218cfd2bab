"""The first two questions: can a probe read the target at all, and does it beat every control?"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from phyip.arrays import Array
from phyip.estimate import Estimate, over_runs
from phyip.probing.loopholes import LINEAR, beyond_sight, near_copies, unread_component
from phyip.probing.passes import Result
from phyip.probing.planning import CONTROLS
from phyip.probing.questions.case import Case, Rung, above, times
from phyip.probing.scores import error_of

_NAMES = {
    "constant": "a constant",
    "raw_input": "the raw input",
    "random_weights": "the best random draw",
    "shuffled": "shuffled trajectories",
    "persistence": "persistence",
}
_REMEDIES = {
    "raw_input": "keep it among the controls, and give features as phyip.Batch(inputs, target, raw=...) if need be",
    "random_weights": "pass a model that has weights, or random_model",
}


@dataclass(frozen=True)
class Decodable:
    """Does the chosen layer's probe read the target?

    Attributes:
        least_r2: The least R² that counts as reading anything.
    """

    name: ClassVar[str] = "decodable"
    least_r2: float = 0.1

    def ask(self, case: Case) -> Rung:
        """Compare the probe's R² with `least_r2`."""
        layer = case.probe.layer
        r2 = case.probe.scores["r2"]
        answer = above(r2, self.least_r2)
        remarks = {"yes": "", "no": f", below {self.least_r2}", "unclear": f", on both sides of {self.least_r2}"}
        reason = f"Layer {layer!r} gives R² {r2:.3f}{remarks[answer]}."
        if answer == "no" and (pearson := case.probe.scores["pearson"]).low > self.least_r2**0.5:
            reason += f" The reading follows the target (ρ {pearson.value:.2f}), with the wrong zero or scale."
        return Rung(answer, reason, "R²", r2, self.least_r2, layer)


@dataclass(frozen=True)
class BeyondControls:
    """Does the probe beat every control? Its gain over one is the control's error divided by its own.

    Attributes:
        margin: A lead in R² that counts.
        gain: A gain that counts too, at a margin of `gain_margin`.
        gain_margin: Each further such step in the margin multiplies that gain by `gain` again.
        clear_gain: A gain over the random draws so far that no further one is likely to undo.
    """

    name: ClassVar[str] = "beyond_controls"
    margin: float = 0.05
    gain: float = 3.0
    gain_margin: float = 0.05
    clear_gain: float = 10.0

    def ask(self, case: Case) -> Rung:
        """Compare the probe with each control on the same bootstrap replicates, and report the closest."""
        excess = self._excess(case)
        controls = list(excess)
        if not controls:
            return Rung("not asked", "No control was run, so that may be trivial.")
        error = _error(case.probe)
        matching = [control for control in controls if excess[control].high <= 1]
        if matching:
            closest = min(matching, key=lambda control: excess[control].value)
        else:
            closest = min(controls, key=lambda control: excess[control].low)
        gain = Estimate.from_samples(_error(closest) / error)
        needed = float(self._needed(_error(closest))[0])
        lucky = not self._beats_one_more_draw(error, [control for control in controls if control.kind])
        # The raw input is needed even if it was not asked for: without it, no control sees what the model sees.
        ran = {control.method for control in controls}
        lacking = [name for name in _REMEDIES if name in case.missing or (name == "raw_input" and name not in ran)]

        if matching:
            answer, remark = "no", f"short of the {needed:.2g} needed"
        elif not excess[closest].low > 1:
            answer, remark = "unclear", f"which does not settle the {needed:.2g} needed: add test trajectories"
        elif lucky:
            answer, remark = "unclear", "but random draws vary so much that a lucky one could match it: raise draws"
        elif lacking:
            answer, remark = "unclear", f"but {' and '.join(lacking)} did not run: {_REMEDIES[lacking[0]]}"
        elif loophole := _loophole(case, closest):
            answer, remark = "no" if loophole == LINEAR else "unclear", loophole
        else:
            answer, remark = "yes", f"clear of the {needed:.2g} needed"
        start = "With the raw input beside each layer, the" if case.probe.conditional else "The"
        reason = (
            f"{start} closest control, {_NAMES[closest.method]}, has {times(gain)} times the probe's error, {remark}."
        )
        layer = (case.probe.conditional or case.probe).layer
        lead = Estimate.from_samples(_error(closest) - error)
        return Rung(answer, reason, "gain", gain, needed, layer, closest.method, lead=lead, wants_draws=lucky)

    def matched(self, case: Case) -> bool:
        """Whether some control is known to do as well as the probe."""
        return any(excess.high <= 1 for excess in self._excess(case).values())

    def _excess(self, case: Case) -> dict[Result, Estimate]:
        """The gain over each control, as a multiple of the gain that would count."""
        errors = {result: _error(result) for result in case.results if result.method in CONTROLS}
        own = _error(case.probe)
        return {control: Estimate.from_samples(error / own / self._needed(error)) for control, error in errors.items()}

    def _needed(self, control_error: Array) -> Array:
        """The gain that counts over a control with this error: the easier of the margin and the fixed gain."""
        fixed = self.gain ** (self.margin / self.gain_margin)
        return control_error / np.maximum(control_error - self.margin, control_error / fixed)

    def _beats_one_more_draw(self, error: Array, draws: list[Result]) -> bool:
        """Whether the probe is far ahead of each kind of draw, or below the prediction interval of its log errors."""
        for kind in {draw.kind for draw in draws}:
            logs = [np.log(_error(draw)) for draw in draws if draw.kind == kind]
            if Estimate.from_samples(np.min(logs, 0) - np.log(error)).low > np.log(self.clear_gain):
                continue
            if len(logs) == 1 or not Estimate.from_samples(over_runs(logs, new_run=True) - np.log(error)).low > 0:
                return False
        return True


def _loophole(case: Case, closest: Result) -> str:
    """Why a lead over every control may still not count. It is looked for once."""
    passes, key = case.passes, (case.target, case.split)
    if key not in passes.loopholes:
        error = _error(case.probe)[0]
        raw = next(result for result in case.results if result.method == "raw_input")
        passes.loopholes[key] = (
            near_copies(passes, *key, error, _error(closest)[0])
            or beyond_sight(passes, *key, _error(raw)[0] - error)
            or unread_component(passes, *key)
        )
    return passes.loopholes[key]


def _error(result: Result) -> Array:
    """1 - R² with its replicates, of the conditional probe where that is the better one."""
    return error_of((result.conditional or result).scores.samples["r2"])
