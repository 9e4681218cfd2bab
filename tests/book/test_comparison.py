import pytest

from phyip import Estimate
from phyip.cli import main
from phyip.runs import ledger


def built(folder, *, probe, profile="laptop"):
    measured = {"probe ρ": Estimate(probe, probe - 0.02, probe + 0.02), "fine-tuned ρ": Estimate.exact(0)}
    folder.mkdir()
    ledger.write(folder / "claims.json", ledger.complete([ledger.entry("S1", measured, profile=profile)], profile))
    return str(folder)


@pytest.mark.parametrize(
    ("second", "lines"),
    [
        ({"probe": 0.9}, ["1 of 1 verdicts agree."]),
        ({"probe": 0.9, "profile": "smoke"}, ["0 of 0 verdicts agree."]),
        (
            {"probe": 0.5},
            [
                "S1: reproduced → partly",
                "  probe ρ > 0.85: 0.95 [0.93, 0.97] holds → 0.5 [0.48, 0.52] fails",
                "0 of 1 verdicts agree.",
            ],
        ),
    ],
)
def test_only_claims_that_both_builds_ran_are_compared(second, lines, tmp_path, capsys):
    assert main(["compare", built(tmp_path / "a", probe=0.95), built(tmp_path / "b", **second) + "/claims.json"]) == 0
    *printed, rest = capsys.readouterr().out.splitlines()
    assert printed == lines
    assert "did not run" in rest


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "is missing"), ("[{", "no ledger"), ('{"cells": []}', "no ledger"), ('[{"format": 3}]', "newer phyip")],
)
def test_a_file_that_is_no_ledger_is_refused(text, message, tmp_path, capsys):
    if text:
        (tmp_path / "claims.json").write_text(text)
    assert main(["compare", str(tmp_path), str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
