import json
import re
import shutil

import nbformat
import papermill
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from phyip import InputError
from phyip.book import assets, build, chapter_page, chapters
from phyip.cli import main
from phyip.errors import BuildError
from phyip.estimate import Estimate
from phyip.runs.chapter import Chapter
from phyip.runs.claims import Claim
from phyip.runs.settings import Settings

START = """from phyip import Estimate
from phyip.runs import chapter
from phyip.runs.claims import Claim
run = chapter.start("01_demo", profile=profile, seed=seed, device=device, retrain=retrain)"""
TOC = """format: jb-book
root: book/index
parts: [{caption: Demo, chapters: [{file: notebooks/01_demo}, {file: book/claims}, {file: book/status}]}]"""


@pytest.fixture
def book(tmp_path):
    """book(code, text) writes a book of one chapter, and returns that notebook."""

    def write(code, text=""):
        shutil.copytree(chapters.sources() / "book" / "_static", tmp_path / "book" / "_static")
        for name in ("_config.yml", "book/claims.md", "book/references.bib"):
            shutil.copy(chapters.sources() / name, tmp_path / name)
        (tmp_path / "book" / "status.md").write_text("# Status\n\n```{include} status.inc\n```")
        (tmp_path / "_toc.yml").write_text(TOC)
        (tmp_path / "book" / "index.md").write_text(f"# Demo\n\n{text}")
        (tmp_path / "notebooks").mkdir()
        parameters = 'profile = "laptop"\nseed = 0\ndevice = "cpu"\nretrain = False'
        cells = [new_markdown_cell("# Demo"), new_code_cell(parameters, metadata={"tags": ["parameters"]})]
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        path = tmp_path / "notebooks" / "01_demo.ipynb"
        nbformat.write(new_notebook(cells=[*cells, new_code_cell(START), new_code_cell(code)], metadata=kernel), path)
        return path

    return write


def test_a_measurement_reaches_the_ledger_and_the_page(book, tmp_path):
    notebook = book('run.record(Claim("X1", "A question?", also=dict), {"<b>share</b>": Estimate(0.25, 0.2, 0.3)})')
    build.build(Settings(), tmp_path / "out", root=tmp_path)
    [entry] = [e for e in json.loads((tmp_path / "out" / "claims.json").read_bytes()) if e["chapter"]]
    assert (entry["id"], entry["verdict"], entry["measured"]["<b>share</b>"]["high"]) == ("X1", "measured", 0.3)
    assert "&lt;b&gt;share&lt;/b&gt;: 0.25" in (tmp_path / "out/html/book/claims.html").read_text(encoding="utf-8")
    status = (tmp_path / "out/html/book/status.html").read_text(encoding="utf-8")
    assert re.search(r"01_demo</a></td><td>[\d min]+ s</td><td>\d+\.\d GB", status)
    assert f"<td>papermill</td><td>{papermill.__version__}</td>" in status
    assert (tmp_path / "out/html/_sources/notebooks/01_demo.ipynb").read_bytes() == chapter_page.download(notebook)


def test_a_failed_cell_fails_the_build_and_is_named(book, tmp_path):
    book("ratio = 1 / 0")
    with pytest.raises(BuildError, match=r"01_demo failed in code cell 4 \(`ratio = 1 / 0`\): ZeroDivisionError"):
        build.build(Settings(), tmp_path / "out", root=tmp_path)
    assert not (tmp_path / "out" / "html").exists()


def test_a_warning_fails_the_build(book, tmp_path):
    book("pass", "See {doc}`nowhere`.")
    with pytest.raises(BuildError, match="nowhere"):
        build.build(Settings(), tmp_path / "out", root=tmp_path, only=[])


def test_a_build_refuses_to_replace_other_files(tmp_path):
    (tmp_path / "source").mkdir()
    with pytest.raises(InputError, match="did not make"):
        build.build(Settings(), tmp_path)


def test_plain_papermill_refuses_an_unknown_parameter(book, tmp_path):
    with pytest.raises(
        papermill.PapermillExecutionError, match=r"Unknown parameter 'sead'\. Choose from: profile, seed"
    ):
        papermill.execute_notebook(book("pass"), tmp_path / "out.ipynb", {"sead": 3}, progress_bar=False)


def test_a_parameter_stays_text(book, tmp_path):
    notebook = book("print(repr(note))")
    content = nbformat.read(notebook, as_version=4)
    content.cells[1].source += '\nnote = ""'
    nbformat.write(content, notebook)
    typed = '"; 1 / 0 #\\'
    assert main(["run", str(notebook), "-p", "note", typed, "--out", str(tmp_path / "out.ipynb")]) == 0
    assert nbformat.read(tmp_path / "out.ipynb", as_version=4).cells[-1].outputs[0].text.strip() == repr(typed)


def test_the_notebooks_are_copied_out_and_never_over_a_file(tmp_path, capsys):
    *_, last = originals = chapters.in_order(chapters.sources())
    assert main(["notebooks", str(tmp_path / "new")]) == 0
    assert [path.read_bytes() for path in sorted((tmp_path / "new").iterdir())] == [o.read_bytes() for o in originals]
    (tmp_path / last.name).write_text("my edits")
    assert main(["notebooks", str(tmp_path)]) == 2
    assert f"{last.name} exists, so nothing was copied" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.glob("*.ipynb")] == ["my edits"]


def test_without_npm_the_build_says_that_it_uses_a_cdn(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert assets.install(tmp_path) == {}
    assert "CDN" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("book --profile huge", "Unknown profile 'huge'. Choose from: smoke, laptop, paper."),
        ("book --device tpu", "Unknown device 'tpu'. Choose from: auto, cpu"),
        ("book -p planet Venus", "Unknown parameter 'planet'. Choose from: profile, seed, device, retrain, "),
        ("book --profile smoke -p profile laptop", "profile is given twice"),
        ("book --only mine.ipynb", "mine.ipynb is not a chapter of the book"),
        ("run mine.ipynb", "mine.ipynb is not a Jupyter notebook"),
        ("run 02 --out .", ". is a folder"),
        ("run 99", "Unknown chapter '99'. Choose from: 01_first_probe"),
        ("run 2 -p sead 3", "Unknown parameter 'sead'. Choose from: profile, seed, device, retrain, checkpoint"),
        ("plan -p well_path nowhere", "nowhere is none of turbulent_radiative_layer_2D"),
        ("run solar_system -p seed three", "whole number"),
        ("run 02 -p planets Pluto", "Unknown planet 'Pluto'. Choose from: Mercury"),
        ("benchmark sped", "Unknown benchmark 'sped'. Choose from: "),
    ],
)
def test_a_slip_gets_one_line(command, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.ipynb").write_text("print(1)")
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_the_ledger_lists_measurements_in_the_order_recorded(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr("phyip.runs.chapter.display", lambda card, metadata: shown.append(metadata))
    measured = {f"context {size}": Estimate.exact(size) for size in (2, 6, 24)}
    Chapter("demo", Settings()).record(Claim("X14", "A question?", also=dict), measured)
    cell = nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", metadata=shown[0])])
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "demo.ipynb")
    [entry] = chapters.claims_in(tmp_path / "demo.ipynb")
    assert list(entry["measured"]) == list(measured)
