import importlib

import numpy as np
import pandas as pd
import pytest

from phyip import Estimate, InputError
from phyip.orbits import controls
from phyip.runs import archive, fingerprint
from phyip.runs.files import atomic
from phyip.runs.parallel import gather
from phyip.runs.settings import Settings
from phyip.runs.store import result_path, stored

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


def test_a_damaged_result_is_computed_again(capsys):
    @stored
    def damaged():
        return VALUE

    damaged()
    result_path(damaged).write_bytes(result_path(damaged).read_bytes()[:100])
    assert_is_value(damaged())
    assert "damaged" in capsys.readouterr().err


def test_a_change_in_imported_code_or_weights_changes_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "PACKAGE", tmp_path)
    (tmp_path / "weights").mkdir()
    (tmp_path / "top.py").write_text("from phyip import middle")
    (tmp_path / "middle.py").write_text("from phyip.deep import x")

    def key_after(name, text):
        (tmp_path / name).write_text(text)
        return fingerprint.fingerprint(tmp_path / "top.py")

    first = key_after("deep.py", "x = 1")
    assert key_after("unrelated.py", "y = 1") == first
    assert len({first, key_after("deep.py", "x = 2"), key_after("weights/a.safetensors", "0")}) == 3


def test_a_result_belongs_to_the_code_that_was_imported(tmp_path, monkeypatch):
    def write(answer):
        source = f"from phyip.runs.store import stored\n@stored\ndef answer(n): return {answer}"
        (tmp_path / "edited.py").write_text(source)

    write(1)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited")
    assert module.answer(0) == 1
    write(22)
    assert module.answer(1) == 1
    importlib.reload(module)
    assert (module.answer(0), module.answer(1)) == (22, 22)


def test_a_function_without_a_file_is_refused():
    with pytest.raises(InputError, match="Define it in a module"):
        stored(eval("lambda: 1"))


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


def test_workers_give_what_a_direct_call_does():
    calls = [(Settings("smoke"), "continuous", backbone) for backbone in (0, 1)]
    for found, call in zip(gather(controls.experiment, calls), calls, strict=True):
        expected = controls.experiment.__wrapped__(*call)["random_weights"]
        np.testing.assert_allclose(found["random_weights"], expected, atol=1e-4)
