"""The stored record agrees with the manual, and with what the audit answers now."""

import pandas as pd
import pytest

from phyip.benchmarks import calibration as benchmark
from phyip.calibration import HELD_OUT, KINDS, Record, claims, rates
from phyip.calibration.trials import trials

RECORD = Record.load()
STALE = "renew the record and its tables, as book/guide/calibration.md says"


def test_the_record_covers_every_kind_on_the_held_out_families():
    met = RECORD.rows.groupby("kind", sort=False)["family"].agg(set)
    assert met.to_dict() == {kind: set(HELD_OUT) for kind in KINDS}
    assert rates.rates(RECORD.rows).keys() > {*rates.FALSE, *rates.FOUND}


def test_the_cards_name_each_rate_by_what_it_counts():
    found, card = rates.rates(RECORD.rows), claims.X1.measure(RECORD.rows) | claims.X11.measure(RECORD.rows)
    assert card["share of well-learned laws that it confirms"] == found["true learned"]
    assert card["share of laws not learned that it calls learned"] == found["false learned"]
    assert card["share of well-learned laws that it names"] == found["right law"]
    assert card["share of well-learned laws that it names, if a rival law is within 10%"] != found["right law"]


def test_the_guide_gives_the_figures_of_the_record(request):
    page = (request.config.rootpath / "book" / "guide" / "calibration.md").read_text(encoding="utf-8")
    for part in [RECORD.size, RECORD.about["date"], RECORD.about["hardware"], rates.tables(RECORD.rows)[0]]:
        assert part in page
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines() if line.startswith("|")]
    shown = {first.lower(): others for first, *others in cells}
    hits = rates.scored(RECORD.rows)
    for by, names in (("call", ["false learned", "true learned", "inconclusive"]), ("kind", ["true learned"])):
        for label, part in hits[names].groupby(RECORD.rows[by]):
            counts = [f"{hit.sum()} of {hit.count()}" if hit.count() else "" for _, hit in part.items()]
            assert shown[label][-len(names) :] == counts


def test_the_guides_remarks_are_true_of_the_record():
    rows, hits = RECORD.rows, rates.scored(RECORD.rows)
    assert hits["false learned"].mean() < 0.01
    assert hits["true learned"].mean() == pytest.approx(0.75, abs=0.05)
    false = rows[hits[rates.FALSE].fillna(False).any(axis=1)]
    assert set(false["kind"]) == {"close rival"}
    assert (false["error"] < 0.07).all()
    with_rivals = false.query("call in ('rivals', 'both')")
    assert set(with_rivals[["verdict", "law", "obeyed"]].itertuples(index=False)) == {("inconclusive", "none", "yes")}
    hard = rows["kind"].isin(["heavy tails", "noisy labels"]) & hits["true learned"].notna()
    assert (rows["verdict"][hard] == "inconclusive").mean() > 0.5
    assert (rows["family"][~hits["right law"].fillna(True)] == "contact").mean() > 0.5
    slopes = rows.query("kind == 'gradient of a potential' and holds == 'target'")
    assert (slopes["verdict"] == "trivial").mean() > 0.5
    assert (slopes["used"] == "yes").mean() < 0.2
    assert hits["used unclear"].mean() > 0.5
    assert (rows.query("used == 'unclear'")["holds"] != "target").mean() > 0.5


def test_some_rows_come_out_again():
    """Networks with the right drag and the opposite one. Rounding differs between machines, and training spreads it."""
    new = pd.DataFrame(trials("linear term", "held-out", [0, 1], RECORD.about["seed"]))
    old = RECORD.rows.query("kind == 'linear term' and index < 2").reset_index(drop=True)
    pd.testing.assert_frame_equal(new, old, atol=0.01, obj=STALE)


def test_the_command_writes_a_record_and_fails_on_a_false_answer(tmp_path, monkeypatch, capsys):
    rows = RECORD.rows.query("kind == 'untrained'").reset_index(drop=True)
    for verdict, status in (("trivial", 0), ("learned", 1)):
        record = Record(RECORD.about, rows.assign(verdict=verdict, law="none", used="no", obeyed="no"))
        monkeypatch.setattr(benchmark, "measure", lambda *_, record=record: record)
        assert benchmark.main(["--out", str(tmp_path / "record.json")]) == status
        pd.testing.assert_frame_equal(Record.load(tmp_path / "record.json").rows, record.rows)
        assert ("No answer is false" in capsys.readouterr().out) == (not status)
    with pytest.raises(SystemExit):
        benchmark.main(["--kind", "unknown"])
