import pytest

from phyip import Estimate
from phyip.audited import shipped
from phyip.foundation import TESTS, claims
from phyip.runs import Results

ERRORS = {"pendulum": 0.1, "slow pendulum": 0.9, "damped oscillator": 0.5}
AUDITS = Results(
    [
        {"quantity": quantity, "split": split, "verdict": verdict}
        | {"probe": Estimate.exact(r2), "random_weights": Estimate.exact(r2 - 0.1)}
        for quantity, both in {"energy": ("learned", "absent"), "log amplitude": ("trivial", "trivial")}.items()
        for split, verdict, r2 in zip(TESTS, both, (0.9, 0.3), strict=True)
    ]
)


def exams(*answers):
    """Chronos on three motions. It is named as the law where it matches it, and copying is named on one motion."""
    rows = []
    for (motion, error), answer in zip(ERRORS.items(), answers, strict=True):
        own = {"motion": motion, "error": Estimate.exact(error), "matches": answer}
        rows.append(own | {"forecaster": "Chronos", "follows": "the law" if answer == "yes" else None})
        rows.append(own | {"forecaster": "copying", "follows": "copying" if error > 0.8 else None})
    return Results(rows)


@pytest.mark.parametrize(
    ("found", "start", "count"),
    [
        (["yes"] * 3, "Yes", "3"),
        (["yes", "no", "no"], "In part", "1"),
        (["unclear", "no", "unclear"], "No", "none"),
        (["unclear"] * 3, "We cannot tell", "none"),
    ],
)
def test_the_answer_follows_the_examination(found, start, count):
    answer = claims.answer(exams(*found), AUDITS, "tiny")
    assert answer.startswith(f"**{start}, for Chronos-Bolt in the size “tiny”")
    assert f"on {count} of our 3 motions, with median errors of 10% to 90%" in answer


def test_the_rivals_are_counted_apart_from_chronos():
    said = claims.rivals_named(exams("yes", "yes", "no"))
    assert "a copier on none of the motions, and as the law on 2." in said
    assert "in 1 of 3 cases" in said


def test_the_claim_quotes_chronos_at_the_periods_of_fitting():
    found = claims.X16.measure(exams("yes", "unclear", "no"), AUDITS)
    assert [each.value for each in found.values()] == pytest.approx([1, 3, 10, 90, 0.9, 0.8])


def test_the_negative_control_is_not_counted_among_the_verdicts():
    assert claims.verdicts(AUDITS) == ["learned", "absent"]


def test_the_stored_sizes_come_in_order():
    assert list(claims.of_chronos(shipped(), "damping rate")) == ["tiny", "mini", "small", "base"]
