"""The experiments that chapter 3 defines."""

import numpy as np
import pandas as pd
import pytest

from phyip import bound
from phyip.bound.claims import over_fixed_probe
from phyip.runs import Results


def test_the_chapters_error_and_bounds_are_the_librarys(chapter_functions):
    x, dx = bound.swings(8)
    layer = bound.plant(dx, noise=0.1, bend=3)
    row = chapter_functions("03").error_and_bounds(x, dx, layer, 0.5)
    terms = bound.measure(x, dx, layer, bound.quantity(0.5))
    for name in ("error", "published", "repaired"):
        assert row[name] == pytest.approx(getattr(terms, name) / terms.variance)


def test_a_noisy_linear_layer_gives_the_error_of_a_wiener_filter(chapter_functions):
    chapter = chapter_functions("03")
    table = pd.DataFrame(chapter.probe_planted(chapter.SWEEPS["noise"], draw=0))
    # With K = 0 the target is Δω. Its variance follows from the repaired bound, which is then ε.
    noise_to_signal = table["repaired"] / 2
    np.testing.assert_allclose(table["error"], noise_to_signal / (1 + noise_to_signal), rtol=0.08)


def test_orders_match_the_taylor_series(chapter_functions):
    long, short = (pd.Series(chapter_functions("03").probe_perfect(dt)) for dt in (0.004, 0.002))
    assert list(np.log2(long / short)) == pytest.approx([6, 2, 2], abs=0.05)


def test_networks_learn_and_differ_between_runs(chapter_functions):
    chapter = chapter_functions("03", steps=150)
    table = pd.DataFrame(row | {"draw": draw} for draw in range(2) for row in chapter.probe_network(draw))
    epsilon = table.pivot_table(index="step", columns="draw", values="epsilon")
    assert (epsilon.loc[150] < 0.05 * epsilon.loc[0]).all()
    assert epsilon.loc[0, 0] != epsilon.loc[0, 1]
    assert (table["error"] < table["repaired"]).all()


def test_without_curvature_a_time_dependent_probe_gains_nothing_on_held_out_data(chapter_functions):
    rows = chapter_functions("03", trajectories=32).probe_each_time(spread=1, curvature=0)
    random_phases = Results(list(rows)).assign(spread=1)
    assert over_fixed_probe(random_phases, "time_dependent_probe", 1).low > 1
    assert random_phases.one("error", method="probe").high < 1e-3
    assert random_phases.one("error", method="time_only").value == pytest.approx(1, abs=0.15)


def test_a_layer_of_noise_leaves_a_time_dependent_probe_with_the_clock_alone(chapter_functions):
    rows = chapter_functions("03", trajectories=64).probe_each_time(spread=0, noise=1e3)
    in_phase = {row["method"]: row["error"] for row in rows}
    assert in_phase["probe"].value == pytest.approx(1, abs=0.02)
    assert in_phase["time_dependent_probe"].value == pytest.approx(in_phase["time_only"].value, rel=0.15)
    assert in_phase["time_only"].high < 0.2
