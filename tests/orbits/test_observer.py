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
    return chapter_functions("05", settings=SMOKE, data=DATA, mapped=DATA.test[:100])


@pytest.fixture(scope="module")
def model():
    return orbits.pretrained("continuous", 0, SMOKE)


def test_the_audits_probe_is_the_papers_ridge_on_all_the_training_orbits(page, model):
    blocks, rows = orbits.block_features(model, DATA), list(page.audit_frozen("continuous", 0))
    assert [row["target"] for row in rows] == list(page.TARGETS)
    for row in rows:
        by_hand = page.ridge(blocks[row["layer"]], page.TARGETS[row["target"]])
        np.testing.assert_allclose(row["prediction"], by_hand, atol=1e-6)


@pytest.mark.parametrize("encoding", orbits.ENCODINGS)
def test_the_librarys_experiment_gives_the_pages_numbers(page, encoding):
    found = orbits.observer.experiment(SMOKE, encoding, 0)
    model = orbits.pretrained(encoding, 0, SMOKE)
    features = orbits.block_features(model, DATA)

    audited = next(page.audit_frozen(encoding, 0))
    np.testing.assert_allclose(found["by_block"]["probe"][audited["layer"]], audited["prediction"], atol=1e-5)
    on_a_block = {"probe": page.ridge, "mlp_probe": page.mlp}
    for method, readout in on_a_block.items():
        for block, outputs in features.items():
            np.testing.assert_allclose(found["by_block"][method][block], readout(outputs, orbits.force), atol=1e-6)
    on_a_block |= {"time_dependent_probe": page.time_dependent, "time_only": page.time_only}
    for method, readout in on_a_block.items():
        np.testing.assert_allclose(found["forces"][method], readout(features[found["layer"]], orbits.force), atol=1e-6)
    for method, reading in (page.METHODS | page.OTHERS).items():
        np.testing.assert_allclose(found["forces"][method], reading(model, orbits.force), atol=1e-6)

    *tables, before, after = page.measure_damage(encoding, 0, found["layer"])
    own = pd.concat([found["drift"][name] for name in ("layers", "matrices", "erasure")], ignore_index=True)
    pd.testing.assert_frame_equal(own, pd.DataFrame(tables), check_dtype=False)
    for row in (before, after):
        np.testing.assert_allclose(found["activations"][row["when"]], row["activations"], atol=1e-6)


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


@pytest.mark.parametrize("method", ["probe", "raw_input", "full"])
def test_a_scalar_target_needs_no_other_edit(page, method, monkeypatch):
    def x(each):
        return orbits.at_next_step(each.position)[..., 0]

    monkeypatch.setitem(page.TARGETS, "x", x)
    if method == "probe":
        *_, row = page.audit_frozen("continuous", 0)
    else:
        row = page.read_force("continuous", 0, page.METHODS[method], x)
    assert row["prediction"].size == x(DATA.ood).size
    assert row["r2"].value > 0.9 if method == "raw_input" else np.isfinite(row["r2"].value)


def test_a_target_of_the_wrong_shape_is_told_the_remedy():
    with pytest.raises(InputError, match="at_next_step"):
        orbits.labels_of(DATA.train, lambda each: each.velocity)


def test_batches_hold_the_true_force_for_every_input_even_where_it_is_masked():
    [batch] = orbits.batches(DATA.narrow, 8)
    np.testing.assert_array_equal(batch.target, DATA.narrow.acceleration[:, 1:] / orbits.G)
    assert batch.mask.sum(0).tolist() == [0, 0] + [8] * 22
