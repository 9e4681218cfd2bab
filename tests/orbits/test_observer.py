import numpy as np
import pytest

from phyip import InputError, orbits
from phyip.probing import TimeDependent
from phyip.runs import Settings

SMOKE = Settings("smoke", device="cpu")
DATA = orbits.Data.draw(SMOKE)


@pytest.fixture(scope="module")
def page(chapter_functions):
    return chapter_functions("05", settings=SMOKE, data=DATA)


@pytest.fixture(scope="module")
def model():
    return orbits.pretrained("continuous", 0, SMOKE)


def test_the_audits_probe_is_the_papers_ridge_on_all_the_training_orbits(page, model):
    blocks, rows = orbits.block_features(model, DATA), list(page.audit_frozen("continuous", 0))
    assert [row["target"] for row in rows] == list(page.TARGETS)
    for row in rows:
        by_hand = page.ridge(blocks[row["layer"]], page.TARGETS[row["target"]])
        np.testing.assert_allclose(row["prediction"], by_hand, atol=1e-6)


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
