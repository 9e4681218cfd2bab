import json
import math
import re
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pytest
from scipy import stats

from phyip import Estimate, InputError
from phyip.book import pages, verdicts
from phyip.cli import main
from phyip.runs import chapter, comparison, ledger
from phyip.runs.cards import card
from phyip.runs.claims import Claim, Condition, FirstReading, Gate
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


def entry(gate=PASSING, probe=HIGH, tuned=LOW, profile="laptop"):
    return ledger.entry(CLAIM, CLAIM.measure({"probe": probe, "tuned": tuned}), profile=profile, gate=gate)


def test_every_claim_is_listed_as_not_run_until_it_is_measured(tmp_path):
    counts = {"B": 2, "O": 13, "S": 2, "F": 7, "R": 7, "L": 2}
    undefined = Estimate(1, math.nan, math.nan)
    recorded = ledger.entry(Claim("X1", "A question?"), {"n": undefined}, profile="laptop")
    ledger.write(tmp_path / "c.json", ledger.complete(pages.all_claims(), [recorded], "laptop"))
    entries = json.loads((tmp_path / "c.json").read_text(encoding="utf-8"))
    ids = [f"{kind}{n}" for kind, count in counts.items() for n in range(1, count + 1)]
    ids += sorted({claim.id for claim in pages.all_claims() if claim.id[0] == "X"}, key=lambda name: int(name[1:]))
    assert "X5" not in ids  # withdrawn. An id is never given to another question
    assert [e["id"] for e in entries] == ids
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
        (LOW, LOW, "not reproduced"),  # only the side condition holds
        (WIDE, HIGH, "inconclusive"),
        (HIGH, WIDE, "inconclusive"),
        (Estimate(0.9, math.nan, math.nan), LOW, "inconclusive"),
    ],
)
def test_a_verdict_follows_the_whole_interval(probe, tuned, verdict):
    assert entry(PASSING, probe, tuned)["verdict"] == verdict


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
    assert holds < fails < shown.index("More")


def test_a_card_folds_to_its_statement_its_verdict_and_what_qualifies_that(record):
    shown = card(CHANGED, record(CHANGED, MET, first=UNMET, controls={"raw input": MET}, gate=PASSING) | {"rerun": ""})
    line = " ".join(re.sub("<.*?>", "", shown.split("</summary>")[0]).split())
    assert line == f"S1 {CLAIM.statement} a control passes too test changed reproduced"
    assert shown.startswith("<details ")
    assert "gate" not in shown


@pytest.mark.parametrize(
    ("name", "says", "shown"),
    [
        ("probe MAPE", "", "Probe MAPE: 0.5% <small>(0.25% to 0.75%)"),
        ("error, %", "", "Error: 0.5% "),
        ("error", "It is below {:g}%.", "Error: 0.5% "),
        ("success", "It solves under {:.0%}.", "Success: 50% <small>(25% to 75%)"),
        ("share of formulas", "", "Share of formulas: 50% "),
        ("MAPE after / before", "", "MAPE after / before: 0.5 <small>(0.25 to 0.75)"),
        ("ρ of the probe", "It is below {:g}.", "ρ of the probe: 0.5 "),
    ],
)
def test_a_percentage_has_its_sign_and_nothing_else_has(name, says, shown):
    claim = Claim("X1", "A question?", conditions=(Condition(name, "<", 1, says, itemgetter(name)),) if says else ())
    assert shown in card(claim, ledger.entry(claim, {name: Estimate(0.5, 0.25, 0.75)}, profile="laptop"))


def test_the_smoke_profile_gives_no_verdict():
    assert entry(profile="smoke")["verdict"] == "not run"


@pytest.mark.parametrize(("probe", "verdict"), [(HIGH, "partly"), (LOW, "not reproduced")])
@pytest.mark.parametrize("error", [Estimate(98, 90, 105), Estimate(24, 22, 26), Estimate(10, math.nan, math.nan)])
def test_a_failed_gate_withholds_a_negative_verdict_and_says_why(probe, verdict, error):
    assert entry(PASSING, probe, HIGH)["verdict"] == verdict
    failed = json.loads(json.dumps(entry(PASSING | {ERROR: error}, probe, HIGH)))
    assert failed["verdict"] == "inconclusive"
    assert failed["gate"]["failed"] == [f"{ERROR} < 25"]
    assert ERROR.capitalize() in card(CLAIM, failed)
    assert f"would give: {verdict}" in card(CLAIM, failed)
    assert FOOTPRINT not in card(CLAIM, failed).lower()


