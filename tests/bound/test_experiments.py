import numpy as np
import pandas as pd
import pytest

from phyip import InputError
from phyip.bound import clock, experiments


def test_a_noisy_linear_layer_gives_the_error_of_a_wiener_filter():
    table = experiments.sweeps(1, 0)["noise"]
    # With K = 0 the target is Δω. Its variance follows from the repaired bound, which is then ε.
    noise_to_signal = table["repaired"] / 2
    np.testing.assert_allclose(table["error"], noise_to_signal / (1 + noise_to_signal), rtol=0.08)
    np.testing.assert_allclose(table["epsilon"], table["noise"] ** 2, rtol=0.05)


def test_orders_match_the_taylor_series():
    assert list(experiments.orders(0).values()) == pytest.approx([2, 6, 2, 2], abs=0.05)


def test_summaries_are_taken_within_each_run():
    table = pd.DataFrame({"run": [0, 0, 1, 1], "k": [2, 1, 1, 2], "error": [6, 1, 2, 5], "published": [6, 0.5, 1, 1]})
    assert experiments.largest_ratio(table, "published").value == (2 + 5) / 2
    assert experiments.rise(table, "k").value == (5 + 3) / 2


def test_networks_learn_and_differ_between_runs():
    table = experiments.networks(2, 150, 0)
    epsilon = table.pivot_table(index="step", columns="run", values="epsilon")
    assert (epsilon.loc[150] < 0.05 * epsilon.loc[0]).all()
    assert epsilon.loc[0, 0] != epsilon.loc[0, 1]
    assert (table["error"] < table["repaired"]).all()


def test_without_curvature_a_time_dependent_probe_gains_nothing_on_held_out_data():
    random_phases = clock.phase_sweep(32, 0, curvature=0).iloc[-1]
    assert random_phases["ratio"].low > 1
    assert random_phases["probe"].high < 1e-3
    assert random_phases["time_only"].value == pytest.approx(1, abs=0.15)


def test_a_layer_of_noise_leaves_a_time_dependent_probe_with_the_clock_alone():
    in_phase = clock.phase_sweep(64, 0, noise=1e3).iloc[0]
    assert in_phase["probe"].value == pytest.approx(1, abs=0.02)
    assert in_phase["time_dependent_probe"].value == pytest.approx(in_phase["time_only"].value, rel=0.15)
    assert in_phase["time_only"].high < 0.2


@pytest.mark.parametrize(
    "call", [lambda: experiments.grid(0, 0), lambda: experiments.networks(0, 5, 0), lambda: clock.phase_sweep(2, 0)]
)
def test_too_little_data_is_refused(call):
    with pytest.raises(InputError, match="at least"):
        call()
