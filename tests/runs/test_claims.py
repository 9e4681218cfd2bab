import json
import math

import pytest
from scipy import stats

from phyip import Estimate, InputError
from phyip.runs import ledger
from phyip.runs.ledger import card
from phyip.runs.old_claims.rules import CLAIMS
from phyip.runs.old_claims.sentences import SENTENCES, sentence
from phyip.runs.old_claims.verdicts import Check
from phyip.runs.settings import Settings

HIGH, LOW, WIDE = Estimate(0.9, 0.88, 0.92), Estimate(0.1, 0, 0.2), Estimate(0.5, 0, 1)


def test_every_claim_is_listed_as_not_run_until_it_is_measured(tmp_path):
    counts = {"B": 2, "O": 13, "S": 2, "F": 7, "R": 7, "L": 2, "X": 19}
    undefined = Estimate(1, math.nan, math.nan)
    ledger.write(
        tmp_path / "c.json", ledger.complete([ledger.entry("X1", {"n": undefined}, profile="laptop")], "laptop")
    )
    entries = json.loads((tmp_path / "c.json").read_text(encoding="utf-8"))
    assert [e["id"] for e in entries] == [f"{kind}{n}" for kind, count in counts.items() for n in range(1, count + 1)]
    assert {e["id"]: e["verdict"] for e in entries if e["verdict"] != "not run"} == {"X1": "measured"}
    assert all({"claim", "paper", "measured", "profile", "chapter"} <= e.keys() for e in entries)
    assert all(bool(e["rule"]) == bool(e["paper"]) for e in entries)


@pytest.mark.parametrize(
    ("probe", "tuned", "verdict"),
    [
        (HIGH, LOW, "reproduced"),
        (HIGH, HIGH, "partly"),
        (LOW, HIGH, "not reproduced"),
        (LOW, WIDE, "not reproduced"),
        (HIGH, WIDE, "inconclusive"),
        (Estimate(0.9, math.nan, math.nan), LOW, "inconclusive"),
    ],
)
def test_a_verdict_follows_the_whole_interval(probe, tuned, verdict):
    assert ledger.entry("S1", {"probe ρ": probe, "fine-tuned ρ": tuned}, profile="laptop")["verdict"] == verdict


def test_every_condition_has_a_sentence_that_takes_its_threshold_from_the_rule():
    checks = {c for claim in CLAIMS.values() for c in (*claim.checks, *(claim.gate.checks if claim.gate else ()))}
    assert {check.quantity for check in checks} == SENTENCES.keys()
    for check in checks:
        # A difference against 0, or a ratio against 1, is said as a comparison.
        assert "{" in SENTENCES[check.quantity] or check.threshold in (0, 1), check
        assert not set("<>{}") & set(sentence(check))
    for quantity in SENTENCES:
        sides = {check.relation for check in checks if check.quantity == quantity}
        assert len(sides) == 1 or "{side}" in SENTENCES[quantity]
    assert sentence(Check("fine-tuned ρ", "<", 0.3)).endswith("is below 0.3.")


def test_a_card_gives_each_condition_its_outcome():
    shown = card(ledger.entry("S1", {"probe ρ": HIGH, "fine-tuned ρ": HIGH, "more": LOW}, profile="laptop"))
    assert (
        shown.index("Holds:</strong> The probe") < shown.index("Fails:</strong> The fine-tuned") < shown.index("more")
    )


def test_the_smoke_profile_gives_no_verdict():
    assert ledger.entry("S1", {"probe ρ": HIGH, "fine-tuned ρ": LOW}, profile="smoke")["verdict"] == "not run"


def test_a_rule_needs_all_its_quantities():
    with pytest.raises(InputError, match="fine-tuned ρ"):
        ledger.entry("S1", {"probe ρ": HIGH}, profile="laptop")


def test_intervals_match_scipy():
    for hits in (0, 3, 20):
        share = Estimate.share(hits, 20)
        assert (share.low, share.high) == pytest.approx(tuple(stats.binomtest(hits, 20).proportion_ci()))
    mean = Estimate.mean_of([1, 2, 6])
    assert (mean.low, mean.high) == pytest.approx(tuple(stats.ttest_1samp([1, 2, 6], 0).confidence_interval()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profile": "desktop"}, "Unknown profile 'desktop'. Choose from: smoke, laptop, paper."),
        ({"device": "tpu"}, "Unknown device 'tpu'. Choose from: auto, cpu"),
        ({"seed": -1}, "whole number"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        Settings(**options)
