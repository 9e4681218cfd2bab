import json
import os
from types import SimpleNamespace

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from phyip.book import assets, chapters, pages
from phyip.runs import ledger
from phyip.runs.chapter import ENTRY_KEY
from phyip.runs.claims import Claim

KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
PARAMETERS = 'profile = "laptop"\nseed = 0\ndevice = "cpu"\nretrain = False\n'
# It logs its run and records a claim that measures the seed. It imports no torch, so that it starts quickly.
BODY = """with open("log", "a") as log: print("{name}", file=log)
{code}
measured = {{"seed": {{"value": seed, "low": seed - 1, "high": seed + 1}}}}
entry = {entry} | {{"measured": measured, "profile": profile, "note": str(globals().get("note", ""))}}
display("claim", metadata={{"{key}": entry}})"""


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """Makes the working folder a book of tiny chapters, with a renderer that writes one page: the status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chapters, "sources", lambda: tmp_path)
    monkeypatch.setattr(assets, "install", lambda static: {})
    (tmp_path / "book").mkdir()
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "_config.yml").write_text("{html: {}, sphinx: {config: {}}}")
    (tmp_path / "log").touch()

    def render(source, shown):
        (source / "html").mkdir()
        os.replace(source / "book" / "status.inc", source / "html" / "index.html")
        return source / "html"

    def write(number, code="", parameters=""):
        name = f"0{number}_demo"
        entry = ledger.entry(Claim(f"X{number}", "A question?"), profile="laptop", chapter=name) | {
            "verdict": "measured"
        }
        cells = [
            new_markdown_cell("# Demo"),
            new_code_cell(PARAMETERS + parameters, metadata={"tags": ["parameters"]}),
            new_code_cell(BODY.format(name=number, code=code, entry=entry, key=ENTRY_KEY)),
        ]
        nbformat.write(new_notebook(cells=cells, metadata=KERNEL), path := tmp_path / "notebooks" / f"{name}.ipynb")
        files = [{"file": f"notebooks/{each.stem}"} for each in sorted(path.parent.iterdir())]
        (tmp_path / "_toc.yml").write_text(json.dumps({"parts": [{"chapters": files}]}))
        return path

    def ran():
        """The chapters that have started since the last call."""
        numbers = list(map(int, (tmp_path / "log").read_text().split()))
        (tmp_path / "log").write_text("")
        return numbers

    def claims(out="_build"):
        return {e["id"]: e for e in json.loads((tmp_path / out / "claims.json").read_bytes()) if e["chapter"]}

    monkeypatch.setattr(pages, "render", render)
    return SimpleNamespace(write=write, ran=ran, claims=claims)
