import numpy as np
import pytest

from phyip.errors import InputError
from phyip.orbits import readings, task
from phyip.orbits.readings import CLOSEST, READINGS, Reading
from phyip.orbits.simulation import BROAD, Elements, G
from phyip.runs.settings import Settings

LONG = task.with_long_step(Settings(device="cpu"))
OOD = task.Data.draw(Settings("smoke")).ood


def test_the_scaled_force_is_1_at_periapsis_and_falls_by_the_inverse_square():
    period, eccentricity = 2.0, 0.5
    size = period ** (2 / 3)
    orbit = BROAD.follow(Elements([G], size, eccentricity), step=period / 24)
    scaled = np.linalg.norm(CLOSEST.labels(orbit), axis=-1)
    assert (scaled.max(), scaled.min()) == pytest.approx((1, 1 / 9))


def test_a_force_is_visible_from_three_bins_on():
    edge = np.sqrt(G * 0.1**2 / (3 * 8 / 384))  # the circle about the Sun with a footprint of 3 bins
    circles = BROAD.follow(Elements(G, edge * np.array([0.99, 1.01]), 0.0), step=0.1)
    assert readings.visible(circles, LONG).tolist() == [True, False]


def test_models_that_can_see_hardly_any_orbit_are_scored_on_all():
    assert 0.4 < CLOSEST.counted(OOD, LONG).mean() < 0.8
    assert CLOSEST.counted(OOD, Settings("smoke")).all()


def test_the_mass_and_g_sets_are_those_whose_mass_is_new():
    kept = Reading("force", "mass and G sets", "pooled").counted(OOD, LONG)
    np.testing.assert_array_equal(kept, (OOD.mass < 0.5) | (OOD.mass > 2))


@pytest.mark.parametrize("reading", READINGS[::2], ids=str)
def test_only_the_counted_orbits_are_scored(reading):
    spoiled = np.where(reading.counted(OOD, LONG)[:, None, None], 1.1, -5) * reading.labels(OOD)
    found = reading.score(spoiled, OOD, LONG)
    assert (found["rho"].value, found["mape"].value) == pytest.approx((1, 10))


def test_only_pooling_notices_a_wrong_size_for_each_orbit():
    resized = task.force_over_peak(OOD)
    within, pooled = (Reading("force", "all 50 sets", each).score(resized, OOD, LONG) for each in readings.POOLINGS)
    assert within["rho"].value == pytest.approx(1)
    assert pooled["rho"].value < 0.6


def test_an_unknown_choice_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match="force over its peak"):
        Reading("peak", "all 50 sets", "pooled")