def test_an_effect_that_was_found_needs_no_gate_but_the_card_still_reports_it():
    found = entry(PASSING | {ERROR: Estimate(98, 90, 105)})
    assert found["verdict"] == "reproduced"
    assert "did not clearly pass" in card(CLAIM, found)
    assert "Error of the force: 98%" in card(CLAIM, found)


def test_a_gate_that_was_not_measured_is_not_passed():
    found = entry(None, LOW, HIGH)
    assert found["verdict"] == "inconclusive"
    assert "Not measured:</strong> It is within 25%" in card(CLAIM, found)


@pytest.mark.parametrize(("mean", "passes"), [(22, True), (28, False)])
def test_more_seeds_settle_a_gate_whichever_side_their_mean_is_on(mean, passes):
    rng = np.random.default_rng(0)
    errors = [Estimate.from_samples(seed + rng.normal(0, 0.2, 201)) for seed in rng.normal(mean, 3, 100)]
    rows = [PASSING | {ERROR: error} for error in errors]
    assert 0 < sum(map(GATE.passes, rows)) < 100
    few, many = GATE.worst(rows[:3])[ERROR], GATE.worst(rows)[ERROR]
    assert many.high - many.low < (few.high - few.low) / 2
    assert many.low < mean < many.high
    assert (not GATE.failures(GATE.worst(rows))) == passes


def test_each_condition_is_given_its_own_worst_kind_of_model():
    small, wrong = PASSING | {FOOTPRINT: Estimate(3.5, 2, 5)}, PASSING | {ERROR: Estimate(9, math.nan, math.nan)}
    assert GATE.worst([PASSING] * 9, [small], [wrong]) == {FOOTPRINT: small[FOOTPRINT], ERROR: wrong[ERROR]}


def test_a_gate_needs_a_claim_that_has_one():
    with pytest.raises(InputError, match="no gate"):
        ledger.entry(Claim("X1", "A question?"), {"n": LOW}, profile="laptop", gate=PASSING)


@pytest.fixture
def record(monkeypatch):
    """Records a claim as a chapter does, and returns the entry as a notebook's file keeps it."""
    shown = []
    monkeypatch.setattr(chapter, "display", lambda html, metadata: shown.append(metadata[chapter.ENTRY_KEY]))

    def record(*given, profile="laptop", **options):
        chapter.Chapter("demo", Settings(profile)).record(*given, **options)
        return json.loads(json.dumps(shown[-1], sort_keys=True))

    return record


MET, UNMET, UNCLEAR = ({"probe": probe, "tuned": LOW} for probe in (HIGH, LOW, WIDE))
CHANGED = replace(CLAIM, first=FirstReading("All the planets.", "The paper scores <five>."))


def test_each_control_is_held_against_the_rule(record):
    controls = {"raw input": MET, "random weights": (UNCLEAR,), "a constant": UNMET}
    found = record(CLAIM, MET, controls=controls)
    assert (found["verdict"], found["controls"]) == ("reproduced", ["raw input"])
    assert ledger.estimates(found["untrained"]["a constant"])["probe ρ"] == LOW
    assert "Also met with no trained model, by: raw input." in card(CLAIM, found)
    for said in ("raw input: passes too", "random weights: unclear", "a constant: does not pass"):
        assert said in card(CLAIM, found)
    assert "no trained model" not in card(CLAIM, record(CLAIM, MET, controls=controls, profile="smoke"))


def test_a_claim_with_no_results_is_not_run(record):
    left_out = record(CHANGED, note="No engine.")
    assert (left_out["verdict"], left_out["note"]) == ("not run", "No engine.")


@pytest.mark.parametrize("results", [(), (MET,), (UNMET,)])
def test_a_claim_that_cannot_be_tested_says_why_whatever_was_measured(record, results):
    found = record(CLAIM, *results, untestable="No <distances>.")
    assert found["verdict"] == "not testable here"
    assert "No &lt;distances&gt;." in card(CLAIM, found)
    assert record(CLAIM, *results, untestable="No distances.", profile="smoke")["verdict"] == "not run"


