import numpy as np
import pytest
import sympy

from phyip.orbits import best_chance, controls, formulas, manifold, readers, task, worlds
from phyip.orbits.models import backbones
from phyip.orbits.models.transformer import Architecture
from phyip.orbits.system.kepler import gravity
from phyip.orbits.system.populations import BROAD, Population
from phyip.runs.settings import Settings

DATA = task.Data.draw(Settings("smoke"))


def test_the_target_is_the_pull_at_the_position_after_the_last_one_seen():
    orbits = DATA.train
    np.testing.assert_allclose(task.force(orbits)[:, -1], gravity(orbits.position[:, -1], orbits.mass))
    np.testing.assert_allclose(readers.positions(orbits, 2)["positions"][:, -1, :2], task.seen(orbits)[:, -1], 1e-6)
    [batch] = task.batches(orbits, 100)
    np.testing.assert_array_equal(batch.target[batch.mask], task.force(orbits).reshape(-1, 2))


def test_the_splits_share_no_orbit_and_follow_the_seed():
    sizes = np.concatenate(
        [getattr(data, s).size for data in (DATA, task.Data.draw(Settings("smoke", 1))) for s in vars(data)]
    )
    assert len(np.unique(sizes)) == len(sizes)
    assert task.few_labels(DATA.narrow, 0).sum() == 80


@pytest.mark.parametrize("exponent", controls.WRONG_EXPONENTS)
def test_the_fit_recovers_a_known_exponent(exponent):
    of_radius, of_mass = task.exponents(controls.wrong_law(DATA, exponent), DATA.ood)
    assert (of_radius.low, of_radius.high, of_mass.value) == pytest.approx((exponent, exponent, 1), abs=1e-6)


def test_the_choice_falls_on_the_candidate_that_holds_the_force():
    def extract(orbits):
        return {"decoy": readers.positions(orbits)["positions"], "planted": 30 * task.force(orbits)}

    assert readers.choose_probe(extract, DATA.train, DATA.validation).layer == "planted"


def test_the_search_finds_a_logarithmic_code():
    def extract(orbits):
        size = np.linalg.norm(task.force(orbits), axis=-1, keepdims=True)
        return {"planted": np.concatenate([np.log(size), task.force(orbits) / size], -1)}

    found = best_chance.search({"whole": extract}, DATA.train, DATA)
    assert found["choice"] == ("whole", "planted", "log")
    np.testing.assert_allclose(found["ood"], task.force(DATA.ood), atol=1e-5)


def test_a_short_context_is_the_last_three_positions():
    model = backbones.untrained(Architecture("continuous", width=16), 0)
    short, whole = (extract(model, DATA.test)["blocks.5"] for extract in (best_chance.short_blocks, readers.blocks))
    np.testing.assert_allclose(short[:, 0], whole[:, 0], atol=1e-5)
    assert not np.allclose(short[:, 1], whole[:, 1], atol=1e-2)


def test_the_shells_labels_hold_no_exponent_and_its_orbits_obey_the_law():
    orbits = worlds.ending_on_shell(Population(exponent=-2.5), 200, 0)
    np.testing.assert_allclose(task.radius(orbits)[:, -1], worlds.SHELL)
    assert np.ptp(task.radius(orbits)[:, 0]) > 1
    gentle = orbits[orbits.size * (1 - orbits.eccentricity) > 1.2]
    np.testing.assert_allclose(np.gradient(gentle.position, 0.04, axis=1)[:, 1:-1], gentle.velocity[:, 1:-1], atol=0.1)
    np.testing.assert_allclose(np.diff(gentle.position, 2, 1) / 0.04**2, gentle.acceleration[:, 1:-1], atol=0.6)
    assert (np.diff(np.unwrap(np.angle(gentle.position @ [1, 1j]))) > 0).all()


def test_a_map_is_read_from_other_trajectories_only():
    rng = np.random.default_rng(0)
    points = np.repeat(rng.normal(size=(150, 1, 2)), 12, 1)
    unrelated = np.repeat(rng.normal(size=(150, 1)), 12, 1)
    assert (
        np.corrcoef(manifold.read_from_neighbours(points, points[..., 0]).ravel(), points[..., 0].ravel())[0, 1] > 0.9
    )
    assert np.corrcoef(manifold.read_from_neighbours(points, unrelated).ravel(), unrelated.ravel())[0, 1] < 0.3


def test_formulas_are_classified():
    r, mass = sympy.symbols("r M")
    cases = [
        0.9 * mass / r**2,
        (0.1 + r) / r**2 + sympy.sin(r),
        mass * sympy.cos(r) / r**2,
        1 / r - 1 / r**2,
        1 / (r**2 + 1),
    ]
    assert [formulas.has_inverse_square(case) for case in cases] == [True, True, False, False, False]
    assert [formulas.is_newton(case) for case in cases] == [True, False, False, False, False]


def test_relative_weights_give_the_relative_error():
    orbits = BROAD.sample(20, seed=0)
    ratio = readers.squared_error(1.2 * task.force(orbits), orbits, relative=True) / readers.squared_error(
        1.1 * task.force(orbits), orbits, relative=True
    )
    weighted = task.relative_weights(task.force(orbits)) * (task.force(orbits) ** 2).sum(-1)
    assert (ratio, np.ptp(weighted)) == pytest.approx((4, 0))
