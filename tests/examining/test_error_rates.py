"""The parts of the benchmark of error rates that need no training."""

import numpy as np
import pandas as pd
import pytest

from phyip.benchmarks import examine_errors as rates

SYSTEMS = rates.SETTLED | rates.REPORTED


@pytest.mark.parametrize("name", SYSTEMS)
def test_each_force_is_minus_the_gradient_of_its_potential(name):
    system, rng = SYSTEMS[name], np.random.default_rng(0)
    position = system.starts(20, rng)[:, 0]
    nudge = 1e-6 * rng.normal(size=position.shape)
    for c in system.constants:
        rise = system.potential(position + nudge, c) - system.potential(position - nudge, c)
        np.testing.assert_allclose(rise / 2, -(system.force(position, c) * nudge).sum(1), atol=1e-12)


def test_exact_simulators_get_the_right_answer_in_every_world():
    cases = [case for case in rates.simulators(rates.SETTLED["gravity"]) if case.kind == "exact"]
    rows = pd.DataFrame([row for seed, case in enumerate(cases) for row in rates.outcomes(case, seed)])
    assert set(rows["outcome"]) == {"right"}
    assert rates.tally(rows).loc["all", ["yes to a fault", "law named"]].tolist() == ["0 of 15", "2 of 2"]
