import importlib

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor

from phyip import Estimate, InputError, archive, keys
from phyip.files import atomic
from phyip.runs.grid import gather
from phyip.runs.settings import Settings
from phyip.store import result_path, stored

VALUE = {"table": pd.DataFrame({"name": ["a", "b"], "x": [1.5, np.nan]}), (1, 0.5): [np.arange(3), Estimate(1, 0, 2)]}


def assert_is_value(found):
    pd.testing.assert_frame_equal(found["table"], VALUE["table"])
    assert (found[1, 0.5][0].tolist(), found[1, 0.5][1]) == ([0, 1, 2], Estimate(1, 0, 2))


def test_a_result_is_computed_once_for_each_set_of_arguments():
    calls = []

    @stored
    def experiment(settings, size=3):
        calls.append(size)
        return VALUE

    assert_is_value(experiment(Settings()))
    assert_is_value(experiment(size=3, settings=Settings()))
    experiment(Settings(), 4), experiment(Settings(seed=1))
    assert calls == [3, 4, 3]


def test_a_result_is_computed_again_when_a_file_that_it_read_changes(tmp_path):
    data, calls = tmp_path / "data.csv", []

    @stored
    def total():
        calls.append("total")
        return pd.read_csv(data)["x"].sum()

    @stored
    def double():
        return 2 * total()

    data.write_text("x\n1\n2\n")
    assert (total(), double(), double()) == (3, 6, 6)
    data.write_text("x\n1\n20\n")
    assert (double(), total()) == (42, 21)
    data.unlink()
    assert (double(), calls) == (42, ["total"] * 2)


def test_a_damaged_result_is_computed_again(capsys):
    @stored
    def damaged():
        return VALUE

    damaged()
    result_path(damaged).write_bytes(result_path(damaged).read_bytes()[:100])
    assert_is_value(damaged())
    assert "damaged" in capsys.readouterr().err


@pytest.fixture
def key_after(tmp_path, monkeypatch):
    """key_after(name, text) writes a file of a stand-in library, and gives the digest of one of its studies."""
    monkeypatch.setattr(keys, "PACKAGE", tmp_path)

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        keys._parse.cache_clear()
        return keys.library_digest([tmp_path / "study" / "top.py"])

    write("study/top.py", "from phyip.study import middle")
    write("study/middle.py", "from phyip.deep import x\nimport phyip.progress")
    write("study/__init__.py", "from phyip.study import figures")
    yield write
    keys._parse.cache_clear()


def test_only_a_change_in_imported_code_or_weights_changes_the_key(key_after):
    first = key_after("deep.py", "x = 1")
    for name in ("study/figures.py", "progress.py", "other/model.py", "other/weights/a.safetensors"):
        assert key_after(name, "y = 1") == first
    assert key_after("deep.py", '"""A docstring."""\n\nx = (1)  # a comment') == first
    assert len({first, key_after("deep.py", "x = 2"), key_after("study/weights/a.safetensors", "0")}) == 3


def test_a_library_that_is_edited_under_a_running_process_is_refused(key_after, tmp_path, monkeypatch):
    monkeypatch.setitem(keys._IMPORTED, tmp_path / "deep.py", b"x = 1")
    key_after("deep.py", "x = 1  # a comment")
    with pytest.raises(InputError, match="Restart the kernel"):
        key_after("deep.py", "x = 2")


def test_a_result_belongs_to_the_code_that_was_imported(tmp_path, monkeypatch):
    def write(answer):
        source = f"from phyip.runs import stored\n@stored\ndef answer(n): return {answer}"
        (tmp_path / "edited.py").write_text(source)

    write(1)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited")
    assert module.answer(0) == 1
    write(22)
    assert module.answer(1) == 1
    importlib.reload(module)
    assert (module.answer(0), module.answer(1)) == (22, 22)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail():
        with atomic(tmp_path / "file") as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_objects_are_neither_stored_nor_loaded(tmp_path):
    with pytest.raises(InputError, match="cannot be stored"):
        archive.save(tmp_path / "a.npz", {"model": importlib})
    np.savez(tmp_path / "a.npz", manifest=np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="pickle"):
        archive.load(tmp_path / "a.npz")


def test_workers_give_what_a_direct_call_does(tmp_path, monkeypatch):
    (tmp_path / "squares.py").write_text("from phyip.runs import stored\n@stored\ndef square(n): return n * n")
    monkeypatch.syspath_prepend(tmp_path)
    get_reusable_executor().shutdown()  # earlier workers do not have this path
    assert gather(importlib.import_module("squares").square, [(2,), (3,)]) == [4, 9]
