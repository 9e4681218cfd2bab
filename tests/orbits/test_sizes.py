import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from phyip import InputError, orbits, training
from phyip.adaptation import tuning
from phyip.benchmarks import sizes as command
from phyip.orbits import backbones, claims, size_record, sizes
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


@pytest.mark.parametrize("damaged", [False, True])
def test_an_interrupted_fine_tune_goes_on_from_its_checkpoint_to_the_same_weights(tmp_path, monkeypatch, damaged):
    smoke = Settings("smoke", device="cpu")
    data = orbits.Data.draw(smoke)
    data = replace(data, narrow=data.test)  # several batches, so that their order counts
    protocol = sizes.Protocol(
        backbones.untrained(sizes.recipe(sizes.Size(1, 8), 0, smoke).architecture, 0), data, smoke
    )
    monkeypatch.setenv("PHYIP_STORE", str(tmp_path / "whole"))
    whole = protocol.fine_tune("force", 60)

    steps, rate = [], training.Schedule.rate

    def stop_at_55(schedule, step):
        if step == 55:
            raise KeyboardInterrupt
        return rate(schedule, step)

    monkeypatch.setenv("PHYIP_STORE", str(tmp_path))
    monkeypatch.setattr(tuning, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training.Schedule, "rate", stop_at_55)
    with pytest.raises(KeyboardInterrupt):
        protocol.fine_tune("force", 60)
    [checkpoint] = (tmp_path / "checkpoints").iterdir()
    if damaged:
        checkpoint.write_bytes(checkpoint.read_bytes()[:100])
    monkeypatch.setattr(training.Schedule, "rate", lambda *given: steps.append(given[1]) or rate(*given))
    resumed = protocol.fine_tune("force", 60)
    assert set(steps) == set(range(0 if damaged else 50, 60))
    assert resumed.losses == whole.losses
    np.testing.assert_array_equal(orbits.predict(resumed, data.ood), orbits.predict(whole, data.ood))
    assert not checkpoint.exists()


def test_a_single_model_of_the_record_is_held_to_a_rule_at_its_longest_fine_tune(tmp_path):
    path = tmp_path / "record.jsonl"
    for blocks, width, first in [(12, 128, 0.89), (12, 64, 0.95), (6, 256, 0.99)]:
        cka = {(300, "blocks.0"): 1, (300, "blocks.1"): 1, (10_000, "blocks.0"): first, (10_000, "blocks.1"): 0.1}
        drift = [{"steps": steps, "layer": layer, "cka": value} for (steps, layer), value in cka.items()]
        labels = {"device": "cpu", "blocks": blocks, "width": width, "parameters": blocks * width, "backbone": 0}
        size_record.add(path, labels | {"tables": {"drift": drift}})
    rows = size_record.longest_fine_tune("drift", 12, path)
    measured = claims.at_face_value(claims.O9, rows)
    assert [each.value for each in measured.values()] == [0.1, 0.89]
    assert claims.O9.verdict(measured) == "partly"
    assert claims.O9.verdict(claims.O9.measure(rows)) == "inconclusive"
