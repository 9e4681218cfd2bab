import numpy as np
import pytest
import rebound
from hypothesis import given
from hypothesis import strategies as st

from phyip import InputError
from phyip.orbits.simulation import (
    BROAD,
    NARROW,
    OOD,
    Elements,
    G,
    Population,
    eccentric_anomaly,
    gravity,
    integrate,
    potential,
    propagate,
)

angles = st.floats(0, 2 * np.pi)
orbits = st.builds(Elements, st.floats(1, 100), st.floats(0.3, 30), st.floats(0, 0.99), angles, angles)


def cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def test_systems_of_several_planets_match_rebound():
    elements, times = Population(eccentricity=(0, 0.9)).elements(3, planets=4, seed=0), np.linspace(0, 5, 6)
    position, velocity = propagate(elements, times)
    assert position.shape == (3, 4, 6, 2)
    for system, fields in enumerate(np.stack(elements.arrays(), -1)):
        simulation = rebound.Simulation()
        simulation.add(m=fields[0, 0])
        for _, a, e, periapsis, phase in fields:
            simulation.add(a=a, e=e, omega=periapsis, M=phase)
        for index, time in enumerate(times):
            simulation.integrate(time)
            planets = simulation.particles[1:]
            np.testing.assert_allclose(position[system, :, index], [p.xyz[:2] for p in planets], atol=1e-8)
            np.testing.assert_allclose(velocity[system, :, index], [p.vxyz[:2] for p in planets], atol=1e-7)


@given(orbits)
def test_energy_momentum_and_periapsis_are_conserved(orbit):
    x, v = propagate(orbit, np.linspace(0, 40, 50))
    r, momentum = np.linalg.norm(x, axis=-1), cross(x, v)
    np.testing.assert_allclose((v**2).sum(-1) / 2 - orbit.gm / r, -orbit.gm / (2 * orbit.size), rtol=1e-9)
    np.testing.assert_allclose(momentum**2, orbit.gm * orbit.size * (1 - orbit.eccentricity**2), rtol=1e-9)
    runge_lenz = (v[:, 1] - 1j * v[:, 0]) * momentum / orbit.gm - (x[:, 0] + 1j * x[:, 1]) / r
    np.testing.assert_allclose(runge_lenz, orbit.eccentricity * np.exp(1j * orbit.periapsis), atol=1e-9)


@given(st.floats(0, 0.999999))
def test_keplers_equation_is_solved(e):
    mean = np.linspace(0, 6.28, 200)
    anomaly = eccentric_anomaly(mean, np.array(e))
    np.testing.assert_allclose(anomaly - e * np.sin(anomaly), mean, atol=1e-11)


@pytest.mark.parametrize("exponent", [-1.5, -2, -2.5])
def test_the_acceleration_is_the_second_derivative(exponent):
    drawn = Population(exponent=exponent).sample(20, seed=0, length=3, step=1e-4)
    np.testing.assert_allclose(np.diff(drawn.position, 2, 1)[:, 0] / 1e-8, drawn.acceleration[:, 1], atol=1e-3)
    size = np.linalg.norm(gravity(np.array([[1.0, 0], [0, 2]]), 3.0, exponent), axis=-1)
    assert size == pytest.approx([3, 3 * 2**exponent])


def test_the_integrator_gives_keplers_orbits_at_exponent_minus_2():
    elements = BROAD.elements(200, seed=1)
    exact = propagate(elements, 0.04 * np.arange(25))[0]
    np.testing.assert_allclose(integrate(elements, -2, 0.04, 25)[0], exact, atol=1e-4)


@pytest.mark.parametrize("exponent", [-1.5, -2.5])
def test_other_worlds_conserve_energy_and_turn_at_the_same_radii(exponent):
    drawn = Population(exponent=exponent, size=(0.9, 1.1)).sample(10, seed=0, length=300, step=0.01)
    r = np.linalg.norm(drawn.position, axis=-1)
    energy = (drawn.velocity**2).sum(-1) / 2 + potential(r, G * drawn.mass[:, None], exponent)
    np.testing.assert_allclose(energy / energy[:, :1], 1, rtol=1e-7)
    np.testing.assert_allclose(r.max(1), drawn.size * (1 + drawn.eccentricity), rtol=1e-3)


def observable(drawn):
    """Mass, size and eccentricity, worked out from the motion and not from the labels."""
    x, v, a = drawn.position[:, 0], drawn.velocity[:, 0], drawn.acceleration[:, 0]
    r = np.linalg.norm(x, axis=-1)
    gm = np.linalg.norm(a, axis=-1) * r**2
    size = 1 / (2 / r - (v**2).sum(-1) / gm)
    return np.stack([gm / G, size, np.sqrt(np.maximum(1 - cross(x, v) ** 2 / (gm * size), 0))], -1)


def test_every_ood_orbit_lies_outside_pretraining():
    low, high = np.array([BROAD.star_mass, BROAD.size, BROAD.eccentricity]).T

    def outside(population):
        found = observable(population.sample(300, seed=0, length=1))
        return ((found < low - 1e-9) | (found > high + 1e-9)).any(1)

    assert len(OOD) == 50
    assert all(outside(population).all() for population in OOD.values())
    assert not outside(BROAD).any()
    assert not outside(NARROW).any()


def test_planets_of_a_system_share_their_star():
    mass = BROAD.sample(5, planets=3, seed=0).mass.reshape(5, 3)
    assert (mass == mass[:, :1]).all()
    assert len(set(mass[:, 0])) == 5


@pytest.mark.parametrize("fields", [(1, 1, 1.0), (1, -1, 0), (0, 1, 0), (1, np.nan, 0)])
def test_impossible_elements_are_refused(fields):
    with pytest.raises(InputError):
        Elements(*fields)
