import errno
import itertools
import os
import resource
import signal
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import torch

from phyip import InputError, archive
from phyip.archive import load_tensors, save_tensors
from phyip.files import DamagedFileError, WriteError, atomic, atomic_folder, partial_path, remove_abandoned
from phyip.store import result_path, stored


@pytest.fixture(scope="module")
def expected(toy):
    return toy.experiment()


def truncate(path):
    path.write_bytes(path.read_bytes()[:-9])


def flip(path):
    content = bytearray(path.read_bytes())
    content[content.index(b"dict") if path.suffix == ".npz" else -9] ^= 1
    path.write_bytes(content)


def finish(process):
    process.join(120)
    return process.exitcode


def test_a_run_killed_at_any_write_resumes_to_the_same_result_and_clears_up(
    toy, expected, spawn, tmp_path, monkeypatch
):
    littered = set()
    for event in itertools.count():
        store = tmp_path / str(event)
        status = finish(spawn(f"import toy; toy.die_at_event({event})", PHYIP_STORE=str(store)))
        if status == 0:
            break
        assert status == -signal.SIGKILL
        littered |= {path.parent.name for path in store.rglob("*.partial")}
        monkeypatch.setenv("PHYIP_STORE", str(store))
        monkeypatch.setattr("phyip.runs.training.CHECKPOINT_SECONDS", 1e9)
        np.testing.assert_equal(toy.experiment(), expected)
        assert not list(store.rglob("*.partial"))
    assert littered == {"backbones", "checkpoints", "results"}


def test_two_processes_share_a_store_and_only_one_pretrains(expected, spawn, store):
    store.mkdir()
    rivals = [spawn(f"import toy; toy.race('{name}')", PHYIP_STORE=str(store)) for name in "ab"]
    assert [finish(rival) for rival in rivals] == [0, 0]
    found = [archive.load(store / f"{name}.npz") for name in "ab"]
    assert sorted(one["steps"] for one in found) == [0, 60]
    for one in found:
        np.testing.assert_equal((one["weights"], one["result"]), (expected["final"], expected))


def test_a_folder_is_written_whole_and_once(tmp_path):
    def write(name, text):
        with atomic_folder(tmp_path / "data") as folder:
            (folder / name).write_text(text)

    with pytest.raises(TypeError):
        write("a", None)
    assert not os.listdir(tmp_path)
    write("b", "first"), write("c", "late")
    assert [path.name for path in tmp_path.rglob("*")] == ["data", "b"]


def test_a_sweep_spares_live_writers_and_other_files(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "another-node")
        recent, old = partial_path(tmp_path / "a"), partial_path(tmp_path / "b")
    live, foreign = partial_path(tmp_path / "c"), tmp_path / ".notes.partial"
    for path in (recent, old, live, foreign):
        path.touch()
    for path in (old, live, foreign):
        os.utime(path, (0, 0))
    remove_abandoned(tmp_path)
    assert set(tmp_path.iterdir()) == {recent, live, foreign}


@pytest.mark.parametrize("kind", ["result", "tensors"])
def test_a_changed_byte_or_a_cut_gives_no_wrong_value(tmp_path, kind):
    path = tmp_path / "file"
    if kind == "result":
        archive.save(path, {"x": np.arange(20.0), "y": 1.5})
    else:
        save_tensors(path, {"x": torch.ones(2, 3, dtype=torch.cfloat), "n": torch.tensor(3)}, {"log": [1.5]})

    def read(content):
        path.write_bytes(content)
        if kind == "result":
            return archive.load(path)
        tensors, about = load_tensors(path)
        return {name: tensor.numpy().copy() for name, tensor in tensors.items()}, about["log"]

    whole = path.read_bytes()
    value = read(whole)
    for index, byte in list(enumerate(whole))[:: 3 if kind == "result" else 1]:
        for changed in (bytes([byte ^ 1]) + whole[index + 1 :], bytes([byte ^ 255]) + whole[index + 1 :], b""):
            with suppress(DamagedFileError):
                np.testing.assert_equal(read(whole[:index] + changed), value)


