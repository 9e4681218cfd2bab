import pytest

import phyip
from phyip.calibration import KINDS, claims, plant
from phyip.runs import Results, Settings
from phyip.runs.claims.rules import CLAIMS


@pytest.mark.parametrize("index", range(3))
def test_each_kind_holds_what_its_name_says(index):
    """The model's own output, not a probe, shows what was planted."""

    def agreement(kind):
        case = plant(kind, index, seed=500)
        [(x, y)] = case.test
        return abs(phyip.score(case.model(x), y)["pearson"].value)

    quantity, other, _, linear, noise = map(agreement, KINDS)
    assert min(quantity, linear) > 0.85
    assert max(other, noise) < 0.25


def test_the_chapters_experiment_tells_a_planted_quantity_from_noise(chapter_functions):
    audit_planted, settings = chapter_functions("04").audit_planted, Settings(seed=500, device="cpu")
    planted, noise = (audit_planted(kind, 0, settings) for kind in ("trained on the quantity", "pure noise"))
    assert (planted["verdict"], noise["verdict"]) == ("learned", "absent")
    assert planted["r2"] > planted["one_draw"]


def test_each_rate_counts_its_own_models_on_either_side_of_its_threshold():
    rows = [
        ("trained on the quantity", "learned", 0.9, 0.1),
        ("trained on the quantity", "learned", 0.9, 0.1),
        ("trained on the quantity", "inconclusive", 0.9, 0.1),
        ("untrained", "learned", 0.51, 0.47),
        ("untrained", "trivial", 0.49, 0.43),
        ("linear in the input", "trivial", 1.0, 0.9),
        ("pure noise", "absent", 0.04, -1.0),  # a draw counts as no worse than a constant
        ("pure noise", "inconclusive", 0.06, -1.0),
    ]
    results = Results([dict(zip(("kind", "verdict", "r2", "one_draw"), row, strict=True)) for row in rows])
    rates = claims.positive_rates(results)
    assert list(rates.values()) == [phyip.Estimate.share(*count) for count in [(2, 3), (1, 5), (2, 5), (3, 5)]]
    assert CLAIMS["X1"].verdict(rates) == "measured"
