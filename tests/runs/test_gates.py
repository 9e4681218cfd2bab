import json
import math

import pytest

from phyip import Estimate, InputError
from phyip.book import claims_page
from phyip.runs import ledger
from phyip.runs.ledger import card
from phyip.runs.old_claims.gates import ORBIT_GATE

HIGH, LOW = Estimate(0.9, 0.88, 0.92), Estimate(0.1, 0, 0.2)
FOOTPRINT, ERROR, RATIO = (check.quantity for check in ORBIT_GATE.checks)
PASSING = {FOOTPRINT: Estimate(5, 4, 6), ERROR: Estimate(10, 9, 11), RATIO: Estimate(0.5, 0.4, 0.6)}


def entry(gate, probe=HIGH, tuned=LOW):
    return ledger.entry("S1", {"probe ρ": probe, "fine-tuned ρ": tuned}, profile="laptop", gate=gate)


@pytest.mark.parametrize(("probe", "tuned", "verdict"), [(HIGH, LOW, "reproduced"), (LOW, HIGH, "not reproduced")])
@pytest.mark.parametrize("error", [Estimate(98, 90, 105), Estimate(24, 22, 26), Estimate(10, math.nan, math.nan)])
def test_a_failed_gate_withholds_any_verdict_and_says_why(probe, tuned, verdict, error):
    assert entry(PASSING, probe, tuned)["verdict"] == verdict
    failed = json.loads(json.dumps(entry(PASSING | {ERROR: error}, probe, tuned)))
    assert failed["verdict"] == "inconclusive"
    assert failed["gate"]["failed"] == [f"{ERROR} < 25"]
    assert ERROR in card(failed)
    assert f"would give: {verdict}" in card(failed)
    assert RATIO not in card(failed)


def test_each_check_is_given_its_own_worst_backbone():
    small, wrong = PASSING | {FOOTPRINT: Estimate(3.5, 2, 5)}, PASSING | {ERROR: Estimate(9, math.nan, math.nan)}
    assert ORBIT_GATE.worst([PASSING, small, wrong]) == PASSING | {FOOTPRINT: small[FOOTPRINT], ERROR: wrong[ERROR]}


def test_a_gate_needs_its_quantities_and_a_claim_that_has_one():
    with pytest.raises(InputError, match="footprint"):
        entry({ERROR: LOW})
    with pytest.raises(InputError, match="no gate"):
        ledger.entry("X1", {"n": LOW}, profile="laptop", gate=PASSING)


def test_a_ledger_of_format_1_opens_without_gates(tmp_path):
    old = {key: value for key, value in entry(None).items() if key not in ("gate", "controls")} | {"format": 1}
    ledger.write(tmp_path / "claims.json", [old])
    assert ledger.read(tmp_path) == [old | {"gate": None, "controls": []}]


def test_a_control_that_meets_the_rule_is_named_beside_the_verdict():
    passing, unclear = ({"probe ρ": probe, "fine-tuned ρ": LOW} for probe in (HIGH, Estimate(0.9, 0.8, 1)))
    controls = {"raw input": passing, "random weights": unclear}
    found = ledger.entry("S1", passing, profile="laptop", controls=controls)
    assert (found["verdict"], found["controls"]) == ("reproduced", ["raw input"])
    for shown in (card(found), claims_page.summary([found])):
        assert "Also met with no trained model, by: raw input." in shown
    assert "Controls" not in card(ledger.entry("S1", passing, profile="smoke", controls=controls))
