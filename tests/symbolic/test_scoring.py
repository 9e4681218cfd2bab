import numpy as np
import pytest

import phyip
from phyip.symbolic.scoring import is_mostly_closer


@pytest.mark.parametrize("rows", [8, 30, 100])
def test_an_unrelated_prediction_is_not_mostly_closer(rows):
    rng = np.random.default_rng(0)
    assert not any(is_mostly_closer(*rng.lognormal(0, spread, (2, rows))) for spread in rng.uniform(0.01, 3, 300))


@pytest.mark.parametrize("seed", range(4))
def test_a_few_huge_targets_do_not_hide_a_law(seed):
    pytest.importorskip("pyoperon")
    rng = np.random.default_rng(seed)
    r, mass = rng.lognormal(0, 0.9, 500), rng.uniform(0.5, 2, 500)
    law = phyip.discover({"r": r, "M": mass}, mass / r**2 * rng.lognormal(0, 0.5, 500), seed=seed)
    assert law.found
    near, far = law.predict({"r": np.array([0.5, 2]), "M": np.ones(2)})
    assert near / far == pytest.approx(16, rel=0.2)
