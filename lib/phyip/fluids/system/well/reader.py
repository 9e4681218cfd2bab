"""One split of a data set, streamed through the_well's loader a few frames at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.fluids.system.well import headers
from phyip.fluids.system.well.geometry import cell_volumes, coarse_volumes, coarsen

HISTORY = 4  # frames that a model sees
PIECE_BYTES = 16_000_000


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive frames of one run.

    Attributes:
        run: Its index in the split.
        start: The index of the first frame.
        fields: Of shape (frames, channels, cells...), in the file's units.
        times: Of each frame. They need not be evenly spaced.
    """

    run: int
    start: int
    fields: Array
    times: Array

    def windows(self) -> tuple[Array, Array]:
        """Every `HISTORY` frames, of shape (windows, HISTORY, channels, cells...), and the frame after each."""
        ends = range(HISTORY, len(self.fields))
        return np.stack([self.fields[end - HISTORY : end] for end in ends]), self.fields[HISTORY:]


class Reader:
    """A split in The Well's format. Files are only ever opened for reading.

    Args:
        root: The folder or address that holds `data/`.
        split: `train`, `valid` or `test`.
        grid: Average the fields onto this many cells along each axis.

    Attributes:
        runs: Each trajectory's file, length and parameters.
        channels: The names of the fields that vary in time, as the loader orders them.
        volumes: Of the cells.
    """

    def __init__(self, root: str, split: str, grid: Sequence[int] | None = None) -> None:
        from the_well.data import WellDataset

        _, self.runs = headers.read(root, split)
        shortest = min(self.runs, key=lambda run: run.frames)
        if shortest.frames <= HISTORY:
            raise InputError(f"{shortest.file} has {shortest.frames} frames. Give runs of at least {HISTORY + 1}.")

        def loader(frames: int) -> WellDataset:
            return WellDataset(
                path=f"{root}/data/{split}",
                n_steps_input=frames - 1,
                exclude_filters=[headers.SHADOW],
                normalize_time_grid=False,
                boundary_return_type=None,
                max_cache_size=0,  # or it keeps a copy of the grid for every file
            )

        self._loader, self._span = loader(HISTORY + 1), HISTORY + 1
        about, file = self._loader.metadata, self.runs[0].file
        self.channels: list[str] = [name for names in about.field_names.values() for name in names]
        self.grid = tuple(grid or about.spatial_resolution)
        fine = about.spatial_resolution
        if len(self.grid) != len(fine) or any(
            cells < 1 or whole % cells for whole, cells in zip(fine, self.grid, strict=True)
        ):
            raise InputError(f"{file} has {list(fine)} cells. Give a grid that divides them, not {list(self.grid)}.")
        points = self._sample(0, 0)["space_grid"].astype(float)
        centres = [np.moveaxis(points[..., a], a, 0).reshape(fine[a], -1)[:, 0] for a in range(len(fine))]
        self._volumes = cell_volumes(centres, about.grid_type, file)
        self.volumes = coarse_volumes(self._volumes, self.grid)
        fitting = PIECE_BYTES // (4 * len(self.channels) * self._volumes.size)
        self._span = int(np.clip(fitting, HISTORY + 1, shortest.frames))
        self._loader = loader(self._span)

    def require(self, channels: Iterable[str]) -> list[int]:
        """The index of each of `channels`."""
        if missing := [name for name in channels if name not in self.channels]:
            raise InputError(
                f"{self.runs[0].file} has no field {', '.join(missing)}, only {', '.join(self.channels)}. "
                "Use a complete copy of the data set that the model was trained on."
            )
        return [self.channels.index(name) for name in channels]

    def starts(self, run: int) -> range:
        """Where the pieces of a run start. They overlap so that each window lies in exactly one."""
        return range(0, self.runs[run].frames - HISTORY, self._span - HISTORY)

    def piece(self, run: int, start: int) -> Piece:
        """Read the piece that starts at one of `starts(run)`."""
        first = min(start, self.runs[run].frames - self._span)
        sample = self._sample(run, first)
        fields = np.moveaxis(np.concatenate([sample["input_fields"], sample["output_fields"]]), -1, 1)[start - first :]
        times = np.concatenate([sample["input_time_grid"], sample["output_time_grid"]])[start - first :]
        finite = np.isfinite(fields).reshape(*fields.shape[:2], -1).all(-1)
        if not finite.all():
            frame, channel = np.argwhere(~finite)[0]
            raise InputError(
                f"{self.runs[run].file} holds NaN or infinity in {self.channels[channel]}, at frame {start + frame}. "
                "Download it again, or move it out of the folder."
            )
        return Piece(run, start, coarsen(np.ascontiguousarray(fields, np.float32), self._volumes, self.grid), times)

    def _sample(self, run: int, first: int) -> dict[str, Array]:
        index = sum(earlier.frames - self._span + 1 for earlier in self.runs[:run]) + first
        try:
            return {name: tensor.numpy() for name, tensor in self._loader[index].items()}
        except (OSError, KeyError, IndexError, RuntimeError) as error:
            raise InputError(f"{self.runs[run].file} cannot be read ({error}). {headers.AGAIN}") from None