@pytest.mark.parametrize("damage", [truncate, flip])
def test_a_damaged_result_backbone_or_snapshot_is_made_again(toy, expected, store, capsys, damage):
    toy.experiment()
    for step in (None, 10):
        damaged = [result_path(toy.experiment), store / "backbones" / toy.pretraining().file_name(step)]
        for path in damaged:
            damage(path)
        np.testing.assert_equal(toy.experiment(), expected)
        notices = capsys.readouterr().err
        assert all(f"{path.name} is damaged" in notices for path in damaged)


@pytest.mark.parametrize("damage", [truncate, flip])
def test_a_damaged_checkpoint_is_not_resumed(toy, expected, store, capsys, damage):
    toy.interrupted(toy.pretraining(), at=55)
    damage(store / "checkpoints" / toy.pretraining().file_name())
    np.testing.assert_equal(toy.pretrained(toy.pretraining()), expected["final"])
    assert "damaged, so training starts over" in capsys.readouterr().err


def test_a_lost_snapshot_is_made_again_though_the_checkpoint_is_beyond_it(toy, expected, store):
    toy.interrupted(toy.pretraining(), at=55)
    (store / "backbones" / toy.pretraining().file_name(10)).unlink()
    np.testing.assert_equal(toy.pretrained(toy.pretraining(), 10), expected["snapshot"])


@pytest.mark.parametrize("damage", [truncate, flip])
def test_damaged_shipped_weights_are_an_error(toy, store, tmp_path, damage):
    run = toy.pretraining(steps=2)
    toy.pretrained(run)
    shipped = (store / "backbones").rename(tmp_path / "shipped")
    damage(shipped / run.file_name())
    with pytest.raises(InputError, match=f"{run.file_name()} is damaged.*reinstall"):
        toy.pretrained(run, shipped=shipped)


@pytest.mark.parametrize("change", [{"steps": 61}, {"mixed_precision": True}])
def test_a_changed_recipe_meets_neither_the_old_weights_nor_the_old_checkpoint(toy, store, change):
    toy.interrupted(toy.pretraining(), at=55)
    steps = []
    snapshot = toy.pretrained(toy.pretraining(**change), 10, before_step=steps.append)
    assert steps[0] == 0
    assert not np.array_equal(snapshot["head.weight"], toy.pretrained(toy.pretraining(), 10)["head.weight"])


def test_weights_under_another_recipes_name_are_not_used(toy, store):
    first, second = toy.pretraining(steps=2), toy.pretraining(steps=3)
    toy.pretrained(first)
    (store / "backbones" / first.file_name()).rename(store / "backbones" / second.file_name())
    assert toy.pretrained(second)["lift.1.num_batches_tracked"] == 3


@contextmanager
def file_size_limit(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_write_that_runs_out_of_room_names_the_folder_and_harms_nothing(toy, expected, store, capsys):
    toy.interrupted(toy.pretraining(), at=55)
    with pytest.raises(WriteError, match=f"{store / 'backbones'}.*PHYIP_STORE"), file_size_limit(500):
        toy.pretrained(toy.pretraining())
    steps = []
    np.testing.assert_equal(toy.pretrained(toy.pretraining(), before_step=steps.append), expected["final"])
    assert steps[0] == 50
    with pytest.raises(WriteError, match=str(store / "results")), file_size_limit(500):
        toy.experiment()
    assert not [*store.rglob("*.partial"), *(store / "results").iterdir()]


@pytest.mark.parametrize(("number", "remedy"), [(errno.ENOSPC, "Free some space"), (errno.EROFS, "Make it writable")])
def test_a_full_or_read_only_disk_leaves_the_old_file(tmp_path, monkeypatch, number, remedy):
    def refuse(_):
        raise OSError(number, "refused")

    (tmp_path / "file").write_text("old")
    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(WriteError, match=f"{tmp_path}.*{remedy}"), atomic(tmp_path / "file") as unfinished:
        unfinished.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_store_that_cannot_be_written_is_refused_before_the_work(toy, store):
    @stored
    def costly():
        pytest.fail("The work was started.")

    store.write_text("a file")
    for work in (costly, lambda: toy.pretrained(toy.pretraining(), before_step=lambda _: costly.__wrapped__())):
        with pytest.raises(WriteError, match=f"{store}.*Move the file"):
            work()
    assert store.read_text() == "a file"
