"""How the commands read values and paths, and what they leave behind when they refuse or fail."""

from pathlib import Path

import nbformat
import pytest
import torch

from phyip import InputError
from phyip.book import chapters, execution
from phyip.cli import main
from phyip.runs.settings import Settings

NAMES = {name for path in chapters.in_order(chapters.sources()) for name in chapters.parameter_names(path)}


def files():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*") if path.name != "log"}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(".1", 0.1), ("-.5", -0.5), ("1e-3", 0.001), ("-1e-3", -0.001), ("+2", 2), ("2.", 2.0), ("03", 3)],
        *[("[.1, -2]", [0.1, -2]), ('["a"]', ["a"]), ("True", True), ("1.2.3", "1.2.3"), ("e3", "e3"), (".", ".")],
    ],
)
def test_a_value_arrives_as_what_it_spells(text, value, stand_ins, monkeypatch):
    stand_ins.write(1, parameters="note = 0")
    given = []
    monkeypatch.setattr(execution, "run", lambda notebook, output, parameters: given.append(parameters["note"]))
    monkeypatch.setattr(chapters, "claims_in", lambda output: [])
    assert main(["run", "01", "-p", "note", text]) == 0
    assert repr(given) == repr([value])


def test_an_output_is_replaced_only_by_a_run_that_ends(stand_ins, capsys):
    code = "import phyip\nif note == 'refuse': raise phyip.InputError('No.')\nassert note != 'fail'"
    stand_ins.write(1, code, "note = ''")

    def run(note, out="kept.ipynb"):
        return main(["run", "01", "-p", "note", note, "--out", out])

    assert run("first") == 0
    Path("kept.unfinished.ipynb").write_text("mine")
    before = files()
    assert (run("refuse"), run("refuse", "new.ipynb")) == (2, 2)
    assert files() == before

    assert run("fail") == 1
    assert "The traceback is in kept.unfinished-2.ipynb" in capsys.readouterr().err
    assert "AssertionError" in Path("kept.unfinished-2.ipynb").read_text()
    Path("kept.unfinished-2.ipynb").unlink()
    assert files() == before

    Path("link.ipynb").symlink_to("kept.ipynb")
    assert run("second", "link.ipynb") == 0
    assert nbformat.read("kept.ipynb", as_version=4).metadata.papermill.parameters == {"note": "second"}
    assert files().keys() == before.keys() | {"link.ipynb"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run 08 -p barrier -.1 --out kept.ipynb", "barrier"),
        ("run 09 -p energy_weight abc --out new/out.ipynb", "energy_weight"),
        ("run 09 -p energy_weight abc --sweep seed 0 1 --out new", "energy_weight"),
        ("run 08 --sweep barrier -1e-3 abc --out new", "barrier"),
        ("book -p replay 2 --out new", "replay"),
        ("run wrongdir/08_plant.ipynb --out kept.ipynb", "wrongdir/08_plant.ipynb does not exist"),
        ("run 08 --out kept.ipynb", "kept.ipynb exists and is not an earlier run"),
        ("run wrongdir/08_plant", "does not exist"),
        ("run 08_plant.ipynb", "does not exist"),
        ("run 08_plant.py", "is not a .ipynb file"),
        ("book --only wrongdir/08_plant.ipynb", "does not exist"),
    ],
)
def test_a_refusal_changes_no_file(command, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in "kept.ipynb", "08_plant.py":
        Path(name).write_text("my edits")
    before = files()
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert files() == before


def test_a_chapter_is_found_by_its_own_files():
    notebook = chapters.find("08")
    for name in "8", "plant", "08_plant", notebook, notebook.with_suffix(".py"), notebook.with_suffix(""):
        assert chapters.find(str(name)) == notebook


@pytest.mark.parametrize("name", sorted(NAMES))
def test_a_plan_refuses_nonsense_for_every_parameter(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["plan", "-p", name, "abc"]) == 2


def test_a_plan_takes_good_values():
    assert main(["plan", "-p", "energy_weight", ".3", "-p", "planets", "Venus", "-p", "barrier", "1e-2"]) == 0


@pytest.mark.parametrize(("gpus", "device", "message"), [(0, "cuda", "no GPU"), (2, "cuda:2", "finds 2 GPUs")])
def test_a_missing_gpu_is_named(gpus, device, message, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    with pytest.raises(InputError, match=message):
        Settings(device=device)
