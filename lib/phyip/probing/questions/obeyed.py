"""The fifth question: does the model's own output state the law, in the target's units?"""

from dataclasses import dataclass, replace
from typing import ClassVar

from phyip.estimate import percent
from phyip.probing.questions.case import Case, Rung
from phyip.probing.questions.reading import Reader, reading_of, watched


@dataclass(frozen=True)
class Obeyed:
    """Are the values that the output implies close to the target, and neither at a rival nor surely on the way to one?

    Attributes:
        tolerance: The most error that counts, as a share of the law's size at each sample.
    """

    name: ClassVar[str] = "obeyed"
    tolerance: float = 0.1

    def ask(self, case: Case) -> Rung:
        """Hold the implied values against the labels. A miss counts as a no only if it is more than their noise."""
        reading = reading_of(case) if case.options.implied else None
        if reading is None:
            return Rung("not asked", "Give implied.")
        error, beyond_noise, nearest = reading.raw, reading.errors["target"], reading.nearest
        units, scores = reading.statement.units.get("target", ""), watched(case).implied
        reason = f"The output implies the target with an error of {error:.1%}{units}, "
        reason += f"against {percent(self.tolerance)} allowed."
        rung = Rung("yes", reason, "error", error, self.tolerance, scores={"implied": scores} if scores else {})
        if nearest != "target" and (reading.law or 2 * reading.errors[nearest].high < beyond_noise.low):
            rung = rung.adding(f"It is closer to {nearest!r}.")
            plain = f"It follows {nearest!r} to {percent(reading.errors[nearest].value)}, and the target to"
            return replace(rung, answer="no", against=nearest, plain=f"{plain} {percent(error.value)}.")
        if reading.objection and reading.refuted:
            plain = f"Its output is off the target by {percent(error.value)}{units}. {reading.objection[1]}"
            return replace(rung.adding(reading.objection[1]), answer="no", plain=plain)
        far = Reader(case).far_off(reading.statement.values, watched(case).rows["target"])
        if error.high < self.tolerance and not far:
            return replace(rung, plain=f"It obeys the target to {percent(error.value)}{units}.")
        if beyond_noise.low > self.tolerance:
            plain = f"It does not obey the target: its output is off by {percent(error.value)}{units}."
            miss = reading.statement.values - watched(case).rows["target"]
            if (abs(miss.mean(0)) > 2 * miss.std(0)).any():
                remark = "Most of that is a constant. If only differences count, give up_to_constant=True."
                rung, plain = rung.adding(remark), f"{plain} {remark}"
            return replace(rung, answer="no", plain=plain)
        if error.high < self.tolerance:
            doubt = far
        elif error.low > self.tolerance:
            doubt = "Much of that has no pattern, and may be noise on the labels. If they are exact, it does not obey."
        else:
            doubt = "More test trajectories would tell whether that is within the tolerance."
        plain = f"Its output is off the target by {percent(error.value)}{units}. {doubt}"
        return replace(rung.adding(doubt), answer="unclear", plain=plain)
