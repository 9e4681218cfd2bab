import pytest

import phyip
from phyip.calibration.planted import KINDS, plant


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
