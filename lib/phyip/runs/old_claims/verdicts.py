"""How a claim gets its verdict: thresholds fixed in advance, held against measured intervals."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from phyip.errors import InputError
from phyip.estimate import Estimate

VERDICTS = ("reproduced", "partly", "not reproduced", "inconclusive", "measured", "not run")


@dataclass(frozen=True)
class Check:
    """One condition on one measured quantity, such as `Check("probe ρ", ">", 0.85)`."""

    quantity: str
    relation: Literal[">", "<"]
    threshold: float

    def __str__(self) -> str:
        return f"{self.quantity} {self.relation} {self.threshold:g}"

    def margin(self, estimate: Estimate) -> float:
        """How far the whole interval lies on the right side of the threshold. It is negative if it does not."""
        margin = estimate.low - self.threshold if self.relation == ">" else self.threshold - estimate.high
        return -math.inf if math.isnan(margin) else margin

    def outcome(self, estimate: Estimate) -> Literal["holds", "fails", "unclear"]:
        """It holds or fails only if the whole interval lies on one side of the threshold."""
        if math.isnan(estimate.low) or math.isnan(estimate.high):
            return "unclear"
        sign = 1 if self.relation == ">" else -1
        sides = [sign * (end - self.threshold) > 0 for end in (estimate.low, estimate.high)]
        return "holds" if all(sides) else "unclear" if any(sides) else "fails"


@dataclass(frozen=True)
class Gate:
    """What every backbone must show before a verdict may rest on it: that the test could have succeeded."""

    checks: tuple[Check, ...]

    def failures(self, measured: Mapping[str, Estimate]) -> list[Check]:
        """The checks that do not hold over their whole interval."""
        if missing := [check.quantity for check in self.checks if check.quantity not in measured]:
            raise InputError(f"The gate also needs a measurement of: {'; '.join(missing)}.")
        return [check for check in self.checks if check.outcome(measured[check.quantity]) != "holds"]

    def worst(self, backbones: Iterable[Mapping[str, Estimate]]) -> dict[str, Estimate]:
        """For each check, the measurement of the backbone that is furthest from passing it."""
        rows = list(backbones)
        return {c.quantity: min((row[c.quantity] for row in rows), key=c.margin) for c in self.checks}


@dataclass(frozen=True)
class Claim:
    """A published claim with its figure and its rule, or one of our own questions, which has neither.

    A claim about trained models also has a gate.
    """

    id: str
    claim: str
    paper: str | None = None
    checks: tuple[Check, ...] = ()
    gate: Gate | None = None

    def verdict(self, measured: Mapping[str, Estimate]) -> str:
        """Apply the rule. `measured` may hold more quantities than the rule needs."""
        if missing := [check.quantity for check in self.checks if check.quantity not in measured]:
            raise InputError(f"Claim {self.id} also needs a measurement of: {'; '.join(missing)}.")
        if not self.checks:
            return "measured"
        outcomes = {check.outcome(measured[check.quantity]) for check in self.checks}
        if "fails" in outcomes:
            return "partly" if "holds" in outcomes else "not reproduced"
        return "inconclusive" if "unclear" in outcomes else "reproduced"
