import shutil
from pathlib import Path

import fsspec
import h5py
import numpy as np
import pytest
import yaml
from fsspec.implementations.local import LocalFileSystem
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from phyip import InputError
from phyip.benchmarks.well import write_stand_in
from phyip.fluids import cases
from phyip.fluids import reader as reading
from phyip.fluids.labels import true_totals
from phyip.fluids.reader import Reader
from phyip.fluids.well import read_statistics
from phyip.runs.settings import Settings

SMOKE = Settings("smoke", device="cpu")
ENVELOPE, SUPERNOVA = "convective_envelope_rsg", "supernova_explosion_64"


def first_file(root, split="test"):
    return sorted((root / "data" / split).iterdir())[0]


def stored(root, field):
    with h5py.File(first_file(root)) as file:
        return file[field][0]


def test_a_file_from_the_wells_own_writer_is_read(tmp_path):
    from the_well.utils.dummy_data import write_dummy_data

    (tmp_path / "data" / "test").mkdir(parents=True)
    write_dummy_data(tmp_path / "data" / "test" / "dummy.hdf5")
    reader = Reader(str(tmp_path), "test")
    assert reader.channels == ["field_x", "field_y"]
    assert [run.parameters for run in reader.runs] == [{"a": 0.25, "b": 0.75}] * 2
    with h5py.File(first_file(tmp_path)) as file:
        np.testing.assert_array_equal(reader.piece(1, 0).fields, np.moveaxis(file["t1_fields/field"][1], -1, 1))
    with pytest.raises(InputError, match=r"dummy\.hdf5 has no field pressure"):
        reader.require(["pressure"])
    assert reader.require(reversed(reader.channels)) == [1, 0]


def test_every_window_comes_once_whatever_the_size_of_a_piece(copy_of, monkeypatch):
    root = copy_of("turbulent_radiative_layer_2D", frames=12)
    whole = Reader(str(root), "test").piece(3, 0)
    monkeypatch.setattr(reading, "PIECE_BYTES", 7 * 4 * 4 * 32 * 48)
    reader = Reader(str(root), "test")
    parts = [reader.piece(3, start) for start in reader.starts(3)]
    assert [len(part.fields) for part in parts] == [7, 7, 6]
    for index, expected in enumerate(whole.windows()):
        np.testing.assert_array_equal(np.concatenate([part.windows()[index] for part in parts]), expected)


def test_the_layer_holds_out_whole_cooling_times(layer):
    case = cases.choose(SMOKE, layer)["layer"]
    groups = [case.group(run) for run in case.reader("test").runs]
    assert groups == [cases.BEYOND, cases.SEEN, cases.BETWEEN, cases.SEEN, cases.SEEN]
    assert case.runs("train") == case.runs("valid") == [1, 3, 4]
    expected = 1.5 * stored(layer, "t0_fields/pressure")[4:].mean((1, 2)) * 3
    np.testing.assert_allclose(true_totals(case, "test").query("run == 0")["energy"], expected, rtol=1e-5)


@pytest.fixture
def frames_read(monkeypatch):
    """How many frames each call of The Well's loader read."""
    from the_well.data import WellDataset

    counts, load = [], WellDataset.__getitem__
    monkeypatch.setattr(
        WellDataset, "__getitem__", lambda self, at: counts.append(self.n_steps_input) or load(self, at)
    )
    return counts


@pytest.mark.parametrize("frames_in_a_piece", [0.5, 7, 100])
def test_a_pass_reads_each_frame_once(copy_of, monkeypatch, frames_read, frames_in_a_piece):
    root = copy_of(SUPERNOVA, frames=12)
    monkeypatch.setattr(reading, "PIECE_BYTES", int(frames_in_a_piece * 4 * 6 * 16**3))
    reader = Reader(str(root), "test")
    frames_read.clear()
    streamed = list(reader.pieces(1))
    assert sum(frames_read) == 12
    for piece, start in zip(streamed, reader.starts(1), strict=True):
        np.testing.assert_array_equal(piece.fields, reader.piece(1, start).fields)
        np.testing.assert_array_equal(piece.times, np.arange(start, start + len(piece.fields)) ** 2 + 1)


def test_averaged_frames_are_read_from_the_files_only_once(layer, frames_read):
    frames_read.clear()
    first, second = (Reader(str(layer), "test", (16, 16)).piece(0, 0).fields for _ in range(2))
    assert sum(frames_read) == 8
    np.testing.assert_array_equal(first, second)
    expected = stored(layer, "t0_fields/density").reshape(8, 16, 2, 16, 3).mean((2, 4))
    np.testing.assert_allclose(first[:, 0], expected, rtol=1e-5)
    assert Reader(str(layer), "test", (16, 16)).stored_bytes == 5 * first.nbytes


