"""One split of a data set, streamed through the_well's loader a few frames at a time.

A window is `HISTORY` consecutive frames, from which a model forecasts the next. A piece is as many consecutive frames
as are held in memory together.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.files import atomic, digest
from phyip.fluids import well
from phyip.fluids.quantities import PATCH, cell_volumes, coarse_volumes, coarsen, physical_cells
from phyip.keys import library_digest
from phyip.store import fetch, store_folder

HISTORY = 4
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
        """Every window, of shape (windows, HISTORY, channels, cells...), and the frame after each."""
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
        header = well.read_header(root, split)
        self.runs = header.runs
        self.channels = header.channels
        file = self.runs[0].file
        shortest = min(self.runs, key=lambda run: run.frames)
        if shortest.frames <= HISTORY:
            raise InputError(f"{shortest.file} has {shortest.frames} frames. Give runs of at least {HISTORY + 1}.")

        whole = cell_volumes(header.centres, header.grid_type, file)
        physical = physical_cells(header.name, header.centres[0])
        whole[physical:] = 0
        self._fine_volumes = whole[: PATCH * math.ceil(physical / PATCH)] if cropped else whole
        fine = self._fine_volumes.shape
        self.grid = tuple(grid or fine)
        if len(self.grid) != len(fine) or min(self.grid) < 1 or np.remainder(fine, self.grid).any():
            raise InputError(f"{file} has {list(fine)} cells. Give a grid that divides them, not {list(self.grid)}.")
        self.volumes = coarse_volumes(self._fine_volumes, self.grid)
        axes = zip(header.centres, fine, self.grid, strict=True)
        self.centres = [along[:given].reshape(cells, -1).mean(1) for along, given, cells in axes]

        self._root = root
        self._files = well.list_files(root, split)
        self._averages = self.grid != fine
        self._loaders: dict[tuple[str, int], Any] = {}
        stored_frame_bytes = 4 * len(self.channels) * whole.size
        self._read_frames = int(np.clip(PIECE_BYTES // stored_frame_bytes, 1, shortest.frames))
        self._piece_frames = int(np.clip(PIECE_BYTES // self.frame_bytes, HISTORY + 1, shortest.frames))

    @property
    def frame_bytes(self) -> int:
        """The size of one frame on `grid`."""
        return 4 * len(self.channels) * self.volumes.size

    @property
    def stored_bytes(self) -> int:
        """What reading the whole split adds to the store: files from an address, and averaged frames."""
        size = 0
        if well.is_address(self._root):
            size += sum(details["size"] for details in self._files.values())
        if self._averages:
            size += self.frame_bytes * sum(run.frames for run in self.runs)
        return size

    def require(self, channels: Iterable[str]) -> list[int]:
        """The index of each of `channels`."""
        names = list(channels)
        if missing := [name for name in names if name not in self.channels]:
            raise InputError(
                f"{self.runs[0].file} has no field {', '.join(missing)}, only {', '.join(self.channels)}. "
                "Use a complete copy of the data set that the model was trained on."
            )
        return [self.channels.index(name) for name in names]

    def starts(self, run: int) -> range:
        """Where the pieces of a run start. They overlap so that each window lies in exactly one."""
        return range(0, self.runs[run].frames - HISTORY, self._piece_frames - HISTORY)

    def piece(self, run: int, start: int, frames: int | None = None) -> Piece:
        """Read the piece that starts at one of `starts(run)`, or so many `frames` from any start."""
        return self._piece(run, start, frames or self._piece_frames, known=[])

    def pieces(self, run: int) -> Iterator[Piece]:
        """Every piece of a run. The frames that two of them share are read once."""
        known: list[Array] = []
        for start in self.starts(run):
            piece = self._piece(run, start, self._piece_frames, known)
            known = list(piece.fields[-HISTORY:])
            yield piece

    def _piece(self, index: int, start: int, frames: int, known: list[Array]) -> Piece:
        """A piece whose first frames are `known`. It ends early where the run does."""
        run = self.runs[index]
        frames = min(frames, run.frames - start)
        fields = np.empty((frames, len(self.channels), *self.grid), np.float32)
        for place, frame in enumerate(known):
            fields[place] = frame
        if self._averages:
            for place in range(len(known), frames):
                fields[place] = self._averaged(run, start + place)
        else:
            for first in range(len(known), frames, self._read_frames):
                count = min(self._read_frames, frames - first)
                fields[first : first + count] = self._read(run, start + first, count)
        return Piece(index, start, fields, np.array(run.times[start : start + frames]))

    @cached_property
    def _averaging_key(self) -> list[object]:
        return [self._root, self.grid, self._fine_volumes.shape, library_digest([Path(__file__)])]

    def _averaged(self, run: well.Run, frame: int) -> Array:
        def average() -> Array:
            return coarsen(self._read(run, frame, 1), self._fine_volumes, self.grid)[0]

        key = digest([self._averaging_key, run.file, well.file_stamp(self._files[run.file])])
        return fetch(store_folder() / "well" / key / f"{run.row}-{frame}.npz", average)

    def _loader(self, folder: str, count: int) -> Any:
        """the_well's data set over a folder, whose samples are `count` consecutive frames."""
        from the_well.data import WellDataset

        if (folder, count) not in self._loaders:
            self._loaders[folder, count] = WellDataset(
                path=folder,
                exclude_filters=[well.SHADOW],
                n_steps_input=count,
                n_steps_output=0,
                return_grid=False,
                boundary_return_type=None,
                max_cache_size=0,
            )
        return self._loaders[folder, count]

    def _read(self, run: well.Run, first: int, count: int) -> Array:
        file = well.local_file(self._root, run.file, self._files[run.file])
        try:
            loader = self._loader(file.rpartition("/")[0], count)
            # Samples are numbered file by file, run by run, and then by their first frame.
            earlier = max(0, loader.file_index_offsets[loader.files_paths.index(file)])
            sample = loader[earlier + run.row * (run.frames - count + 1) + first]
        except (OSError, KeyError, IndexError, RuntimeError) as error:
            raise InputError(f"{file} cannot be read ({error}). {well.DOWNLOAD_AGAIN}") from None
        cropped = sample["input_fields"].numpy()[:, : len(self._fine_volumes)]
        fields = np.moveaxis(cropped, -1, 1).astype(np.float32, "C")
        finite = np.isfinite(fields).reshape(*fields.shape[:2], -1).all(-1)
        if not finite.all():
            frame, channel = np.argwhere(~finite)[0]
            raise InputError(
                f"{run.file} holds NaN or infinity in {self.channels[channel]}, at frame {first + frame}. "
                "Download it again, or move it out of the folder."
            )
        return fields


