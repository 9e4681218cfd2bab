import numpy as np
import pytest

from phyip.orbits import readouts, task
from phyip.orbits.simulation import BROAD, gravity
from phyip.runs.settings import Settings

DATA = task.Data.draw(Settings("smoke"))


def test_the_target_is_the_pull_at_the_position_after_the_last_one_seen():
    orbits = DATA.train
    np.testing.assert_allclose(task.force(orbits)[:, -1], gravity(orbits.position[:, -1], orbits.mass))
    np.testing.assert_allclose(readouts.positions(orbits, 2)["positions"][:, -1, :2], task.seen(orbits)[:, -1], 1e-6)
    [batch] = task.batches(orbits, 100)
    np.testing.assert_array_equal(batch.target[batch.mask], task.force(orbits).reshape(-1, 2))


def test_the_splits_share_no_orbit_and_follow_the_seed():
    sizes = np.concatenate(
        [getattr(data, s).size for data in (DATA, task.Data.draw(Settings("smoke", 1))) for s in vars(data)]
    )
    assert len(np.unique(sizes)) == len(sizes)
    assert task.few_labels(DATA.narrow, 0).sum() == 80


@pytest.mark.parametrize("exponent", [-2, -1, 0, 1])
def test_the_fit_recovers_a_known_exponent(exponent):
    pull = gravity(task.at_next_step(DATA.ood.position), DATA.ood.mass[:, None], exponent)
    of_radius, of_mass = task.exponents(3 * pull, DATA.ood)
    assert (of_radius.low, of_radius.high, of_mass.value) == pytest.approx((exponent, exponent, 1), abs=1e-6)


def test_the_choice_falls_on_the_candidate_that_holds_the_force():
    def extract(orbits):
        return {"decoy": readouts.positions(orbits)["positions"], "planted": 30 * task.force(orbits)}

    assert readouts.choose_probe(extract, DATA.train, DATA.validation).layer == "planted"


def test_a_map_is_read_from_other_trajectories_only():
    rng = np.random.default_rng(0)
    points = np.repeat(rng.normal(size=(150, 1, 2)), 12, 1)
    unrelated = np.repeat(rng.normal(size=(150, 1)), 12, 1)
    assert (
        np.corrcoef(readouts.read_from_neighbours(points, points[..., 0]).ravel(), points[..., 0].ravel())[0, 1] > 0.9
    )
    assert np.corrcoef(readouts.read_from_neighbours(points, unrelated).ravel(), unrelated.ravel())[0, 1] < 0.3


def test_relative_weights_give_the_relative_error():
    orbits = BROAD.sample(20, seed=0)
    weighted = task.relative_weights(task.force(orbits)) * (task.force(orbits) ** 2).sum(-1)
    assert np.ptp(weighted) == pytest.approx(0)