@pytest.mark.parametrize("name", [ENVELOPE, SUPERNOVA])
def test_channels_are_in_the_order_of_the_wells_loader(copy_of, name):
    from the_well.data import WellDataset

    names = WellDataset(path=str(root := copy_of(name)), well_split_name="test").metadata.field_names
    assert Reader(str(root), "test").channels == [*names[0], *names[1]]


def test_only_the_envelopes_physical_cells_count_and_its_stored_energy_is_not_the_label(copy_of):
    root = copy_of(ENVELOPE)
    ours, published = (cases.choose(SMOKE, root, checkpoints=name)["convection"] for name in ("", "account"))
    volumes = ours.reader("test").volumes
    assert volumes.sum() == pytest.approx((180**1.5 - 3**3) / 3 * 2**0.5 * np.pi, rel=1e-5)
    assert volumes[1, 5, 0] / volumes[0, 5, 0] == pytest.approx(20 ** (3 / 32), rel=1e-4)
    assert (ours.grid, published.grid) == ((16, 16, 16), (32, 16, 16))
    pressure = stored(root, "t0_fields/pressure")[4:]
    for case in (ours, published):
        table = true_totals(case, "test")
        np.testing.assert_allclose(table.query("run == 0")["energy"], np.tensordot(1.5 * pressure[:, :16], volumes, 3))
        assert set(table["group"]) == {cases.SEEN}
    coarse = Reader(str(root), "test", (2, 1, 1))
    inner, outer = coarse.piece(0, 0).fields[4:, 2, :, 0, 0].T
    np.testing.assert_allclose(1.5 * inner * coarse.volumes[0].item(), table.query("run == 0")["energy"], rtol=1e-5)
    np.testing.assert_allclose(outer, pressure[:, 16:].mean((1, 2, 3)), rtol=1e-5)


def test_on_the_real_grid_the_cells_that_count_end_just_inside_1500_solar_radii(tmp_path):
    write_stand_in(tmp_path, ENVELOPE, "test", frames=5)
    volumes = Reader(str(tmp_path / ENVELOPE), "test").volumes
    assert np.flatnonzero(volumes.sum((1, 2))).tolist() == list(range(128))
    assert np.cbrt(3 * volumes.sum() / (2**0.5 * np.pi) + 300**3) == pytest.approx(1418, abs=1)


def test_the_supernova_keeps_its_uneven_times(copy_of):
    table = true_totals(cases.choose(SMOKE, copy_of(SUPERNOVA))["blast"], "test")
    assert table.query("run == 1")["time"].tolist() == [17, 26, 37, 50]


def test_a_folder_above_gives_each_data_set_that_it_holds(layer, copy_of):
    copy_of(SUPERNOVA)
    titles = [case.title for case in cases.choose(SMOKE, f"{layer.parent}/").values()]
    assert titles == [layer.name, "Convection analogue", SUPERNOVA]


def test_an_address_reads_like_a_folder(layer):
    fsspec.filesystem("memory").put(str(layer), f"/account/{layer.name}", recursive=True)
    local, remote = (cases.choose(SMOKE, path)["layer"] for path in (layer, "memory://account"))
    assert true_totals(remote, "test").equals(true_totals(local, "test"))


def test_a_file_at_an_address_is_fetched_once_and_not_for_a_plan(copy_of):
    fetched, root = [], copy_of(SUPERNOVA, frames=20)

    class Ranges(AbstractBufferedFile):
        def _fetch_range(self, start, end):
            fetched.append(len(part := Path(self.path).read_bytes()[start:end]))
            return part

    class Counted(AbstractFileSystem):
        protocol, root_marker, ls, info = "counted", "/", LocalFileSystem().ls, LocalFileSystem().info

        def _open(self, path, mode="rb", **options):
            return Ranges(self, path, mode, **options)

    fsspec.register_implementation("counted", Counted, clobber=True)
    size = sum(file.stat().st_size for file in (root / "data" / "test").iterdir())
    readers = [Reader(f"counted://{root}", "test") for _ in range(2)]
    assert sum(fetched) < 0.5 * size == 0.5 * readers[0].stored_bytes
    fetched.clear()
    for reader in readers:
        for run in (0, 1):
            np.testing.assert_array_equal(
                next(reader.pieces(run)).fields, Reader(str(root), "test").piece(run, 0).fields
            )
    assert sum(fetched) == size


def test_real_files_are_never_written_and_a_change_in_them_is_noticed(layer):
    def listing():
        return {path: path.stat().st_mtime_ns for path in [layer, *layer.rglob("*")]}

    before, table = listing(), true_totals(cases.choose(SMOKE, layer)["layer"], "test")
    assert listing() == before
    with h5py.File(first_file(layer), "r+") as file:
        file["t0_fields/pressure"][...] *= 2
    assert true_totals(cases.choose(SMOKE, layer)["layer"], "test")["energy"][0] == pytest.approx(
        2 * table["energy"][0]
    )


