"""An examination in the table of audited models."""

import json
from dataclasses import replace

import pytest

from phyip import InputError, cli
from phyip.audited import Row, html, shipped

RECIPE = """
import numpy as np
import phyip
from phyip import checks
from phyip.audited import Row

def row():
    laws = {"<i>slow</i>": lambda s: 0.9 * s, "fast": lambda s: 0.8 * s}
    asked = {"<b>law</b>": checks.WhichLaw(laws), "path": checks.Tracks()}
    exam = phyip.examine(laws["<i>slow</i>"], np.linspace(1, 2, 500), asked, truth=laws["fast"])
    exam.save("whole.json")
    return Row.of(exam, "decay", "a number")
"""


def test_an_examination_goes_from_a_recipe_to_the_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(RECIPE)
    assert cli.main(["row", "mine.py"]) == 0
    assert "The model obeys <i>slow</i>" in capsys.readouterr().out
    assert (tmp_path / "mine.row.json").stat().st_size < 5000
    brief, whole = (Row.load(name).examination for name in ("mine.row.json", "whole.json"))
    assert brief.table().equals(whole.table())

    assert cli.main(["table", "mine.row.json", "whole.json", "--shipped"]) == 0
    page = (tmp_path / "audited.html").read_text(encoding="utf-8")
    assert page.count('&lt;b&gt;law&lt;/b&gt;</td><td class="answer yes">yes</td><td>&lt;i&gt;slow') == 2
    assert "<i>" not in page

    audit = shipped()[0]
    replace(audit, examination=whole).save("both.row.json")
    both = Row.load("both.row.json")
    assert replace(both, examination=None) == audit
    assert html([both]).count("<table>") == 2

    content = json.loads((tmp_path / "both.row.json").read_text())
    (tmp_path / "both.row.json").write_text(json.dumps(content | {"examination": {}}))
    with pytest.raises(InputError, match="no whole examination"):
        Row.load("both.row.json")
