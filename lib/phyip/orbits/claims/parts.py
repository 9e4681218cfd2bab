"""What the orbit claims are made of."""

from collections.abc import Callable
from typing import Any

from phyip.estimate import Estimate
from phyip.orbits.gates import ORBIT_GATE
from phyip.runs.claims import Claim, Condition, FirstReading, Measured
from phyip.runs.results import Results

Measure = Callable[[Results], Estimate]


def mean(column: str, **labels: Any) -> Measure:
    """`Results.mean` of whatever results the claim is recorded with."""
    return lambda results: results.mean(column, **labels)


def difference(column: str, **labels: Any) -> Measure:
    """`Results.difference` of whatever results the claim is recorded with."""
    return lambda results: results.difference(column, **labels)


def gated(
    id: str,
    statement: str,
    paper: str,
    *rule: Condition,
    also: Callable[..., Measured] | None = None,
    first: FirstReading | None = None,
) -> Claim:
    """A published claim on which a negative verdict needs the backbones to pass `ORBIT_GATE`."""
    return Claim(id, statement, paper, rule, ORBIT_GATE, also, first)


def at_face_value(claim: Claim, results: Results) -> Measured:
    """A rule's quantities without their intervals, for a single model, which can settle nothing."""
    return {name: Estimate.exact(found.value) for name, found in claim.for_rule(results).items()}
