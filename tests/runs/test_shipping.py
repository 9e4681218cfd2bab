from dataclasses import replace

import pytest

from phyip import InputError
from phyip.runs import chapter, shipping
from phyip.runs.settings import Settings

SETTINGS = Settings(device="cpu")
SOURCE = """
FACTOR = {factor}

def scaled(x):
    return FACTOR * x  # {comment}

def experiment(x):
    return {{"y": scaled(x){more}}}
"""


@pytest.fixture
def written(tmp_path):
    """written(**edits) gives an experiment as a notebook's cell would define it."""

    def define(factor=2, comment="", more=""):
        path, names = tmp_path / f"cell{len(list(tmp_path.iterdir()))}.py", {"__name__": "__main__"}
        path.write_text(SOURCE.format(factor=factor, comment=comment, more=more))
        exec(compile(path.read_text(), path, "exec"), names)
        return names["experiment"]

    return define


@pytest.fixture
def use(written, tmp_path, monkeypatch):
    """use(experiment) runs it after the unedited one has shipped, and gives its values and whether they shipped."""
    monkeypatch.setattr(shipping, "FOLDER", tmp_path / "shipped")

    def run_it(experiment, settings=SETTINGS, x=(1, 2)):
        run = chapter.Chapter("any", settings)
        return run.shipped(experiment, x=x, in_turn=True).values("y"), bool(run.provenance(experiment))

    with monkeypatch.context() as patch:
        patch.setenv("PHYIP_SHIP", "1")
        run_it(written())
    return run_it


def test_the_same_experiment_is_loaded_and_marked_on_any_device_and_version(use, written, monkeypatch):
    shown, elsewhere = [], replace(SETTINGS)
    object.__setattr__(elsewhere, "device", "cuda")
    monkeypatch.setattr(chapter, "run_grid", None)
    monkeypatch.setattr(chapter, "display", lambda html, metadata: shown.append(html.data))
    monkeypatch.setattr("phyip.keys._versions", lambda: ("torch=9",))
    assert use(written(comment="reworded"), elsewhere) == ([2, 4], True)
    assert "not computed in this build" in shown[0]


def test_any_change_to_what_determines_it_is_computed(use, written):
    assert use(written(factor=3)) == ([3, 6], False)
    assert use(written(more=" + 1")) == ([3, 5], False)
    assert use(written(), x=(1, 3)) == ([2, 6], False)
    for change in ({"retrain": True}, {"seed": 1}, {"profile": "smoke"}):
        assert use(written(), replace(SETTINGS, **change)) == ([2, 4], False)
    assert len(shipping.files("any")) == 1


def test_other_weights_are_computed(use, written, monkeypatch):
    monkeypatch.setattr("phyip.keys._beside", lambda *_: ["new weights"])
    assert use(written()) == ([2, 4], False)


def test_a_damaged_file_names_the_remedy(use, written):
    shipping.files("any")[0].write_bytes(b"cut")
    with pytest.raises(InputError, match="reinstall the package, or run with --retrain"):
        use(written())
