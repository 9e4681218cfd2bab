"""Files with the shapes of The Well's three data sets and no physics, for measuring reads and memory."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import yaml

from phyip.arrays import Array
from phyip.fluids.system.well.writer import write_run


@dataclass(frozen=True, eq=False)
class Shape:
    """A data set's frames in a run, its scalar fields and its cells' centres."""

    frames: int
    scalars: tuple[str, ...]
    axes: dict[str, Array]
    grid_type: str = "cartesian"


SHAPES = {
    "turbulent_radiative_layer_2D": Shape(
        101, ("density", "pressure"), {"x": np.linspace(-0.5, 0.5, 128), "y": np.linspace(-1, 2, 384)}
    ),
    "supernova_explosion_64": Shape(59, ("density", "pressure", "temperature"), dict.fromkeys("xyz", np.arange(64.0))),
    "convective_envelope_rsg": Shape(
        100,
        ("density", "energy", "pressure"),
        {
            "r": np.geomspace(300, 6700, 513)[1::2],
            "theta": np.linspace(np.pi / 4, 3 * np.pi / 4, 257)[1::2],
            "phi": np.linspace(0, np.pi, 513)[1::2],
        },
        "spherical",
    ),
}


def write_stand_in(folder: Path, name: str, split: str, *, frames: int, filled: bool = False) -> Path:
    """Write one run as a sparse file, which reads as zeros, and return it. If `filled`, its density and pressure are 1.

    The data set is `folder / name`, and gets a `stats.yaml`.
    """
    shape, path = SHAPES[name], folder / name / "data" / split / "run.hdf5"
    grid = tuple(map(len, shape.axes.values()))
    path.parent.mkdir(parents=True)
    empty = dict.fromkeys(shape.scalars, np.empty((0, *grid))) | {"velocity": np.empty((0, *grid, len(grid)))}
    options = {"boundaries": ["open"] * len(grid), "parameters": {}, "grid_type": shape.grid_type}
    write_run(path, name, empty, times=range(frames), axes=shape.axes, **options)  # type: ignore[arg-type]
    with h5py.File(path, "r+") as file:
        for field, values in empty.items():
            group = file[f"t{values.ndim - 1 - len(grid)}_fields"]
            attributes = dict(group.pop(field).attrs)
            hole = group.create_dataset(field, (1, frames, *values.shape[1:]), "f4", fill_time="never")
            hole.attrs.update(attributes)
            # HDF5 gives a field its place in the file only when some of it is written.
            hole[(-1,) * hole.ndim] = 0
            for frame in range(frames) if filled and field in ("density", "pressure") else ():
                hole[0, frame] = np.ones(grid, np.float32)
    ones = dict.fromkeys(shape.scalars, 1.0) | {"velocity": [1.0] * len(grid)}
    (folder / name / "stats.yaml").write_text(yaml.safe_dump({"mean": ones, "std": ones}), encoding="utf-8")
    return path
