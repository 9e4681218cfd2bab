import pytest

from phyip import Estimate
from phyip.audited import shipped
from phyip.foundation import TESTS, claims
from phyip.runs import Results


def exams(*laws):
    """Three motions, on which Chronos's error is below that of copying, above it, and within its interval."""
    rows = []
    for motion, error, law in zip("abc", (0.1, 0.9, 0.55), laws, strict=True):
        for name, value in {"Chronos": error, "copying": 0.5}.items():
            labels = {"motion": motion, "forecaster": name}
            rows.append(labels | {"check": "forecast", "value": Estimate(value, value - 0.1, value + 0.1)})
            rows.append(labels | {"check": "law", "law": law if name == "Chronos" else "copying"})
    return Results(rows)


def test_the_answer_in_words_follows_the_examination():
    assert claims.law_or_copy(exams("the law", None, "the law")) == (
        "Chronos follows the law on 2 of the 3 motions, and merely copies on none. "
        "Compared with copying, its forecast is better on the a, and worse on the b, and about as good on the c."
    )


def test_the_negative_control_is_not_counted_among_the_verdicts():
    verdicts = {"energy": ("learned", "absent"), "log amplitude": ("learned", "learned")}
    scores = {"probe": Estimate.exact(0.9), "random_weights": Estimate.exact(0.5)}
    rows = [
        {"quantity": quantity, "split": split, "verdict": verdict, **scores}
        for quantity, both in verdicts.items()
        for split, verdict in zip(TESTS, both, strict=True)
    ]
    found = claims.X16.measure(exams(None, "copying", None), Results(rows), shipped())
    assert (found["motions on which it follows the law"].value, found["motions on which it copies"].value) == (0, 1)
    assert (found["verdicts of learned"].value, found["verdicts in all"].value) == (1, 2)
    assert list(claims.of_chronos(shipped(), "damping rate"))[:3] == ["tiny", "mini", "small"]


def test_changes_are_after_less_before():
    rows = [
        {"quantity": "energy", "probe": p, "pearson": x} for p, x in {"before": 0.9, "old": 0.1, "fresh": 0.8}.items()
    ]
    rows += [{"layer": "first", "cka": 1.0}, {"layer": "last", "cka": 0.2}]
    rows += [{"when": "before", "error": 0.1}, {"when": "after", "error": 0.3}]
    found = claims.X17.measure(Results([row | {"rate": 0.001, "draw": draw} for row in rows for draw in (0, 1)]))
    assert [each.value for each in found.values()] == pytest.approx([-0.8, -0.1, 0.2, 3])