def test_files_that_macos_leaves_behind_are_passed_over(layer):
    (layer / "data" / "test" / f"._{first_file(layer).name}").write_bytes(b"\0\5\26\7")
    assert len(true_totals(cases.choose(SMOKE, layer)["layer"], "test")) == 5 * 4


def without_pressure(root):
    for path in root.rglob("*.hdf5"):
        with h5py.File(path, "r+") as file:
            file["t0_fields"].attrs["field_names"] = ["density"]


def lose_a_field(root):
    with h5py.File(first_file(root, "valid"), "r+") as file:
        del file["t0_fields/pressure"]


def truncate(root):
    file = first_file(root, "valid")
    file.write_bytes(file.read_bytes()[:50_000])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "layer_2D is none of .* Point well_path"),
        (lambda root: shutil.rmtree(root / "data" / "valid"), "data/valid holds no HDF5 file. .* --split valid"),
        (without_pressure, r"_000\.hdf5 has no field pressure.* complete copy"),
        (lose_a_field, r"valid/.*_000\.hdf5 lacks a part .*pressure.* Download it again"),
        (truncate, r"valid/.*_000\.hdf5 is truncated .* Download it again"),
        (lambda root: (root / "stats.yaml").unlink(), r"stats\.yaml is missing\. Fetch"),
        (lambda root: (root / "stats.yaml").write_text("<html>404: Not Found</html>"), r"stats\.yaml .* Fetch"),
        (lambda root: (root / "stats.yaml").write_bytes(b"\x89\0\xff"), r"stats\.yaml .* error page\. Fetch"),
        (lambda root: (root / "stats.yaml").write_text(""), r"stats\.yaml .* Fetch"),
    ],
)
def test_damage_is_named_with_its_remedy_before_any_work(layer, damage, message):
    damage(layer)
    with pytest.raises(InputError, match=message):
        cases.choose(SMOKE, layer)


def test_nan_is_named_with_its_file_field_and_frame(layer):
    with h5py.File(first_file(layer), "r+") as file:
        file["t1_fields/velocity"][0, 6, 3, 3, 1] = np.nan
    with pytest.raises(InputError, match=r"_000\.hdf5 holds NaN or infinity in velocity_y, at frame 6"):
        true_totals(cases.choose(SMOKE, layer)["layer"], "test")


@pytest.mark.parametrize(
    "options",
    [
        {"max_cells": 8},
        {"max_cells": "64"},
        {"checkpoints": "a"},
        {"well_path": "a", "checkpoints": "a", "max_cells": 16},
    ],
)
def test_options_that_cannot_apply_are_refused(options):
    with pytest.raises(InputError, match="max_cells"):
        cases.choose(SMOKE, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_statistics_read_as_the_well_writes_them(tmp_path, encoding):
    text = "mean:\r\n  density: 1e-5\r\n  velocity: [1.0000E+00, 2]\r\nstd:\r\n  velocity: [4, 5]\r\n  density: 3\r\n"
    (tmp_path / "stats.yaml").write_bytes(text.encode(encoding))
    found = read_statistics(str(tmp_path), ["density", "velocity_r", "velocity_theta"])
    assert {name: values.tolist() for name, values in found.items()} == {
        "mean": [1e-5, 1, 2],
        "std": [3, 4, 5],
        "std_delta": [3, 4, 5],
    }


def test_statistics_are_found_whatever_underscores_the_fields_and_axes_have(tmp_path):
    table = {"magnetic_field": [3, 4], "magnetic": 1, "electron_fraction": 2}
    (tmp_path / "stats.yaml").write_text(yaml.safe_dump({"mean": table, "std": table}))
    channels = ["magnetic", "electron_fraction", "magnetic_field_log_r", "magnetic_field_theta"]
    assert read_statistics(str(tmp_path), channels)["mean"].tolist() == [1, 2, 3, 4]


def test_our_statistics_work_in_the_wells_own_normaliser(layer):
    from the_well.data import WellDataset
    from the_well.data.normalization import ZScoreNormalization

    options = {"use_normalization": True, "normalization_type": ZScoreNormalization, "n_steps_input": 7}
    samples = WellDataset(path=str(layer), well_split_name="train", **options)
    fields = np.concatenate([samples[i][part] for i in range(5) for part in ("input_fields", "output_fields")])
    np.testing.assert_allclose(fields.mean((0, 1, 2), float), 0, atol=1e-4)
    np.testing.assert_allclose(fields.std((0, 1, 2), float), 1, atol=1e-4)
    assert set(yaml.safe_load((layer / "stats.yaml").read_bytes())) == {"mean", "std", "mean_delta", "std_delta"}
