from pathlib import Path

import nbformat
import psutil
import pytest

from phyip.cli import main

NOTE = "import os\nnote = os.getpid(), 'left_over' in globals(), len(In)\nleft_over = 1"


@pytest.mark.parametrize(("options", "limit", "kernels"), [([], 1e15, 1), (["--own-kernels"], 1e15, 3), ([], 1, 3)])
def test_chapters_share_a_kernel_until_it_is_too_large_and_each_starts_clean(
    options, limit, kernels, stand_ins, monkeypatch
):
    monkeypatch.setattr("phyip.book.reuse.MOST_SHARED_BYTES", limit)
    for number in (1, 2, 3):
        stand_ins.write(number, NOTE)
    assert main(["book", *options, "--out", "site"]) == 0
    notes = [entry["note"].strip("()").split(", ") for entry in stand_ins.claims("site").values()]
    processes = {int(note[0]) for note in notes}
    assert len(processes) == kernels
    assert not any(map(psutil.pid_exists, processes))
    assert [note[1:] for note in notes] == [["False", "4"]] * 3
    assert nbformat.read("site/executed/03_demo.ipynb", as_version=4).cells[-1].execution_count == 3


@pytest.mark.parametrize(("code", "message"), [("1 / 0", "02_demo failed in code cell 3"), ("os._exit(1)", "died")])
def test_a_failure_stops_the_shared_kernel_and_the_next_build_resumes(code, message, stand_ins, capsys):
    stand_ins.write(1)
    stand_ins.write(2, f"import os\nwith open('pid', 'w') as file: file.write(str(os.getpid()))\n{code}")
    assert main(["book", "--profile", "smoke"]) == 1
    assert message in capsys.readouterr().err
    assert not psutil.pid_exists(int(Path("pid").read_text()))
    stand_ins.write(2)
    assert main(["book", "--profile", "smoke"]) == 0
    assert stand_ins.ran() == [1, 2, 2]
