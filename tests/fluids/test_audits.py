import numpy as np
import pytest

from phyip import fluids
from phyip.runs.settings import Settings

SMOKE = Settings("smoke", device="cpu")


@pytest.mark.parametrize("max_cells", [0, 16])
def test_a_frames_derivatives_have_their_closed_forms(layer, max_cells):
    case = fluids.choose(SMOKE, layer, max_cells=max_cells)["layer"]
    sides = [
        low + width * (np.arange(n) + 0.5) / n for n, low, width in zip(case.grid, (-0.5, -1), (1, 3), strict=True)
    ]
    x, y = np.meshgrid(*sides, indexing="ij")
    gas = fluids.Frame.of(case, np.array([[2 + 0 * x, 10 + 2 * x + 3 * y, x, 4 * y]]))
    np.testing.assert_allclose((gas.v * gas.gradient(gas.P)).sum(0)[0], 2 * x + 12 * y, atol=1e-4)
    np.testing.assert_allclose(gas.divergence(gas.v), 5, atol=1e-4)


def test_cell_samples_hold_a_law_of_their_last_frame_in_each_patch_and_keep_runs_apart(copy_of):
    case = fluids.choose(SMOKE, copy_of("turbulent_radiative_layer_2D", copies=4))["layer"]
    fit, tests = fluids.cell_samples(case, fluids.input_channels(case), (4, 6), lambda gas: gas.rho * gas.P)
    ids = [{batch.ids[0] for batch in split} for split in (fit, *tests.values())]
    assert (sorted(map(len, ids)), len(set.union(*ids))) == ([8, 12, 12], 32)
    for batch, again in zip(fit, fit, strict=True):
        law = (batch.inputs[:, -4] * batch.inputs[:, -3]).numpy()
        np.testing.assert_allclose(batch.target, law.reshape(-1, 4, 8, 6, 8).mean((2, 4)), rtol=1e-5)
        np.testing.assert_array_equal(batch.target, again.target)
