"""A claim, with its rule, its sentences and its measurement. Each study defines its own in its `claims` module.

A rule asks for the direction and rough size of the published effect, since small models cannot be expected to match
its digits. It is fixed before its experiment runs, and is held against whole intervals.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from phyip.errors import InputError
from phyip.estimate import Estimate

VERDICTS = ("reproduced", "partly", "not reproduced", "inconclusive", "not testable here", "measured", "not run")
NEGATIVE = ("partly", "not reproduced")  # the verdicts that rest on a condition that failed

Measured = Mapping[str, Estimate]


def outcome(estimate: Estimate, relation: str, threshold: float) -> Literal["holds", "fails", "unclear"]:
    """A condition holds or fails only if the whole interval lies on one side of its threshold."""
    if math.isnan(estimate.low) or math.isnan(estimate.high):
        return "unclear"
    ends = (estimate.low, estimate.high)
    met = [end > threshold if relation == ">" else end < threshold for end in ends]
    if all(met):
        return "holds"
    return "unclear" if any(met) else "fails"


@dataclass(frozen=True)
class Condition:
    """One condition of a rule or a gate.

    Attributes:
        quantity: Its name in the ledger, such as "probe ρ".
        relation: On which side of the threshold it must lie.
        threshold: Fixed in advance.
        says: The condition as a sentence. `{}` stands for the threshold, and `{size}` for its absolute value.
        measure: Gives the quantity from the results that the claim is recorded with. In a gate, it is given one
            backbone's row.
    """

    quantity: str
    relation: Literal[">", "<"]
    threshold: float
    says: str
    measure: Callable[..., Estimate]

    def __str__(self) -> str:
        return f"{self.quantity} {self.relation} {self.threshold:g}"

    @property
    def sentence(self) -> str:
        """What must be so for the condition to hold."""
        return self.says.format(self.threshold, size=abs(self.threshold))

    def outcome(self, estimate: Estimate) -> str:
        """`holds`, `fails` or `unclear`."""
        return outcome(estimate, self.relation, self.threshold)

    def margin(self, estimate: Estimate) -> float:
        """How far the whole interval lies on the right side of the threshold. It is negative if it does not."""
        margin = estimate.low - self.threshold if self.relation == ">" else self.threshold - estimate.high
        return -math.inf if math.isnan(margin) else margin


def _over_seeds(scores: list[Estimate]) -> Estimate:
    """The mean. Its interval covers the spread of the seeds, and their bootstrap if they kept it."""
    if len(scores) == 1:
        return scores[0]
    resampled = all(score.samples is not None for score in scores)
    return Estimate.across(scores if resampled else [score.value for score in scores])


@dataclass(frozen=True)
class Gate:
    """What the models must show, on the cases that are scored, before a failed condition may count against a claim.

    It shows that the test could have succeeded. It asks the model's own forecast, and never a probe, so passing it
    cannot favour a claim.
    """

    conditions: tuple[Condition, ...]

    def worst(self, *kinds: Iterable[Mapping[str, Any]]) -> dict[str, Estimate]:
        """For each condition, the mean over seeds of the kind of model that is furthest from meeting it.

        A rule is held against a mean over seeds, and so is its gate: more seeds make both more certain.

        Args:
            kinds: For each kind of model that the claim rests on, such as an architecture, a row for each seed.
        """
        seeds = [list(rows) for rows in kinds]
        found = {}
        for condition in self.conditions:
            means = [_over_seeds([condition.measure(row) for row in rows]) for rows in seeds]
            found[condition.quantity] = min(means, key=condition.margin)
        return found

    def failures(self, measured: Measured) -> list[Condition]:
        """The conditions that do not hold, given what `worst` returned."""
        return [each for each in self.conditions if each.outcome(measured[each.quantity]) != "holds"]

    def passes(self, backbone: Mapping[str, Any]) -> bool:
        """Whether one backbone's row meets every condition."""
        return not self.failures(self.worst([backbone]))


@dataclass(frozen=True)
class FirstReading:
    """How a claim was tested before its test was changed in the light of the first results.

    Attributes:
        what: That test, as a sentence.
        why: Why it was changed, as a sentence.
        conditions: Its rule, if that was not the present one.
    """

    what: str
    why: str
    conditions: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class Claim:
    """A published claim, or one of our own questions, which has no published figure and no rule.

    Attributes:
        id: Its letter says which part of the ledger it belongs to.
        statement: The claim, or the question.
        paper: The published figure, with the paper's own ± where it gives one.
        conditions: The rule. The first is the main condition: the effect that the claim is about.
        gate: For a claim about trained models.
        also: Gives further measurements to show, from the same results as the conditions.
        first: The first reading, if the present one replaced it.
    """

    id: str
    statement: str
    paper: str | None = None
    conditions: tuple[Condition, ...] = ()
    gate: Gate | None = None
    also: Callable[..., Measured] | None = None
    first: FirstReading | None = None

    def as_first_read(self) -> "Claim":
        """The same claim with the rule of its first reading."""
        if self.first is None:
            raise InputError(f"Claim {self.id} has no first reading. Give it a `FirstReading`, or record it without.")
        return replace(self, conditions=self.first.conditions or self.conditions, first=None)

    def for_rule(self, *results: Any) -> dict[str, Estimate]:
        """The quantities that the rule asks for."""
        return {each.quantity: each.measure(*results) for each in self.conditions}

    def measure(self, *results: Any) -> dict[str, Estimate]:
        """The quantities that the rule asks for, followed by the further ones."""
        return self.for_rule(*results) | dict(self.also(*results) if self.also else {})

    def verdict(self, measured: Measured) -> str:
        """Apply the rule, without the gate."""
        if not self.conditions:
            return "measured"
        main, *others = (each.outcome(measured[each.quantity]) for each in self.conditions)
        if main == "fails":
            return "not reproduced"
        if main == "holds" and "fails" in others:
            return "partly"
        return "inconclusive" if "unclear" in (main, *others) else "reproduced"
