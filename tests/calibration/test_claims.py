from phyip import Estimate
from phyip.calibration import KINDS, OWN, claims, figures
from phyip.runs import Results


def test_each_rate_counts_its_own_calls():
    rows = [
        ("alone", "well", OWN, "learned", "yes"),
        ("alone", "well", OWN, "inconclusive", "yes"),
        ("alone", "half", OWN, "trivial", "no"),
        ("alone", "well", "near", "learned", "yes"),
        ("alone", "half", "near", "inconclusive", "yes"),
        ("alone", "half", "near", "trivial", "no"),
        ("rivals", "well", "near", OWN, ""),
        ("rivals", "well", OWN, "near", ""),
        ("rivals", "half", OWN, "none", ""),
        ("own law left out", "well", "near", "near", ""),
        ("own law left out", "well", "near", "none", ""),
        ("intervene", "well", OWN, "yes", ""),
        ("intervene", "well", "near", "no", ""),
    ]
    names = ("call", "training", "asked", "answer", "beyond_controls")
    results = Results([dict(zip(names, row, strict=True)) for row in rows])
    verdicts = ["learned", "learned", "trivial", "absent", "absent"]
    easy = Results([{"kind": kind, "verdict": verdict} for kind, verdict in zip(KINDS, verdicts, strict=True)])
    rates = claims.X1.measure(results, easy) | claims.X11.measure(results)
    counts = [(1, 2), (0, 1), (1, 3), (2, 3), (1, 1), (1, 4), (1, 2), (0, 1), (2, 5), (1, 1), (0, 1)]
    assert list(rates.values()) == [Estimate.share(*count) for count in counts]
    assert claims.X1.verdict(rates) == claims.X11.verdict(rates) == "measured"
    assert [share.value for share in figures.acceptance(results)["Named, among rivals"]] == [1 / 2, 0, 2 / 5]
