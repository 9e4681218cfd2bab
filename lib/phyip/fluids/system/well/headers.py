"""What a split's files say about themselves. Bad files are named here, before any long work starts."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import fsspec
import h5py
import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError

AGAIN = "Download it again with the-well-download."
# macOS leaves a small file of this prefix beside each one that it copies to another disk.
SHADOW = "/._"
HEADER_BLOCK = 2**16  # bytes fetched at a time from an address


@dataclass(frozen=True)
class Run:
    """One trajectory: its file, its number of frames, its parameters, its row in the file and its frames' times."""

    file: str
    frames: int
    parameters: dict[str, float]
    row: int = 0
    times: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Header:
    """What the files of a split share, and their runs. Channels and runs are in the order of the_well's loader."""

    name: str
    grid_type: str
    centres: list[Array]
    channels: list[str]
    runs: list[Run]


def files(root: str, split: str) -> dict[str, dict[str, Any]]:
    """The HDF5 files of a split, in the loader's order, each with its size and date."""
    system, folder = fsspec.url_to_fs(f"{root}/data/{split}")
    found = system.glob(f"{folder}/*.h5", detail=True) | system.glob(f"{folder}/*.hdf5", detail=True)
    if not (found := {name: about for name, about in sorted(found.items()) if SHADOW not in name}):
        raise InputError(
            f"{root}/data/{split} holds no HDF5 file. Download that split with: "
            f"the-well-download --base-path DIR --dataset NAME --split {split}"
        )
    return found


def stamp(about: dict[str, Any]) -> tuple[object, ...]:
    """What changes when a file does. On the Hub a file has a hash in place of a date."""
    return about["size"], about.get("mtime", about.get("blob_id"))


def _describe(file: h5py.File, name: str) -> tuple[dict[str, Any], Header]:
    dimensions, scalars, count = file["dimensions"], file["scalars"], int(file.attrs["n_trajectories"])
    axes = list(dimensions.attrs["spatial_dims"])
    centres = [np.atleast_2d(dimensions[axis][()])[0].astype(float) for axis in axes]
    groups = [file[f"t{order}_fields"] for order in range(3)]
    fields = [
        (order, field, group[field]) for order, group in enumerate(groups) for field in group.attrs["field_names"]
    ]
    channels = [
        f"{field}_{''.join(parts)}" if parts else field
        for order, field, values in fields
        for parts in product(axes, repeat=order)
        if values.attrs["time_varying"]
    ]
    constant = [scalar for scalar in scalars.attrs["field_names"] if not scalars[scalar].attrs["time_varying"]]
    values = {scalar: np.broadcast_to(scalars[scalar][()], count) for scalar in constant}
    times = np.broadcast_to(dimensions["time"][()], (count, dimensions["time"].shape[-1])).tolist()
    runs = [
        Run(name, len(times[row]), {k: float(v[row]) for k, v in values.items()}, row, tuple(times[row]))
        for row in range(count)
    ]
    header = Header(str(file.attrs["dataset_name"]), file.attrs["grid_type"], centres, channels, runs)
    return {"data set": header.name, "grid": [*map(len, centres)], "fields": [field for _, field, _ in fields]}, header


def read(root: str, split: str) -> Header:
    """The header of a split, from all its files. No field is read."""
    system, layouts, runs = fsspec.url_to_fs(root)[0], {}, []
    for name in files(root, split):
        try:
            with (
                system.open(name, "rb", block_size=HEADER_BLOCK, cache_type="blockcache") as stream,
                h5py.File(stream, "r") as file,
            ):
                layouts[name], header = _describe(file, name)
        except OSError as error:
            raise InputError(f"{name} is truncated or is not an HDF5 file ({error}). {AGAIN}") from None
        except KeyError as error:
            raise InputError(f"{name} lacks a part of The Well's format ({error.args[0]}). {AGAIN}") from None
        runs += header.runs
        first, expected = next(iter(layouts.items()))
        for part, found in layouts[name].items():
            if found != expected[part]:
                raise InputError(
                    f"{name} has {part} {found}, and {first} has {expected[part]}. "
                    "Move the odd file out of the folder, or download it again."
                )
    return replace(header, runs=runs)
