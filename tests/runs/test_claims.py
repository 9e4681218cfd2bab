import json
import math
from operator import itemgetter

import pytest
from scipy import stats

from phyip import Estimate, InputError
from phyip.book import pages
from phyip.cli import main
from phyip.runs import chapter, ledger
from phyip.runs.claims import Claim, Condition, Gate
from phyip.runs.ledger import card
from phyip.runs.settings import Settings

HIGH, LOW, WIDE = Estimate(0.9, 0.88, 0.92), Estimate(0.1, 0, 0.2), Estimate(0.5, 0, 1)
FOOTPRINT, ERROR = "footprint", "error of the force"
GATE = Gate(
    (
        Condition(FOOTPRINT, ">", 3, "It moves by over {:g} bins.", itemgetter(FOOTPRINT)),
        Condition(ERROR, "<", 25, "It is within {:g}%.", itemgetter(ERROR)),
    )
)
PASSING = {FOOTPRINT: Estimate(5, 4, 6), ERROR: Estimate(10, 9, 11)}
CLAIM = Claim(
    "S1",
    "The probe holds and fine-tuning fails",
    "0.9 against 0",
    (
        Condition("probe ρ", ">", 0.85, "The probe's correlation is above {:g}.", itemgetter("probe")),
        Condition("fine-tuned ρ", "<", 0.4, "The fine-tuned model's is below {:g}.", itemgetter("tuned")),
    ),
    GATE,
    also=lambda results: {"more": results["tuned"]},
)


def entry(gate=None, probe=HIGH, tuned=LOW, profile="laptop"):
    return ledger.entry(CLAIM, CLAIM.measure({"probe": probe, "tuned": tuned}), profile=profile, gate=gate)


def test_every_claim_is_listed_as_not_run_until_it_is_measured(tmp_path):
    counts = {"B": 2, "O": 13, "S": 2, "F": 7, "R": 7, "L": 2, "X": 19}
    undefined = Estimate(1, math.nan, math.nan)
    recorded = ledger.entry(Claim("X1", "A question?"), {"n": undefined}, profile="laptop")
    ledger.write(tmp_path / "c.json", ledger.complete(pages.all_claims(), [recorded], "laptop"))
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
    assert entry(None, probe, tuned)["verdict"] == verdict


def test_every_condition_has_a_sentence_that_takes_its_threshold_from_the_rule():
    for claim in pages.all_claims():
        for condition in (*claim.conditions, *(claim.gate.conditions if claim.gate else ())):
            # A difference against 0, or a ratio against 1, is said as a comparison.
            assert "{" in condition.says or condition.threshold in (0, 1), condition
            assert not set("<>{}") & set(condition.sentence)
    assert CLAIM.conditions[1].sentence.endswith("is below 0.4.")


def test_a_card_gives_each_condition_its_outcome():
    shown = card(CLAIM, entry(tuned=HIGH))
    holds, fails = shown.index("Holds:</strong> The probe"), shown.index("Fails:</strong> The fine-tuned")
    assert holds < fails < shown.index("more")


def test_the_smoke_profile_gives_no_verdict():
    assert entry(profile="smoke")["verdict"] == "not run"


@pytest.mark.parametrize(("probe", "tuned", "verdict"), [(HIGH, LOW, "reproduced"), (LOW, HIGH, "not reproduced")])
@pytest.mark.parametrize("error", [Estimate(98, 90, 105), Estimate(24, 22, 26), Estimate(10, math.nan, math.nan)])
def test_a_failed_gate_withholds_any_verdict_and_says_why(probe, tuned, verdict, error):
    assert entry(PASSING, probe, tuned)["verdict"] == verdict
    failed = json.loads(json.dumps(entry(PASSING | {ERROR: error}, probe, tuned)))
    assert failed["verdict"] == "inconclusive"
    assert failed["gate"]["failed"] == [f"{ERROR} < 25"]
    assert ERROR in card(CLAIM, failed)
    assert f"would give: {verdict}" in card(CLAIM, failed)
    assert FOOTPRINT not in card(CLAIM, failed)


