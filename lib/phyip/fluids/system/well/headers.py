"""What a split's files say about themselves. Bad files are named here, before any long work starts."""

from dataclasses import dataclass
from typing import Any

import fsspec
import h5py
import numpy as np

from phyip.errors import InputError

AGAIN = "Download it again with the-well-download."
# macOS leaves a small file of this prefix beside each one that it copies to another disk.
SHADOW = "/._"


@dataclass(frozen=True)
class Run:
    """One trajectory: its file, its number of frames, and the values of the simulation's parameters."""

    file: str
    frames: int
    parameters: dict[str, float]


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


def _describe(file: h5py.File, name: str) -> tuple[dict[str, Any], list[Run]]:
    dimensions, scalars = file["dimensions"], file["scalars"]
    groups = [file[f"t{order}_fields"] for order in range(3)]
    layout = {
        "data set": file.attrs["dataset_name"],
        "grid": [dimensions[axis].shape[-1] for axis in dimensions.attrs["spatial_dims"]],
        "fields": [group[field].name.split("/")[-1] for group in groups for field in group.attrs["field_names"]],
    }
    count = int(file.attrs["n_trajectories"])
    constant = [scalar for scalar in scalars.attrs["field_names"] if not scalars[scalar].attrs["time_varying"]]
    values = {scalar: np.broadcast_to(scalars[scalar][()], count) for scalar in constant}
    frames = dimensions["time"].shape[-1]
    return layout, [Run(name, frames, {k: float(v[run]) for k, v in values.items()}) for run in range(count)]


def read(root: str, split: str) -> tuple[str, list[Run]]:
    """The data set's name, and every run of a split, in the loader's order."""
    system, layouts, runs = fsspec.url_to_fs(root)[0], {}, []
    for name in files(root, split):
        try:
            with system.open(name, "rb") as stream, h5py.File(stream, "r") as file:
                layouts[name], more = _describe(file, name)
        except OSError as error:
            raise InputError(f"{name} is truncated or is not an HDF5 file ({error}). {AGAIN}") from None
        except KeyError as error:
            raise InputError(f"{name} lacks a part of The Well's format ({error.args[0]}). {AGAIN}") from None
        runs += more
        first, expected = next(iter(layouts.items()))
        for part, found in layouts[name].items():
            if found != expected[part]:
                raise InputError(
                    f"{name} has {part} {found}, and {first} has {expected[part]}. "
                    "Move the odd file out of the folder, or download it again."
                )
    return str(expected["data set"]), runs
