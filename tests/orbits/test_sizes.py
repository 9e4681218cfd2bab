import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from phyip import InputError, orbits
from phyip.benchmarks import sizes as command
from phyip.orbits import backbones, size_record, sizes
from phyip.orbits.readings import CLOSEST
from phyip.runs.settings import Settings

LAPTOP = orbits.with_long_step(Settings(device="cpu"))


def test_the_series_runs_from_the_books_own_recipe_to_the_papers_shape_and_changes_only_size_and_rate():
    book = backbones.recipe(LAPTOP, "tokens", 1)
    assert sizes.recipe(sizes.Size(6, 64), 1, LAPTOP) == book
    largest = sizes.recipe(sizes.SERIES[-1], 1, LAPTOP)
    paper = backbones.architecture(Settings("paper", device="cpu"), "tokens")
    assert largest.architecture == replace(book.architecture, blocks=paper.blocks, width=paper.width, heads=paper.heads)
    assert (largest.batch, largest.schedule.steps, largest.population) == (32, 8000, book.population)


def test_the_command_adds_only_the_models_that_its_record_lacks(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pacmap", None)
    monkeypatch.setattr(command, "perform", lambda tasks, *_, **__: [task() for task in tasks])
    path = tmp_path / "record.jsonl"
    arguments = ["--profile", "smoke", "--device", "cpu", "--sizes", "3x32", "--out", str(path)]
    assert command.main(arguments) == 0
    first = path.read_bytes()
    assert command.main([*arguments, "--seeds", "0", "1"]) == 0
    assert path.read_bytes().startswith(first)
    assert [entry["backbone"] for entry in size_record.models(path)] == [0, 1]
    assert "fresh_probe" in capsys.readouterr().out

    # The probe's score is that of the same probe in the table of all blocks.
    [probe] = size_record.table("scores", path).where(backbone=1, method="probe", **vars(CLOSEST))
    by_block = size_record.table("by_block", path)
    assert probe["rho"] == pytest.approx(
        by_block.one("rho", backbone=1, method="probe", layer=probe["layer"]), abs=1e-3
    )
    change = size_record.table("drift", path).where(backbone=0)
    assert np.less(change.values("weight_change", steps=3), change.values("weight_change", steps=10)).all()
    assert command.main(["--device", "cpu", "--out", str(path)]) != 0  # a rehearsal is never mixed with real runs


@pytest.mark.parametrize("text", ["my notes", "[1, 2]", '{"a": 1}', json.dumps({"format": 99, "tables": {"gate": []}})])
def test_a_file_that_is_not_such_a_record_is_refused_and_kept(tmp_path, text):
    path = tmp_path / "mine"
    path.write_text(text)
    with pytest.raises(InputError):
        size_record.add(path, {"tables": {}})
    assert path.read_text() == text


def test_the_books_record_has_what_the_code_gives_for_a_shipped_model():
    protocol = sizes.Protocol(orbits.pretrained("tokens", 0, LAPTOP), orbits.Data.draw(LAPTOP), LAPTOP)
    rows = protocol.probes("probe", lambda each: orbits.blocks(protocol.model, each), [CLOSEST.target])
    recorded = size_record.table("scores").where(width=64, backbone=0, method="probe", target=CLOSEST.target)
    now = [row["rho"] for row in rows]
    for device in recorded.levels("device"):
        assert recorded.values("rho", device=device) == pytest.approx(now, abs=2e-3)
