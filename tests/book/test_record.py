import json
from pathlib import Path

import nbformat
import pytest

from phyip.book import chapters, landing, pages, record
from phyip.cli import main
from phyip.errors import BuildError
from phyip.runs import comparison, ledger
from phyip.runs.page import RETRY_KEY

ROOT = chapters.sources()
NOTEBOOKS = chapters.in_order(ROOT)


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_chapters_code_is_the_recorded_one(notebook):
    assert record.of(notebook), "run `make record`"
    assert not any(entry["rerun"] for entry in record.claims(notebook))
    assert not any(home in notebook.read_text(encoding="utf-8") for home in ("/tmp/", "/home/", "site-packages"))


def test_the_record_has_every_claim_and_is_small():
    assert {entry["id"] for entry in record.ledger_of(ROOT)} == {claim.id for claim in pages.all_claims()}
    assert sum(notebook.stat().st_size for notebook in NOTEBOOKS) <= 12e6


def test_the_readme_shows_the_record_and_the_record_bears_each_finding_out():
    readme, picture = landing.readme_from_record(ROOT)
    assert readme == (ROOT / "README.md").read_text(encoding="utf-8"), "run `make record`"
    assert picture == (ROOT / landing.PICTURE).read_bytes()
    assert "This build" not in readme


def test_a_finding_is_not_stated_by_a_run_that_goes_against_it_or_lacks_it():
    entries = record.ledger_of(ROOT)
    failed = [entry | {"verdict": "not reproduced"} if entry["id"] == "R5" else entry for entry in entries]
    assert landing.findings(failed).count("?** This build came out otherwise.") == 1
    assert landing.findings([]).count("did not measure it") == len(landing.FINDINGS)


def departures(recorded, built):
    """What the build lacks of the record, and its numbers that are further from it than the interval is wide."""
    own = {entry["id"]: entry for entry in built if not entry["recorded"]}
    lacking = [e["id"] for e in recorded if set(e["measured"] or ()) != set(own.get(e["id"], {}).get("measured") or ())]
    numbers = comparison.numbers(recorded, built)
    far = [n for n in numbers if not (n.inside or abs(n.after.value - n.before.value) <= n.before.high - n.before.low)]
    return lacking + [f"{n.name}: {n.before} → {n.after}" for n in far]


@pytest.mark.built
def test_the_build_replicates_the_record(built_book):
    if json.loads((built_book / "settings.json").read_bytes()):
        pytest.skip("This build has other settings than the record.")
    assert departures(record.ledger_of(ROOT), ledger.read(built_book.parent)) == []


def test_a_build_that_departs_from_the_record_is_caught():
    [entry] = [entry for entry in record.ledger_of(ROOT) if entry["id"] == "O1"]
    name, number = next((name, n) for name, n in entry["measured"].items() if n["low"] < n["high"])

    def moved_by(widths):
        moved = {end: value + widths * (number["high"] - number["low"]) for end, value in number.items()}
        return [entry | {"recorded": False, "measured": entry["measured"] | {name: moved}}]

    assert [len(departures([entry], built)) for built in (moved_by(0.9), moved_by(-1.1), [entry], [])] == [0, 1, 1, 1]


def test_a_slower_machine_is_no_departure():
    [entry] = [entry for entry in record.ledger_of(ROOT) if entry["id"] == "R7"]
    slower = {"training seconds": {"value": 4.0, "low": 3.9, "high": 4.1}}
    assert departures([entry], [entry | {"recorded": False, "measured": entry["measured"] | slower}]) == []


@pytest.fixture
def recorded(stand_ins, monkeypatch, capsys):
    """A book of two chapters with a record, and no build. Chapter 2 measures what the file `shift` says."""
    monkeypatch.setattr(landing, "update_readme", lambda root: None)
    Path("README.md").touch()
    Path("shift").write_text("0")
    stand_ins.write(1)
    stand_ins.write(
        2, "seed += int(open('shift').read())\nnote = open('_build/html/index.html').read().count('Recorded')"
    )
    assert main(["book", "--only"]) == main(["record"]) == 0
    Path("_build").rename("old")
    stand_ins.ran()
    capsys.readouterr()
    return stand_ins


def test_a_first_build_shows_the_record_then_replaces_it_and_says_what_differs(recorded, capsys):
    Path("shift").write_text("5")
    assert main(["book"]) == 0
    claims, said = recorded.claims(), capsys.readouterr().out
    assert claims["X2"]["note"] == "2"  # both chapters could be read while the second ran
    assert not any(entry["recorded"] for entry in claims.values())
    assert "X2, seed: 0 [-1, 1] → 5 [4, 6]\n1 of 2 numbers lie inside the recorded run's interval." in said
    assert "1 of 2 numbers" in Path("_build/html/index.html").read_text()


def test_the_record_alone_is_marked_and_is_no_agreement(recorded, capsys):
    assert main(["book", "--recorded"]) == 0
    assert (recorded.ran(), [entry["recorded"] for entry in recorded.claims().values()]) == ([], [True, True])
    assert "agree" not in capsys.readouterr().out
    assert main(["book", "--recorded", "--profile", "smoke"]) == 2


def test_other_settings_and_changed_notebooks_show_no_record(recorded):
    assert main(["book", "-p", "seed", "1", "--out", "other", "--only"]) == 0
    assert recorded.claims("other") == {}
    first, second = chapters.in_order(Path.cwd())
    first.write_text(first.read_text().replace("seed - 1", "seed - 2"))
    assert main(["book", "--recorded"]) == 0
    assert list(recorded.claims()) == ["X2"]
    assert main(["run", "02", "--out", "ran.ipynb"]) == 0
    assert (record.of(Path("ran.ipynb")), bool(record.of(second))) == (None, True)


def test_a_chapter_that_left_experiments_out_is_not_recorded(recorded):
    source, executed = Path("notebooks/01_demo.ipynb"), Path("old/executed/01_demo.ipynb")
    notebook = nbformat.read(executed, as_version=4)
    notebook.cells[-1].outputs[0].metadata[RETRY_KEY] = True
    nbformat.write(notebook, executed)
    with pytest.raises(BuildError, match="left experiments out"):
        record.keep(source, executed)