def _mean_and_std(blocks: Iterable[Array]) -> tuple[Array, Array]:
    """Of each channel, over blocks of shape (frames, channels, cells...)."""
    sums = []
    for block in blocks:
        values = np.moveaxis(block, 1, 0).reshape(block.shape[1], -1).astype(float)
        sums.append([(values**power).sum(1) for power in range(3)])
    count, total, squares = np.sum(sums, axis=0)
    mean = total / count
    return mean, np.sqrt(squares / count - mean**2)


def write_statistics(root: Path, split: str) -> None:
    """Write `stats.yaml` from one split of a data set that phyip made, whose only vector is the velocity."""
    reader = Reader(str(root), split)
    places = [(run, start) for run in range(len(reader.runs)) for start in reader.starts(run)]
    mean, std = _mean_and_std(reader.piece(*place).fields for place in places)
    mean_delta, std_delta = _mean_and_std(np.diff(reader.piece(*place).fields, axis=0) for place in places)
    scalars = reader.channels[: -len(reader.grid)]
    tables = {}
    for name, values in {"mean": mean, "std": std, "mean_delta": mean_delta, "std_delta": std_delta}.items():
        tables[name] = dict(zip(scalars, values.tolist(), strict=False))
        tables[name]["velocity"] = values[len(scalars) :].tolist()
    with atomic(root / "stats.yaml") as scratch:
        scratch.write_text(yaml.safe_dump(tables), encoding="utf-8")
