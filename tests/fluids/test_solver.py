import numba
import numpy as np
import pandas as pd
import pytest

from phyip import InputError
from phyip.fluids import solver
from phyip.fluids.flows import FLOWS
from phyip.fluids.solver import Box, Gas


def test_the_exact_tube_has_the_textbook_plateaus():
    # Toro, Riemann Solvers and Numerical Methods for Fluid Dynamics, test 1.
    density = solver.exact_sod(np.array([0.1, 0.6, 0.8, 0.9]), 0.2)
    np.testing.assert_allclose(density, [1, 0.42632, 0.26557, 0.125], atol=1e-5)


def test_the_tube_converges_on_the_exact_solution():
    coarse, fine = (np.abs(run["computed"] - run["exact"]).mean() for run in map(solver.sod, (100, 400)))
    assert fine < 0.002
    assert fine < coarse / 3


def test_the_blast_follows_sedovs_law(three_flows):
    found = pd.DataFrame(three_flows.sedov())
    np.testing.assert_allclose(found["computed"], found["exact"], atol=1.5 / 32)
    assert np.polyfit(np.log(found["time"]), np.log(found["computed"]), 1)[0] == pytest.approx(0.4, abs=0.025)


def test_a_smooth_wave_converges_at_second_order(three_flows):
    errors = np.array([three_flows.sound_wave(cells)["error"] for cells in (32, 64, 128)])
    np.testing.assert_allclose(np.log2(errors[:-1] / errors[1:]), 2, atol=0.15)


def test_a_vortex_comes_back_to_where_it_started():
    box = Box((48, 48), (-5, -5), 10, ("periodic",) * 2)
    x, y = box.centres()
    swirl = 5 / (2 * np.pi) * np.exp((1 - x**2 - y**2) / 2)
    start = (1 - swirl**2 / 7) ** 2.5  # isentropic, at a gamma of 1.4
    gas = Gas(box, start, [1 - swirl * y, 1 + swirl * x], start**1.4, gamma=1.4)
    gas.advance(10.0)
    assert np.abs(gas.density - start).mean() < 0.1 * np.abs(1 - start).mean()


@pytest.mark.parametrize("seed", range(3))
def test_a_stirred_box_under_gravity_conserves_its_totals_to_round_off(seed):
    box = Box((12, 10, 8), (0, 0, 0), 1.5, ("periodic", "periodic", "wall"))
    density, u, v, w, pressure = np.random.default_rng(seed).uniform(0.5, 1.5, (5, *box.cells))
    gas = Gas(box, density, [u, v, w - 1], pressure, gravity=1)

    def totals():
        energy = gas.conserved[4] + gas.density * box.centres()[2]
        return np.sum([*gas.conserved[:3], energy], axis=(1, 2, 3))

    before = totals()
    gas.advance(5)
    np.testing.assert_allclose(totals(), before, rtol=1e-13)


def test_an_atmosphere_stays_at_rest_and_falls_without_its_pressure():
    box = Box((4, 4, 32), (0, 0, 0), 3 / 8, ("periodic", "periodic", "wall"))
    density = np.exp(-box.centres()[2])
    gas = Gas(box, density, [0, 0, 0], solver.balanced_pressure(density, np.exp(-3), box.spacing), gravity=1)
    gas.advance(20 * 3 / gas.gamma**0.5)  # 20 sound crossings
    assert np.abs(gas.velocity).max() / gas.gamma**0.5 < 1e-13
    gas = Gas(Box((32,), (0,), 1, ("periodic",)), 1, [0], 1, gravity=2)
    gas.advance(0.5)
    np.testing.assert_allclose(gas.velocity, -1)
    np.testing.assert_allclose(gas.pressure, 1, rtol=1e-3)


