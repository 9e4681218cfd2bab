import json

import pytest

from phyip.runs import published

CELLS = ['seed = 0\ndevice = "auto"\nsizes = (1, 2)', "run = start()", "def f(): return 1", "# a note", "record(f())"]
START, DEFINE, _, RECORD = CELLS[1:]
EDITED = "def f(): return 2"


@pytest.fixture(autouse=True)
def _record(tmp_path, monkeypatch):
    monkeypatch.setattr(published, "sources", lambda: tmp_path)
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/demo.ipynb").write_text(json.dumps({"metadata": {published.KEY: published.describe(CELLS)}}))


@pytest.mark.parametrize(
    ("history", "edited"),
    [
        ([START, DEFINE, RECORD], False),
        ([START, "def f():\n    'One.'\n    return (1)  # still", "", RECORD], False),
        ([START, DEFINE, RECORD, DEFINE, RECORD], False),
        ([START, EDITED, RECORD], True),
        ([START, DEFINE, EDITED, RECORD], True),
        ([START, RECORD], True),
        (["run = start(1)", DEFINE, RECORD], True),
        ([START, DEFINE, RECORD, "run = start(1)", DEFINE, RECORD], True),
        ([START, EDITED, RECORD, START, DEFINE, RECORD], False),
    ],
)
def test_what_ran_since_the_first_cell_decides(history, edited):
    assert published.departure("demo", {"In": ["", CELLS[0], *history]}) == ("its code was edited" if edited else "")


def test_any_parameter_but_the_device_makes_another_run():
    variables = {"In": [START, DEFINE, RECORD], "seed": 0, "device": "cuda", "sizes": [1, 2]}
    assert published.departure("demo", variables) == ""
    assert published.departure("demo", variables | {"seed": 3}) == "its parameter seed was changed"
    assert published.departure("mine", variables) == "the book has no such chapter"