def test_each_check_is_given_its_own_worst_backbone():
    small, wrong = PASSING | {FOOTPRINT: Estimate(3.5, 2, 5)}, PASSING | {ERROR: Estimate(9, math.nan, math.nan)}
    assert GATE.worst([PASSING, small, wrong]) == PASSING | {FOOTPRINT: small[FOOTPRINT], ERROR: wrong[ERROR]}


def test_a_gate_needs_a_claim_that_has_one():
    with pytest.raises(InputError, match="no gate"):
        ledger.entry(Claim("X1", "A question?"), {"n": LOW}, profile="laptop", gate=PASSING)


def test_a_ledger_of_format_1_opens_without_gates(tmp_path):
    old = {key: value for key, value in entry(None).items() if key not in ("gate", "controls")} | {"format": 1}
    ledger.write(tmp_path / "claims.json", [old])
    assert ledger.read(tmp_path) == [old | {"gate": None, "controls": []}]


def test_a_control_that_meets_the_rule_is_named_beside_the_verdict(monkeypatch):
    shown = []
    monkeypatch.setattr(chapter, "display", lambda html, metadata: shown.append(metadata[chapter.ENTRY_KEY]))
    passing, unclear = ({"probe": probe, "tuned": LOW} for probe in (HIGH, Estimate(0.9, 0.8, 1)))
    for profile in ("laptop", "smoke"):
        run = chapter.Chapter("demo", Settings(profile))
        run.record(CLAIM, passing, controls={"raw input": passing, "random weights": unclear})
    run.record(CLAIM, note="No engine.")
    found, smoke, left_out = shown
    assert (found["verdict"], found["controls"]) == ("reproduced", ["raw input"])
    for html in (card(CLAIM, found), pages.verdict_summary([found])):
        assert "Also met with no trained model, by: raw input." in html
    assert "Also met" not in card(CLAIM, smoke)
    assert (left_out["verdict"], left_out["note"]) == ("not run", "No engine.")


def built(folder, *, probe, profile="laptop"):
    found = entry(probe=Estimate(probe, probe - 0.02, probe + 0.02), tuned=Estimate.exact(0), profile=profile)
    folder.mkdir()
    ledger.write(folder / "claims.json", ledger.complete(pages.all_claims(), [found], profile))
    return str(folder)


MISSING = "Claims that one build or both did not run: {}."


@pytest.mark.parametrize(
    ("second", "lines"),
    [
        (
            {"probe": 0.94},
            ["1 of 1 verdicts agree.", MISSING.format(32), "1 of 1 numbers lie inside the first build's interval."],
        ),
        ({"probe": 0.9, "profile": "smoke"}, ["0 of 0 verdicts agree.", MISSING.format(33)]),
        (
            {"probe": 0.5},
            [
                "S1: reproduced → partly",
                "  probe ρ > 0.85: 0.95 [0.93, 0.97] holds → 0.5 [0.48, 0.52] fails",
                "0 of 1 verdicts agree.",
                MISSING.format(32),
                "S1, probe ρ: 0.95 [0.93, 0.97] → 0.5 [0.48, 0.52]",
                "0 of 1 numbers lie inside the first build's interval.",
            ],
        ),
    ],
)
def test_only_claims_that_both_builds_ran_are_compared(second, lines, tmp_path, capsys):
    assert main(["compare", built(tmp_path / "a", probe=0.95), built(tmp_path / "b", **second) + "/claims.json"]) == 0
    assert capsys.readouterr().out.splitlines() == lines


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "is missing"), ("[{", "no ledger"), ('{"cells": []}', "no ledger"), ('[{"format": 3}]', "newer phyip")],
)
def test_a_file_that_is_no_ledger_is_refused(text, message, tmp_path, capsys):
    if text:
        (tmp_path / "claims.json").write_text(text)
    assert main(["compare", str(tmp_path), str(tmp_path)]) == 2
    assert message in capsys.readouterr().err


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
