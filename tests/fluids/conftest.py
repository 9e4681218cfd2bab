from types import SimpleNamespace

import huggingface_hub
import numba
import numpy as np
import pytest

from phyip.fluids.reader import write_statistics
from phyip.fluids.well import write_run

# The real data sets' names, fields in their stored order, and parameters, on small grids.
LAYOUTS = {
    "turbulent_radiative_layer_2D": {
        "scalars": ["density", "pressure"],
        "axes": {"x": np.linspace(-0.5, 0.5, 33)[:-1] + 1 / 64, "y": np.linspace(-1, 2, 49)[:-1] + 1 / 32},
        "runs": [{"tcool": value} for value in (0.0316, 0.0562, 0.1778, 0.3162, 1.0)],
    },
    "convective_envelope_rsg": {
        "scalars": ["energy", "density", "pressure"],
        "axes": {
            "r": np.geomspace(3, 60, 65)[1::2],
            "theta": np.linspace(np.pi / 4, 3 * np.pi / 4, 33)[1::2],
            "phi": np.linspace(0, np.pi, 33)[1::2],
        },
        "runs": [{}, {}],
        "grid_type": "spherical",
    },
    "supernova_explosion_64": {
        "name": "supernova_explosion",
        "scalars": ["density", "pressure", "temperature"],
        "axes": {axis: np.arange(16.0) for axis in "xyz"},
        "runs": [{"Msun": 1.0, "rho0": 44.5}] * 2,
        "uneven": True,
    },
}


def write_copy(folder, name, frames=8, copies=1):
    layout, rng, root = LAYOUTS[name], np.random.default_rng(0), folder / name
    shape = (frames, *map(len, layout["axes"].values()))
    for split in ("train", "valid", "test"):
        (root / "data" / split).mkdir(parents=True)
        for index, parameters in enumerate(layout["runs"] * copies):
            level = rng.uniform(1, 2, (frames, *[1] * (len(shape) - 1)))
            fields = {scalar: level * rng.uniform(1, 2, shape) for scalar in layout["scalars"]}
            write_run(
                root / "data" / split / f"{name}_{index:03}.hdf5",
                layout.get("name", name),
                fields | {"velocity": rng.normal(size=(*shape, len(shape) - 1))},
                times=np.arange(frames) ** (2 if layout.get("uneven") else 1) + index,
                axes=layout["axes"],
                boundaries=["open"] * (len(shape) - 1),
                parameters=parameters,
                grid_type=layout.get("grid_type", "cartesian"),
            )
    write_statistics(root, "train")
    return root


@pytest.fixture(autouse=True)
def _one_thread():
    # Threads that wait for each other are very slow when other tests share the machine.
    numba.set_num_threads(1)


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    """Stands in for the Hub, where every model is at the commit `hub.sha`."""
    found = SimpleNamespace(sha="first")
    monkeypatch.setattr(huggingface_hub, "model_info", lambda *_, **__: found)
    return found


@pytest.fixture
def copy_of(tmp_path):
    """copy_of(name) writes a small data set with the layout of a real one, and returns its folder."""
    return lambda name, folder=tmp_path, **sizes: write_copy(folder, name, **sizes)


@pytest.fixture
def three_flows(chapter_functions):
    return chapter_functions("11")


@pytest.fixture
def probing_fluids(chapter_functions):
    return chapter_functions("12")


@pytest.fixture
def layer(copy_of):
    return copy_of("turbulent_radiative_layer_2D")
