"""Write runs in The Well's format."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np
import yaml

from phyip.arrays import Array
from phyip.files import atomic
from phyip.fluids.system.well.reader import Reader

_STEADY = {"sample_varying": False, "time_varying": False}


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
            file["dimensions"].create_dataset(axis, data=values, dtype="f4").attrs.update(_STEADY)
        for (axis, values), boundary in zip(axes.items(), boundaries, strict=True):
            group = file.create_group(f"boundary_conditions/{axis}_{boundary}")
            group.attrs.update(_STEADY, associated_dims=[axis], associated_fields=[], bc_type=boundary.upper())
            group["mask"] = np.isin(np.arange(len(values)), (0, len(values) - 1))
        file.create_group("scalars").attrs["field_names"] = list(parameters)
        for scalar, value in parameters.items():
            file["scalars"].create_dataset(scalar, data=value, dtype="f4").attrs.update(_STEADY)
        for order in range(3):
            group = file.create_group(f"t{order}_fields")
            group.attrs["field_names"] = names = [f for f, v in fields.items() if v.ndim == 1 + len(axes) + order]
            for field in names:
                attributes = {"dim_varying": [True] * len(axes), "sample_varying": True, "time_varying": True}
                group.create_dataset(field, data=fields[field][None], dtype="f4").attrs.update(attributes)


def _mean_and_std(blocks: Iterable[Array]) -> tuple[Array, Array]:
    rows = (np.moveaxis(block, 1, 0).reshape(block.shape[1], -1).astype(float) for block in blocks)
    count, total, squares = np.sum([[(row**power).sum(1) for power in range(3)] for row in rows], axis=0)
    return total / count, np.sqrt(squares / count - (total / count) ** 2)


def write_statistics(root: Path, split: str) -> None:
    """Write `stats.yaml` from one split of a data set that phyip made."""
    reader = Reader(str(root), split)
    places = [(run, start) for run in range(len(reader.runs)) for start in reader.starts(run)]
    moments = (
        *_mean_and_std(reader.piece(*place).fields for place in places),
        *_mean_and_std(np.diff(reader.piece(*place).fields, axis=0) for place in places),
    )
    scalars = reader.channels[: -len(reader.grid)]
    tables = {
        name: dict(zip(scalars, values.tolist(), strict=False)) | {"velocity": values[len(scalars) :].tolist()}
        for name, values in zip(("mean", "std", "mean_delta", "std_delta"), moments, strict=True)
    }
    with atomic(root / "stats.yaml") as scratch:
        scratch.write_text(yaml.safe_dump(tables), encoding="utf-8")
