import pytest

from phyip import cli
from phyip.fluids import claims
from phyip.runs import ledger


def test_one_command_hands_a_folder_to_both_chapters_and_names_their_report(layer, tmp_path, monkeypatch, capsys):
    calls = []

    def build(settings, out, *, only, parameters):
        calls.append((settings.profile, [chapter.stem[3:] for chapter in only], parameters))
        entries = [ledger.entry(claims.F1, profile="smoke", chapter="c")]
        ledger.write(out / "claims.json", ledger.complete([claims.F1, claims.F2], entries, "smoke"))
        return out / "html" / "index.html"

    monkeypatch.setattr("phyip.book.build.build", build)
    monkeypatch.chdir(layer.rename(tmp_path / "2024").parent)  # a name that `-p` would take for a number
    assert cli.main(["well", "2024", "--max-cells", "16", "--profile", "smoke", "--out", str(tmp_path / "out")]) == 0
    assert calls == [("smoke", ["three_flows", "probing_fluids"], {"well_path": "2024", "max_cells": 16})]
    verdict, page = capsys.readouterr().out.splitlines()
    assert (verdict, page.endswith("_probing_fluids.html")) == ("F1: not run", True)


@pytest.mark.parametrize(("folder", "message"), [("", "is empty"), ("nowhere", "Point well_path")])
def test_a_wrong_folder_is_refused_before_anything_is_written(folder, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["well", folder]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