@pytest.mark.parametrize("axis", range(3))
def test_every_axis_gives_the_same_tube(axis):
    cells = tuple(64 if a == axis else 4 for a in range(3))
    box = Box(cells, (0, 0, 0), cells[0] / 64, ("open",) * 3)
    left = box.centres()[axis] < 0.5
    gas = Gas(box, np.where(left, 1, 0.125), [0, 0, 0], np.where(left, 1, 0.1), gamma=1.4)
    gas.advance(solver.SOD_TIME)
    np.testing.assert_allclose(np.moveaxis(gas.density, axis, -1)[1, 2], solver.sod(64)["computed"], atol=1e-10)


def test_threads_do_not_change_the_result():
    def run(threads):
        numba.set_num_threads(threads)
        gas = FLOWS["blast"].start(np.random.default_rng(0), (12, 12, 12), 1.0, 1.0)
        gas.advance(0.1)
        return gas.conserved

    np.testing.assert_allclose(run(1), run(numba.config.NUMBA_NUM_THREADS), rtol=1e-9, atol=1e-12)


def test_a_near_vacuum_stays_positive():
    box = Box((100,), (0,), 1, ("open",))
    gas = Gas(box, 1, [np.where(box.centres()[0] < 0.5, -6, 6)], 0.4, gamma=1.4)
    gas.advance(0.05)
    assert 0 < gas.density.min() < 0.01
    assert gas.pressure.min() > 0


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="periodic, open, wall"):
        Box((8,), (0,), 1, ("closed",))
    box = Box((8,), (0,), 1, ("open",))
    with pytest.raises(InputError, match="above 0"):
        Gas(box, 1, [0], np.linspace(-1, 1, 8))

    def drain(gas, step):
        gas.conserved[4] -= 10

    with pytest.raises(InputError, match="turns negative"):
        Gas(box, 1, [0], 1, source=drain).advance(1)


def evolved(name, cells, time, *values):
    gas = FLOWS[name].start(np.random.default_rng(0), cells, *values)
    gas.advance(time)
    return gas


def test_heating_drives_convection_that_carries_heat_upwards():
    heated, unheated = (evolved("convection", (16, 16, 8), 25, heating) for heating in (0.004, 0))
    rising, temperature = heated.velocity[2, :, :, 2], (heated.pressure / heated.density)[:, :, 2]
    assert heated.velocity[2].std() > 4 * unheated.velocity[2].std()
    assert np.corrcoef(rising.ravel(), temperature.ravel())[0, 1] > 0.3


def test_the_layer_rolls_up_and_fast_cooling_removes_the_mixed_gas():
    fast, slow = (evolved("layer", (32, 96), 14, tcool) for tcool in (0.03, 3.16))
    mixed = [np.mean((gas.density > 3) & (gas.density < 30)) for gas in (fast, slow)]
    assert slow.density.std(0).max() > 20
    assert mixed[0] < mixed[1]


def test_the_blast_keeps_its_energy_unless_it_cools():
    def energy(time, cooling):
        stirred = FLOWS["blast"].start(np.random.default_rng(0), (16,) * 3, 2, cooling)
        # At rest, since the stirring would carry energy through the open faces.
        gas = Gas(stirred.box, stirred.density, [0 * stirred.density] * 3, stirred.pressure, source=stirred.source)
        gas.advance(time)
        return gas.conserved[4].sum()

    start, kept, cooled = energy(0, 0), energy(0.1, 0), energy(0.1, 2)
    assert kept == pytest.approx(start, rel=1e-6)
    assert cooled < 0.9 * kept


def test_a_blasts_frames_come_at_times_of_its_own():
    flow = FLOWS["blast"]
    first, second = (np.array(flow.times_of((run,))) for run in (0, 1))
    assert first[[0, -1]] == pytest.approx(second[[0, -1]]) == [flow.times[0], flow.times[-1]]
    assert np.diff(first).min() > 0
    assert np.abs(first / second - 1).max() > 0.1
    assert FLOWS["layer"].times_of((0,)) == FLOWS["layer"].times
