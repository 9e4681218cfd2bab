from importlib.resources import files

import numpy as np
import pytest
from skyfield.api import load, load_file

from phyip import InputError
from phyip.orbits import planets
from phyip.orbits.planets import PLANETS, Planet, heliocentric, planet_names
from phyip.orbits.simulation import CONTEXT, LONG_STEP, SHORT_STEP


@pytest.mark.parametrize("name", PLANETS)
def test_positions_match_skyfield(name):
    kernel = load_file(str(files("skyfield_data") / "data" / "de421.bsp"))
    time = load.timescale(builtin=True).tdb_jd(2451545.0 + 10 * 365.25)
    expected = (kernel[f"{name} barycenter"] - kernel["sun"]).at(time)
    kernel.close()
    position, velocity = heliocentric(name, np.array([2010.0]))
    np.testing.assert_allclose(position[0], expected.position.au, atol=1e-9)
    np.testing.assert_allclose(velocity[0], 365.25 * expected.velocity.au_per_d, atol=1e-9)


def test_mean_orbits_are_the_textbook_ones():
    planets = [Planet.named(name) for name in PLANETS]
    assert [p.size for p in planets] == pytest.approx([0.387, 0.723, 1, 1.524, 5.203, 9.537, 19.19, 30.07], rel=3e-3)
    assert planets[0].eccentricity == pytest.approx(0.2056, abs=1e-3)
    assert [p.suited_step for p in planets] == [SHORT_STEP] * 4 + [LONG_STEP] * 4


@pytest.mark.parametrize("name", PLANETS)
def test_a_rescaled_planet_obeys_newtons_law_in_model_units(name):
    orbits = Planet.named(name).windows(np.array([1950.0, 2000.0]), Planet.named(name).period / 400)
    measured = np.diff(orbits.position, 2, 1) / 0.04**2
    error = np.linalg.norm(measured - orbits.acceleration[:, 1:-1], axis=-1) / np.linalg.norm(measured, axis=-1)
    # Jupiter's pull on the Sun is a few percent of the Sun's pull on the outermost planets.
    assert error.max() < (0.07 if name in PLANETS[-2:] else 0.01)
    x, v = orbits.position[:, 0], orbits.velocity[:, 0]
    assert (x[:, 0] * v[:, 1] > x[:, 1] * v[:, 0]).all()


def test_windows_never_overlap():
    for step in (SHORT_STEP, LONG_STEP):
        assert np.diff(planets._starts(Planet.named("Neptune"), step, 3)).min() >= step * CONTEXT
    assert [len(part) for part in planets.split_windows("Neptune", 0)] == [1, 11]


@pytest.mark.parametrize("typed", ["mars, VENUS", " Venus Mars ", ["Mars", "venus", "Mars"]])
def test_planets_as_people_type_them(typed):
    assert planet_names(typed) == ["Venus", "Mars"]


@pytest.mark.parametrize("typed", ["Pluto", "", 3, []])
def test_an_unknown_planet_lists_the_known(typed):
    with pytest.raises(InputError, match=r"^Unknown planet .*Choose from: Mercury, .*Neptune\.$"):
        planet_names(typed)