def test_the_first_reading_is_measured_and_kept_beside_the_present_one(record):
    found = record(CHANGED, MET, first=UNMET)
    assert (found["verdict"], found["first"]["verdict"]) == ("reproduced", "not reproduced")
    for said in ("after the first results", "All the planets.", "scores &lt;five&gt;.", "Fails:</strong> The probe"):
        assert said in card(CHANGED, found)
    stricter = replace(CLAIM.conditions[0], threshold=0.99)
    other_rule = replace(CLAIM, first=FirstReading("A higher bar.", "It was a slip.", (stricter,)))
    assert "Fails:</strong> The probe&#x27;s correlation is above 0.99" in card(other_rule, record(other_rule, MET))
    with pytest.raises(InputError, match="Give that reading's results"):
        record(CHANGED, MET)
    with pytest.raises(InputError, match="no first reading"):
        record(CLAIM, MET, first=UNMET)


def test_the_tally_counts_each_verdict_and_what_qualifies_it(record):
    found = [
        record(CLAIM, MET, controls={"raw input": MET}),
        record(CLAIM, MET, controls={"raw input": UNMET}),
        record(CHANGED, MET, first=UNMET),
        record(CLAIM, UNMET, gate=PASSING, controls={"raw input": MET}),
        record(CLAIM, untestable="No distances."),
        record(replace(CLAIM, paper=None), MET),
    ]
    numbered = [each | {"id": f"S{number}", "chapter": None} for number, each in enumerate(found, 1)]
    text = " ".join(re.sub("<.*?>", " ", verdicts.tally(numbered)).split())
    assert "Of 5 Claims reproduced 3 S1, S2, S3 not reproduced 1 S4 not testable here 1 S5" in text
    for said in ("no trained model: 1 (S1)", "any control: 1 (S2)", "measured: 1 (S3)", "first results: 1 (S3)"):
        assert said in text


def test_builds_from_before_and_after_a_change_of_reading_are_compared_on_the_first(record):
    before, after = record(CLAIM, UNMET, gate=PASSING), record(CHANGED, MET, first=UNMET)
    assert comparison.compare([before], [after]).splitlines() == [
        "2 of 2 numbers lie inside the first build's interval.",
        "S1: not reproduced → reproduced",
        "  the reading was changed; the first one gives not reproduced → not reproduced",
        "0 of 1 verdicts agree with the first build.",
    ]


def built(folder, *, probe, profile="laptop"):
    found = entry(probe=Estimate(probe, probe - 0.02, probe + 0.02), tuned=Estimate.exact(0), profile=profile)
    folder.mkdir()
    ledger.write(folder / "claims.json", ledger.complete(pages.all_claims(), [found], profile))
    return str(folder)


AGREE = "{} verdicts agree with the first build."
MISSING = "Claims that one build or both did not run: {}."


@pytest.mark.parametrize(
    ("second", "lines"),
    [
        (
            {"probe": 0.94},
            ["1 of 1 numbers lie inside the first build's interval.", MISSING.format(32), AGREE.format("1 of 1")],
        ),
        ({"probe": 0.9, "profile": "smoke"}, [MISSING.format(33), AGREE.format("0 of 0")]),
        (
            {"probe": 0.5},
            [
                "S1, probe ρ: 0.95 [0.93, 0.97] → 0.5 [0.48, 0.52]",
                "0 of 1 numbers lie inside the first build's interval.",
                "S1: reproduced → not reproduced",
                "  probe ρ > 0.85: 0.95 [0.93, 0.97] holds → 0.5 [0.48, 0.52] fails",
                MISSING.format(32),
                AGREE.format("0 of 1"),
            ],
        ),
    ],
)
def test_only_claims_that_both_builds_ran_are_compared(second, lines, tmp_path, capsys):
    assert main(["compare", built(tmp_path / "a", probe=0.95), built(tmp_path / "b", **second) + "/claims.json"]) == 0
    assert capsys.readouterr().out.splitlines() == lines


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "is missing"), ("[{", "no ledger"), ('{"cells": []}', "no ledger"), ('[{"format": 4}]', "newer phyip")],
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


def test_a_claim_that_only_one_ledger_lists_is_counted_as_missing():
    part = [entry(probe=HIGH, tuned=LOW)]
    whole = ledger.complete(pages.all_claims(), part, "laptop")
    expected = [MISSING.format(32), AGREE.format("1 of 1")]
    assert comparison.compare(part, whole).splitlines()[-2:] == expected
    assert comparison.compare(whole, part).splitlines()[-2:] == expected
