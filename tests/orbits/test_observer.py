import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from phyip import InputError, orbits
from phyip.probing.readouts import TimeDependent
from phyip.runs import Settings

SMOKE = Settings("smoke", device="cpu")
DATA = orbits.Data.draw(SMOKE)


@pytest.fixture(scope="module")
def page(chapter_functions):
    variables = {"ten_each": orbits.few_labels(DATA.narrow, 0), "reading": orbits.readings.CLOSEST}
    return chapter_functions("05", settings=SMOKE, data=DATA, shown=DATA.ood, **variables)


@pytest.fixture(scope="module")
def model():
    return orbits.pretrained("tokens", 0, SMOKE)


def six_methods(page, target):
    rows = [*page.probe_force("tokens", 0, target), *page.tune_force("tokens", 0, target)]
    return [row for row in rows if row.get("best", True)]


@pytest.mark.parametrize("name", orbits.readings.TARGETS)
def test_the_librarys_experiment_gives_the_pages_numbers(page, name):
    found, target = orbits.observer.experiment(SMOKE, "tokens", 0, name), orbits.readings.TARGETS[name]
    rows = six_methods(page, target)
    assert len(rows) == 6
    for row in rows:
        np.testing.assert_allclose(found["forces"][row["method"]], row["prediction"], atol=1e-5)
    damage = pd.DataFrame(page.measure_damage("tokens", 0, target))
    pd.testing.assert_frame_equal(found["drift"]["layers"], damage[found["drift"]["layers"].columns])
    speed = found["drift"]["erasure"].query("quantity == 'speed'")["change"]
    np.testing.assert_allclose(damage["speed"], speed)


def test_the_watched_fine_tune_begins_at_the_frozen_model_and_ends_as_the_one_that_is_judged(page):
    first, *_, last = page.watch_fine_tune(0)
    judged = {row["method"]: row["prediction"] for row in six_methods(page, page.reading.labels)}
    assert (first["step"], last["step"]) == (0, page.STEPS)
    np.testing.assert_allclose(first["cka"], 1, atol=1e-5)
    np.testing.assert_allclose(first["probe"], judged["probe"], atol=1e-5)
    np.testing.assert_allclose(last["full"], judged["full"], atol=1e-5)
    assert last["cka"].min() < 0.999


def test_orbits_in_phase_keep_their_shape_and_begin_at_periapsis_on_the_x_axis(page):
    sample = page.in_phase(DATA.ood)
    np.testing.assert_allclose(sample.mass, DATA.ood.mass)
    closest = DATA.ood.size * (1 - DATA.ood.eccentricity)
    np.testing.assert_allclose(sample.position[:, 0], np.outer(closest, [1, 0]), atol=1e-6)


def test_the_experiment_is_reached_from_the_top_and_the_claims_load_no_torch():
    program = """
import sys
import phyip

assert phyip.orbits.claims.O1.gate is phyip.orbits.ORBIT_GATE
assert "torch" not in sys.modules
assert callable(phyip.orbits.observer.experiment)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_pages_time_dependent_probe_agrees_with_the_librarys(page, model):
    features = orbits.block_features(model, DATA)["blocks.1"]
    train, ood = (features[split].reshape(-1, model.architecture.width) for split in ("train", "ood"))
    probe, times = TimeDependent(), np.arange(len(ood)) % 22
    probe.add(
        train,
        orbits.force(DATA.train).reshape(-1, 2),
        np.ones(len(train)),
        times[: len(train)],
        times[: len(train)] < 0,
    )
    probe.solve(1.0, standardise=False)
    np.testing.assert_allclose(
        page.time_dependent(features, orbits.force).reshape(-1, 2), probe.predict(ood, times), atol=1e-4
    )


def test_a_scalar_target_needs_no_other_edit(page):
    def x(each):
        return orbits.at_next_step(each.position)[..., 0]

    for row in six_methods(page, x):
        r2 = orbits.score(row["prediction"], DATA.ood, x)["r2"].value
        assert r2 > 0.9 if row["method"] == "raw_input" else np.isfinite(r2)


def test_a_target_of_the_wrong_shape_is_told_the_remedy():
    with pytest.raises(InputError, match="at_next_step"):
        orbits.labels_of(DATA.train, lambda each: each.velocity)


def test_batches_hold_the_true_force_for_every_input_even_where_it_is_masked():
    [batch] = orbits.batches(DATA.narrow, 8)
    np.testing.assert_array_equal(batch.target, DATA.narrow.acceleration[:, 1:] / orbits.G)
    assert batch.mask.sum(0).tolist() == [0, 0] + [8] * 22
