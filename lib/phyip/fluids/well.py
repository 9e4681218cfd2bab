"""The Well's format: listing and fetching a split's HDF5 files, their headers, `stats.yaml`, and writing a run.

A data set is a folder or an address that holds `stats.yaml` and `data/{split}/*.hdf5`. A bad file is named here, with
its remedy, before any long work starts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

import fsspec
import h5py
import numpy as np
import yaml

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.files import atomic, digest, locked
from phyip.progress import notice
from phyip.store import store_folder

SPLITS = ("train", "valid", "test")
DOWNLOAD_AGAIN = "Download it again with the-well-download."
# macOS leaves a small file of this prefix beside each one that it copies to another disk.
SHADOW = "/._"
HEADER_BLOCK = 2**16  # bytes fetched at a time from an address

_CONSTANT = {"sample_varying": False, "time_varying": False}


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
    """What a file, or all the files of a split, hold. Channels and runs are in the order of the_well's loader.

    Attributes:
        name: The data set's.
        grid_type: `cartesian` or `spherical`.
        centres: Of the cells, along each axis.
        fields: The names of the scalar, vector and tensor fields.
        channels: The components of those that vary in time, such as `velocity_x`.
    """

    name: str
    grid_type: str
    centres: list[Array]
    fields: list[str]
    channels: list[str]
    runs: list[Run]

    @property
    def layout(self) -> dict[str, object]:
        """What all the files of a split must share."""
        return {"data set": self.name, "grid": [len(axis) for axis in self.centres], "fields": self.fields}


def is_address(root: str) -> bool:
    """Whether a data set is given as `hf://...` or the like, and not as a folder."""
    return "://" in root


def list_files(root: str, split: str) -> dict[str, dict[str, Any]]:
    """The HDF5 files of a split, in the loader's order, each with fsspec's details of it."""
    system, folder = fsspec.url_to_fs(f"{root}/data/{split}")
    found = system.glob(f"{folder}/*.h5", detail=True) | system.glob(f"{folder}/*.hdf5", detail=True)
    files = {name: details for name, details in sorted(found.items()) if SHADOW not in name}
    if not files:
        raise InputError(
            f"{root}/data/{split} holds no HDF5 file. Download that split with: "
            f"the-well-download --base-path DIR --dataset NAME --split {split}"
        )
    return files


def file_stamp(details: dict[str, Any]) -> tuple[object, ...]:
    """A file's size and date, which change when it does. On the Hub it has a hash in place of a date."""
    return details["size"], details.get("mtime", details.get("blob_id"))


def local_file(root: str, name: str, details: dict[str, Any]) -> str:
    """The path of one of `list_files`. One at an address is fetched whole into the store, since it is read often."""
    if not is_address(root):
        return name
    path = store_folder() / "well" / digest([root, name, file_stamp(details)]) / PurePosixPath(name).name
    with locked(path):
        if not path.exists():
            notice(f"fetching {path.name}, {details['size'] / 1e9:.1f} GB")
            with atomic(path) as scratch:
                fsspec.url_to_fs(root)[0].get_file(name, str(scratch))
    return path.as_posix()


def _runs(file: h5py.File, name: str) -> list[Run]:
    count = int(file.attrs["n_trajectories"])
    scalars = file["scalars"]
    constant = [scalar for scalar in scalars.attrs["field_names"] if not scalars[scalar].attrs["time_varying"]]
    # A value that all trajectories share is stored once.
    values = {scalar: np.broadcast_to(scalars[scalar][()], count) for scalar in constant}
    time = file["dimensions"]["time"]
    runs = []
    for row, times in enumerate(np.broadcast_to(time[()], (count, time.shape[-1])).tolist()):
        parameters = {scalar: float(each[row]) for scalar, each in values.items()}
        runs.append(Run(name, len(times), parameters, row, tuple(times)))
    return runs


def _header(file: h5py.File, name: str) -> Header:
    dimensions = file["dimensions"]
    axes = list(dimensions.attrs["spatial_dims"])
    centres = [np.atleast_2d(dimensions[axis][()])[0].astype(float) for axis in axes]
    fields, channels = [], []
    for rank in range(3):
        group = file[f"t{rank}_fields"]
        for field in group.attrs["field_names"]:
            fields.append(field)
            if group[field].attrs["time_varying"]:
                channels += [f"{field}_{''.join(parts)}" if parts else field for parts in product(axes, repeat=rank)]
    return Header(
        str(file.attrs["dataset_name"]), file.attrs["grid_type"], centres, fields, channels, _runs(file, name)
    )


