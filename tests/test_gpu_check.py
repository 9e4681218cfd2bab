import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from phyip.benchmarks import _gpu_parts as parts
from phyip.benchmarks import gpu

# What a machine with only the scientific Python stack and pytest lacks.
ABSENT = (
    *("IPython", "ipykernel", "traitlets", "jupyter_book", "jupytext", "papermill"),
    *("nbformat", "nbclient", "playwright", "the_well", "neuralop", "tltorch", "tensorly"),
    *("pysr", "pyoperon", "pacmap", "jplephem", "skyfield", "skyfield_data", "rebound"),
)


def test_the_check_runs_on_a_bare_machine_and_writes_one_record(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({ABSENT}))")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-m", "phyip.benchmarks.gpu", "--out", "out/record.json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    [file] = (tmp_path / "out").iterdir()
    found = json.loads(file.read_bytes())
    rows = {name: part["rows"] for name, part in found["parts"].items()}
    assert (found["format"], list(rows), rows["machine"]["this one"]["device"]) == (1, list(gpu.PARTS), "cpu")
    assert (rows["tests"]["pytest"]["status"], rows["tests"]["pytest"]["skipped"] > 10) == ("not run", True)
    # phyip never reads a record, so what must last is its layout.
    released = json.loads((Path(__file__).parent / "release/files/gpu-format-1.json").read_bytes())
    assert (found["format"], found.keys(), rows.keys()) == (
        released["format"],
        released.keys(),
        released["parts"].keys(),
    )
    for name, part in released["parts"].items():
        assert all(row.keys() == part["rows"][what].keys() for what, row in rows[name].items() if row != parts.NO_WELL)
    passed = {name.partition(",")[0] for name, row in rows["step agreement"].items() if row["status"] == "passed"}
    assert passed == {"orbits", "bound", "calibration", "plant", "fluids"}
    assert rows["fluid steps"] == {"The Well's models": parts.NO_WELL}
    assert set(rows["audit agreement"]["the ladder"]["answers"].values()) == {"yes"}


def test_it_does_not_write_over_a_file_of_another_kind(tmp_path):
    (tmp_path / "mine.json").write_text("{}")
    assert gpu.main(["--out", str(tmp_path / "mine.json")]) != 0
    assert (tmp_path / "mine.json").read_text() == "{}"


def test_the_limits_of_its_parts_add_up_to_less_than_nine_minutes():
    assert sum(limit for _, limit in gpu.PARTS.values()) <= 530


def test_a_part_that_fails_or_hangs_is_recorded_and_the_next_still_runs(tmp_path, monkeypatch):
    (tmp_path / "parts.py").write_text(
        "import time\nhang = lambda _: time.sleep(600)\nfail = lambda _: 1 / 0\n"
        "work = lambda device: {device: {'status': 'passed'}}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(gpu, "PARTS", {"a": ("parts:hang", 0.1), "b": ("parts:fail", 60), "c": ("parts:work", 60)})
    assert gpu.main(["--out", str(tmp_path / "record.json")]) == 1
    a, b, c = (part["rows"] for part in json.loads((tmp_path / "record.json").read_bytes())["parts"].values())
    assert ("No result" in a["a"]["error"], "ZeroDivisionError" in b["b"]["error"]) == (True, True)
    assert c == {"auto": {"status": "passed"}}


@pytest.mark.parametrize(("shift", "status"), [(0, "passed"), (0.1, "failed")])
def test_a_device_that_gives_the_same_loss_and_another_gradient_is_caught(shift, status):
    shifts = iter([0, shift, 0])

    def losses(model):
        slope = torch.tensor([0.1, next(shifts)])
        return lambda _: 1 + (slope * (model.weight - model.weight.detach())).sum()

    assert parts.compare_step(torch.nn.Linear(2, 1), losses, "cpu")["status"] == status


def test_the_wells_models_take_their_steps_where_it_is_installed():
    rows = parts.fluid_steps("cpu")
    assert len(rows) == 4
    assert all(row["seconds a step"] > 0 and row["planned gigabytes"] > 1 for row in rows.values())


def test_the_manual_gives_the_figures_of_its_record():
    guide = Path(__file__).parents[1] / "book/guide"
    page = (guide / "scale.md").read_text("utf-8")
    rows = {name: part["rows"] for name, part in json.loads((guide / "gpu-check.json").read_bytes())["parts"].items()}
    assert {row["status"] for part in rows.values() for row in part.values()} == {"passed", "measured"}
    machine, audit = rows["machine"]["this one"], rows["audit speed"]["without controls"]
    shown = [*machine["GPUs"], machine["torch"], f"{rows['orbit step']['tokens']['days of pretraining']:.1f} days"]
    shown.append(f"{audit['seconds']:.2f} s, which is {audit['over the floor']:.0f} times")
    for row in (rows["orbit step"] | rows["fluid steps"]).values():
        shown.append(f"| {row['seconds a step']:.2f} | {row['gigabytes']:.1f} | {row['planned gigabytes']:.1f} |")
    assert [text for text in shown if text not in page] == []
