"""One split of a data set, streamed through the_well's loader a few frames at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.files import digest
from phyip.fluids.system.well import headers
from phyip.fluids.system.well.copies import is_address, local_file
from phyip.fluids.system.well.geometry import PATCH, cell_volumes, coarse_volumes, coarsen, physical_cells
from phyip.keys import library_digest
from phyip.store import fetch, store_folder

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
        grid: Average the fields onto this many cells along each axis. Each averaged frame is kept in the store.
        cropped: Leave out the cells that are not physical, which are the envelope's outer half.

    Attributes:
        runs: Each trajectory's file, length and parameters.
        channels: The names of the fields that vary in time, as the loader orders them.
        volumes: Of the cells. One that is not physical has none.
        centres: Of the cells, along each axis.
    """

    def __init__(self, root: str, split: str, grid: Sequence[int] | None = None, *, cropped: bool = False) -> None:
        header = headers.read(root, split)
        self.runs, self.channels, file = header.runs, header.channels, header.runs[0].file
        shortest = min(self.runs, key=lambda run: run.frames)
        if shortest.frames <= HISTORY:
            raise InputError(f"{shortest.file} has {shortest.frames} frames. Give runs of at least {HISTORY + 1}.")
        whole = cell_volumes(header.centres, header.grid_type, file)
        physical = physical_cells(header.name, header.centres[0])
        whole[physical:] = 0
        self._volumes = whole[: PATCH * math.ceil(physical / PATCH)] if cropped else whole
        fine = self._volumes.shape
        self.grid = tuple(grid or fine)
        if len(self.grid) != len(fine) or any(
            cells < 1 or given % cells for given, cells in zip(fine, self.grid, strict=True)
        ):
            raise InputError(f"{file} has {list(fine)} cells. Give a grid that divides them, not {list(self.grid)}.")
        self.volumes = coarse_volumes(self._volumes, self.grid)
        axes = zip(header.centres, fine, self.grid, strict=True)
        self.centres = [along[:given].reshape(cells, -1).mean(1) for along, given, cells in axes]
        self._root, self._files = root, headers.files(root, split)
        self._loaders: dict[tuple[str, int], Any] = {}
        self._at_once = int(np.clip(PIECE_BYTES // (4 * len(self.channels) * whole.size), 1, shortest.frames))
        self._span = int(np.clip(PIECE_BYTES // self.frame_bytes, HISTORY + 1, shortest.frames))

    @property
    def frame_bytes(self) -> int:
        """The size of one frame on `grid`."""
        return 4 * len(self.channels) * self.volumes.size

    @property
    def stored_bytes(self) -> int:
        """What reading the whole split adds to the store: files from an address, and averaged frames."""
        fetched = sum(about["size"] for about in self._files.values()) if is_address(self._root) else 0
        return fetched + (self.grid != self._volumes.shape) * self.frame_bytes * sum(run.frames for run in self.runs)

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

    def piece(self, run: int, start: int, frames: int | None = None) -> Piece:
        """Read the piece that starts at one of `starts(run)`, or so many `frames` from any start."""
        stop = min(start + (frames or self._span), self.runs[run].frames)
        return self._piece(run, start, stop, [])

    def pieces(self, run: int) -> Iterator[Piece]:
        """Every piece of a run. The frames that two of them share are read once."""
        known: Array | list[Array] = []
        for start in self.starts(run):
            piece = self._piece(run, start, min(start + self._span, self.runs[run].frames), known)
            known = piece.fields[-HISTORY:]
            yield piece

    def _piece(self, index: int, start: int, stop: int, known: Array | list[Array]) -> Piece:
        run, fields = self.runs[index], np.empty((stop - start, len(self.channels), *self.grid), np.float32)
        for place, frame in enumerate(known):
            fields[place] = frame
        read, step = (self._read, self._at_once) if self.grid == self._volumes.shape else (self._averaged, 1)
        for first in range(len(known), len(fields), step):
            fields[first : first + step] = read(run, start + first, min(step, len(fields) - first))
        return Piece(index, start, fields, np.array(run.times[start:stop]))

    @cached_property
    def _recipe(self) -> list[object]:
        return [self._root, self.grid, self._volumes.shape, library_digest([Path(__file__)])]

    def _averaged(self, run: headers.Run, first: int, count: int) -> Array:
        def average() -> Array:
            return coarsen(self._read(run, first, count), self._volumes, self.grid)

        folder = store_folder() / "well" / digest([self._recipe, run.file, headers.stamp(self._files[run.file])])
        return fetch(folder / f"{run.row}-{first}-{count}.npz", average)

    def _read(self, run: headers.Run, first: int, count: int) -> Array:
        from the_well.data import WellDataset

        file = local_file(self._root, run.file, self._files[run.file])
        key = (file.rpartition("/")[0], count)
        try:
            if key not in self._loaders:
                self._loaders[key] = WellDataset(
                    path=key[0],
                    exclude_filters=[headers.SHADOW],
                    n_steps_input=count,
                    n_steps_output=0,
                    return_grid=False,
                    boundary_return_type=None,
                    max_cache_size=0,
                )
            loader = self._loaders[key]
            earlier = max(0, loader.file_index_offsets[loader.files_paths.index(file)])
            sample = loader[earlier + run.row * (run.frames - count + 1) + first]
        except (OSError, KeyError, IndexError, RuntimeError) as error:
            raise InputError(f"{file} cannot be read ({error}). {headers.AGAIN}") from None
        fields = np.moveaxis(sample["input_fields"].numpy()[:, : len(self._volumes)], -1, 1).astype(np.float32, "C")
        if not (finite := np.isfinite(fields).reshape(*fields.shape[:2], -1).all(-1)).all():
            frame, channel = np.argwhere(~finite)[0]
            raise InputError(
                f"{run.file} holds NaN or infinity in {self.channels[channel]}, at frame {first + frame}. "
                "Download it again, or move it out of the folder."
            )
        return fields