def _read_one_header(system: fsspec.AbstractFileSystem, name: str) -> Header:
    try:
        with (
            system.open(name, "rb", block_size=HEADER_BLOCK, cache_type="blockcache") as stream,
            h5py.File(stream, "r") as file,
        ):
            return _header(file, name)
    except OSError as error:
        raise InputError(f"{name} is truncated or is not an HDF5 file ({error}). {DOWNLOAD_AGAIN}") from None
    except KeyError as error:
        raise InputError(f"{name} lacks a part of The Well's format ({error.args[0]}). {DOWNLOAD_AGAIN}") from None


def read_header(root: str, split: str) -> Header:
    """The header of a split, with the runs of all its files. No field is read."""
    system, _ = fsspec.url_to_fs(root)
    headers = {name: _read_one_header(system, name) for name in list_files(root, split)}
    first = next(iter(headers))
    expected = headers[first].layout
    runs = []
    for name, header in headers.items():
        for part, found in header.layout.items():
            if found != expected[part]:
                raise InputError(
                    f"{name} has {part} {found}, and {first} has {expected[part]}. "
                    "Move the odd file out of the folder, or download it again."
                )
        runs += header.runs
    return replace(header, runs=runs)


def _by_channel(table: dict[str, object], channels: Sequence[str]) -> Array:
    """A table of `stats.yaml` as one array. It lists a vector's components under the vector's name."""
    # Both a field's name and an axis's may hold underscores, as in `magnetic_field_log_r`.
    fields = dict.fromkeys(
        max((field for field in table if f"{name}_".startswith(f"{field}_")), key=len, default=name)
        for name in channels
    )
    return np.concatenate([np.array(table[field], float).ravel() for field in fields]).reshape(len(channels))


def read_statistics(root: str, channels: Sequence[str]) -> dict[str, Array]:
    """From `stats.yaml`, each channel's `mean`, its `std`, and the `std_delta` of its change between frames.

    Older copies of The Well have no `std_delta`, and `std` then stands for it.
    """
    path = f"{root}/stats.yaml"
    remedy = "Fetch the data set's stats.yaml again, from The Well's repository or with the-well-download."
    try:
        with fsspec.open(path, "rb") as file:
            tables = yaml.safe_load(file.read())
        tables = {"std_delta": tables["std"], **tables}
        found = {name: _by_channel(tables[name], channels) for name in ("mean", "std", "std_delta")}
    except FileNotFoundError:
        raise InputError(f"{path} is missing. {remedy}") from None
    except KeyError as error:
        raise InputError(f"{path} has no entry for {error}. {remedy}") from None
    except (yaml.YAMLError, TypeError, ValueError):
        raise InputError(
            f"{path} does not give a mean and std for {', '.join(channels)}. It may be a saved error page. {remedy}"
        ) from None
    if not np.isfinite(list(found.values())).all() or min(found["std"].min(), found["std_delta"].min()) <= 0:
        raise InputError(f"{path} holds a number that is not finite, or a std that is not above 0. {remedy}")
    return found


def write_run(
    path: Path,
    name: str,
    fields: Mapping[str, Array],
    *,
    times: Sequence[float],
    axes: Mapping[str, Array],
    boundaries: Sequence[str],
    parameters: Mapping[str, float],
    grid_type: str = "cartesian",
) -> None:
    """Write one trajectory. A field has shape (frames, cells...), with one more axis if it is a vector."""
    with h5py.File(path, "w") as file:
        file.attrs.update(parameters, dataset_name=name, grid_type=grid_type, n_trajectories=1)
        file.attrs.update(n_spatial_dims=len(axes), simulation_parameters=list(parameters))
        file.create_group("dimensions").attrs["spatial_dims"] = list(axes)
        for axis, values in {"time": times, **axes}.items():
            file["dimensions"].create_dataset(axis, data=values, dtype="f4").attrs.update(_CONSTANT)
        for (axis, values), boundary in zip(axes.items(), boundaries, strict=True):
            group = file.create_group(f"boundary_conditions/{axis}_{boundary}")
            group.attrs.update(_CONSTANT, associated_dims=[axis], associated_fields=[], bc_type=boundary.upper())
            group["mask"] = np.isin(np.arange(len(values)), (0, len(values) - 1))
        file.create_group("scalars").attrs["field_names"] = list(parameters)
        for scalar, value in parameters.items():
            file["scalars"].create_dataset(scalar, data=value, dtype="f4").attrs.update(_CONSTANT)
        varying = {"dim_varying": [True] * len(axes), "sample_varying": True, "time_varying": True}
        for rank in range(3):
            names = [field for field, values in fields.items() if values.ndim == 1 + len(axes) + rank]
            group = file.create_group(f"t{rank}_fields")
            group.attrs["field_names"] = names
            for field in names:
                group.create_dataset(field, data=fields[field][None], dtype="f4").attrs.update(varying)
