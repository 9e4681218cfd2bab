from pathlib import Path

import pandas as pd
import pytest

from phyip import InputError
from phyip.book import build, sweep
from phyip.cli import main


def test_a_failed_point_loses_no_other_and_is_the_only_one_run_again(stand_ins, capsys):
    stand_ins.write(1, "import os\nassert (seed, note) != (3, 'b') or os.path.exists('mended')", 'note = ""')
    command = ["run", "01", "--sweep", "seed", "3", "5", "--sweep", "note", "a", "b", "--out", "{grid}"]
    assert main(command) == 1
    table = pd.read_csv("{grid}/claims.csv")
    assert table[["seed", "note", "verdict"]].to_numpy().tolist() == [
        [3, "a", "measured"],
        [3, "b", "failed"],
        [5, "a", "measured"],
        [5, "b", "measured"],
    ]
    assert table.loc[2, ["claim", "quantity", "value", "low", "high"]].tolist() == ["X1", "seed", 5, 4, 6]
    assert "AssertionError" in table["error"][1]
    assert Path("{grid}", table["notebook"][0]).exists()
    printed = capsys.readouterr()
    assert ["5", "a", "X1", "measured", "seed", "5", "4", "6"] in map(str.split, printed.out.splitlines())
    assert "1 of the points failed" in printed.err

    stand_ins.ran()
    Path("mended").touch()
    assert main(command) == 0
    assert stand_ins.ran() == [1]
    assert pd.read_csv("{grid}/claims.csv")["value"].tolist() == [3, 3, 5, 5]


def test_a_value_that_a_spreadsheet_would_run_is_saved_as_text(stand_ins):
    stand_ins.write(1, "", 'note = ""')
    assert main(["run", "01", "--sweep", "note", "=1+1", "-p", "seed", "0", "--out", "grid"]) == 0
    assert pd.read_csv("grid/claims.csv")[["note", "low"]].to_numpy().tolist() == [["'=1+1", -1]]
    assert [sweep._as_text(text) for text in ("@A1", " +x", "-1+2")] == ["'@A1", "' +x", "'-1+2"]
    assert all(sweep._as_text(text) == text for text in ("-1", "-1e-05", "a=b"))


def test_a_folder_that_held_a_sweep_does_not_give_up_its_other_files_to_a_build(tmp_path):
    (tmp_path / "source").mkdir()
    with build.held(tmp_path, [build.TABLE]):
        (tmp_path / build.TABLE).touch()
    for marker in ((tmp_path / build.MARKER).read_text(), ""):  # an earlier release left it empty
        (tmp_path / build.MARKER).write_text(marker)
        with pytest.raises(InputError, match="`source`, which phyip did not make"), build.held(tmp_path, build.OUTPUTS):
            pass
        with build.held(tmp_path, [build.TABLE]):
            pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sweep seed", "has no values"),
        ("--sweep seed 1 1", "repeats a value"),
        ("--sweep seed 1 --sweep seed 2", "seed is given twice"),
        ("--sweep seed 1 2 -p seed 3", "both set with -p and swept"),
        ("--sweep sead 1 2", "Unknown parameter 'sead'"),
        ("--sweep profile smoke huge", "Unknown profile 'huge'"),
    ],
)
def test_a_bad_grid_is_refused_before_any_point_runs(options, message, stand_ins, capsys):
    stand_ins.write(1)
    assert main(["run", "01", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert stand_ins.ran() == []
