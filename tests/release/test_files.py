"""Each kind of file that a release stored still opens whole. The releases themselves wrote those in files/."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

from phyip import Estimate, Examination, Report, archive, cli
from phyip.archive import load_tensors
from phyip.audited import Row
from phyip.book import chapters, pages, reuse
from phyip.runs import ledger
from phyip.runs.cards import card
from phyip.runs.training import train

from . import samples

FILES = Path(__file__).with_name("files")
BACKBONE = next(FILES.glob("sample-*.safetensors"))


def test_a_report(tmp_path):
    path = FILES / "report-format-1.json"
    report, written = Report.load(path), json.loads(path.read_bytes())
    for name in ("verdict", "explanation", "layer", "skipped", "warnings", "settings"):
        assert written[name]
        assert getattr(report, name) == written[name]
    for name in ("scores", "draws"):
        for column, values in written[name].items():
            assert [None if pd.isna(value) else value for value in getattr(report, name)[column]] == values
    assert report.lead == {"test": Estimate(*written["lead"]["test"])}
    assert report.probe.alpha == written["probe"]["alpha"]
    np.testing.assert_allclose(report.probe.predict(np.eye(2)), [[0.5], [0]], atol=1e-5)
    assert report.estimate("r2").value == pytest.approx(1)
    assert str(report).startswith("test: trivial.")
    assert list(report.answers().values()) == ["yes", "no", "not asked", "not asked", "not asked"]
    report.save(tmp_path / "again.json")
    assert str(Report.load(tmp_path / "again.json")) == str(report)


def test_a_result_with_every_kind_of_node():
    found, expected = archive.load(FILES / "result-format-1.npz"), samples.RESULT
    assert list(found) == list(expected)
    assert found["scalars"] == expected["scalars"]
    assert list(map(type, found["scalars"])) == [type(None), bool, int, float, float, str, float]
    assert isinstance(found["arrays"], tuple)
    for pair in zip(found["arrays"], expected["arrays"], strict=True):
        np.testing.assert_array_equal(*pair, strict=True)
    pd.testing.assert_frame_equal(found["table"], expected["table"])
    assert found[1, 0.5] == expected[1, 0.5]


def test_a_backbone_is_found_by_its_recipe_and_not_trained_again():
    model, loss_at = samples.problem(lambda step: pytest.fail("It was trained again."))
    log = samples.PRETRAINING.load(model, loss_at, shipped=FILES)
    torch.testing.assert_close(dict(model.state_dict()), load_file(BACKBONE), rtol=0, atol=0)
    assert load_tensors(BACKBONE)[1] == {"format": 1, "recipe": samples.RECIPE, "log": log}
    assert log == pytest.approx(train(*samples.problem(), samples.PRETRAINING.schedule), rel=1e-3)


def test_a_tensor_file_without_a_checksum(tmp_path):
    tensors, about = load_tensors(BACKBONE)
    save_file(tensors, tmp_path / "plain.safetensors", {"phyip": json.dumps(about)})
    assert load_tensors(tmp_path / "plain.safetensors")[1] == about


def test_a_checkpoint_resumes_to_the_weights_of_the_whole_run(tmp_path):
    checkpoint, steps = shutil.copyfile(FILES / "checkpoint-format-1.safetensors", tmp_path / "checkpoint"), []
    model, loss_at = samples.problem(steps.append)
    log = train(model, loss_at, samples.PRETRAINING.schedule, checkpoint=checkpoint)
    weights, about = load_tensors(BACKBONE)
    assert steps == list(range(50, 60))
    assert log == pytest.approx(about["log"], rel=1e-4)
    torch.testing.assert_close(dict(model.state_dict()), weights)


@pytest.mark.parametrize(
    ("version", "verdicts"),
    [
        (1, ["partly", "measured", "not run"]),
        (2, ["inconclusive", "not run"]),
        (3, ["reproduced", "not testable here"]),
    ],
)
def test_a_ledger(version, verdicts, capsys):
    path = FILES / f"claims-format-{version}.json"
    claims, entries = {claim.id: claim for claim in pages.all_claims()}, ledger.read(path)
    for entry, written in zip(entries, json.loads(path.read_bytes()), strict=True):
        assert {key: entry[key] for key in written} == written
        assert entry["verdict"] in card(claims[entry["id"]], entry)
    assert [entry["verdict"] for entry in entries] == verdicts
    if version == 1:
        assert ledger.estimates(entries[0]) == samples.MEASURED["O1"]
        assert np.isnan(ledger.estimates(entries[1])["share"].low)
    elif version == 2:
        shown = card(claims["O1"], entries[0])
        assert all(text in shown for text in ("would give: reproduced", "by: the raw input", "its code was edited"))
    else:
        shown = card(claims["O1"], entries[0]) + card(claims["S2"], entries[1])
        assert all(text in shown for text in ("A first test.", "Why.", "random weights: does not pass", "A reason."))
    assert cli.main(["compare", str(path), str(path)]) == 0
    judged = sum(entry["verdict"] not in ("measured", "not run") for entry in entries)
    assert f"{judged} of {judged} verdicts agree" in capsys.readouterr().out


@pytest.mark.parametrize(("version", "verdict"), [(1, "partly"), (2, "inconclusive")])
def test_an_older_ledger_is_compared_with_a_newer_one_either_way(version, verdict, capsys):
    old, new = (str(FILES / f"claims-format-{each}.json") for each in (version, 3))
    assert cli.main(["compare", old, new]) == cli.main(["compare", new, old]) == 0
    printed = capsys.readouterr().out
    assert f"O1: {verdict} → reproduced\n  the reading was changed" in printed
    assert f"O1: reproduced → {verdict}\n  the reading was changed" in printed


def test_a_report_with_the_whole_ladder(tmp_path):
    path = FILES / "report-format-2.json"
    report = Report.load(path)
    assert (report.verdict, report.law) == ({"test": "learned"}, {"test": "target"})
    assert list(report.answers().values()) == ["yes"] * 5
    assert "has 9.2 [4.2, 20.8] times the probe's error" in str(report)
    report.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes()) == json.loads(path.read_bytes()) | {
        "format": 3,
        "summary": {},
    }


def test_a_score_in_a_result_keeps_its_replicates_and_limits():
    [row] = archive.load(FILES / "scores-format-1.npz")["rows"]
    np.testing.assert_array_equal(row["r2"].samples, np.linspace(0.5, 1.5, 11))
    assert (row["r2"].value, row["r2"].high) == (0.5, 1)


def test_an_audited_row(tmp_path):
    path = FILES / "row-format-1.json"
    row, written = Row.load(path), json.loads(path.read_bytes())
    for name in ("model", "system", "quantity", "credit", "weights", "layer", "made"):
        assert getattr(row, name) == written[name]
    assert list(row.notes) == written["notes"]
    outcome, its = row.outcomes["same states"], written["outcomes"]["same states"]
    assert (outcome.verdict, outcome.answers, outcome.reasons) == (its["verdict"], its["answers"], its["reasons"])
    assert outcome.r2() == Estimate(*its["methods"]["probe"])
    assert cli.main(["table", str(path), "--out", str(tmp_path / "table.html")]) == 0
    assert "our planted network" in (tmp_path / "table.html").read_text(encoding="utf-8")


def test_an_executed_notebook():
    path = FILES / "executed-format-1.json"
    stamp, written = reuse.stamp(path), json.loads(path.read_bytes())["metadata"]["phyip_stamp"]
    assert written.pop("format") == 1
    assert {name: getattr(stamp, name) for name in written} == written
    assert stamp.parameters == {"seed": 3}
    [entry] = chapters.claims_in(path)
    assert (entry["id"], entry["seed"], ledger.estimates(entry)) == ("X1", 3, {"share": Estimate(0.5, 0.25, 0.75)})


@pytest.mark.parametrize(
    ("kind", "name", "version"), [(Report, "report", 3), (Examination, "examination", 1), (Row, "row", 2)]
)
def test_a_file_is_saved_again_with_all_that_it_held(kind, name, version, tmp_path):
    path, again = FILES / f"{name}-format-{version}.json", tmp_path / "again.row.json"
    kind.load(path).save(again)
    assert json.loads(again.read_bytes()) == json.loads(path.read_bytes())
