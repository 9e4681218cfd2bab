import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from phyip.book import build, pages
from phyip.cli import main
from phyip.runs.settings import Settings


def contents(*names):
    return [Path("_build", name).read_bytes() for name in names or ("claims.json", "html/index.html")]


def test_each_variant_has_a_folder_of_its_own():
    variants = [
        (Settings(), {}),
        (Settings("smoke"), {}),
        (Settings(retrain=True), {}),
        (Settings(seed=1), {}),
        (Settings(), {"checkpoint": "a"}),
        (Settings(), {"checkpoint": "b"}),
    ]
    names = [build.default_folder(*variant).as_posix() for variant in variants]
    assert names[:3] == ["_build", "_build/smoke", "_build/laptop-retrain"]
    assert len(set(names)) == len(variants)


def test_other_settings_leave_the_books_results_alone(stand_ins, capsys):
    stand_ins.write(1)
    stand_ins.write(2, parameters='note = ""')
    assert main(["book"]) == 0
    published = contents()
    assert main(["book", "-p", "note", "<i>mine"]) == 0
    [other] = Path("_build").glob("laptop-*")
    assert [entry["note"] for entry in stand_ins.claims(other).values()] == ["", "<i>mine"]
    assert "&lt;i&gt;mine" in (other / "html" / "index.html").read_text()
    assert main(["book", "--profile", "smoke", "--out", "_build"]) == 2
    assert "holds a book made with the default settings" in capsys.readouterr().err
    assert contents() == published


def test_only_keeps_outputs_made_with_the_same_settings_and_no_others(stand_ins, capsys):
    stand_ins.write(1)
    assert main(["book", "--profile", "smoke", "--out", "site"]) == 0
    stand_ins.write(1, "edited = True")
    assert main(["book", "--profile", "smoke", "--out", "site", "--only"]) == 0
    assert list(stand_ins.claims("site")) == ["X1"]
    assert "before the code or the packages changed" in Path("site/html/index.html").read_text()
    assert main(["book", "--out", "site", "--only"]) == 0
    assert stand_ins.claims("site") == {}
    assert "01_demo was last executed with other settings" in capsys.readouterr().out


def test_pages_are_rendered_again_only_if_something_on_them_may_have_changed(stand_ins, monkeypatch, tmp_path):
    renders, render = [], pages.render
    monkeypatch.setattr(pages, "render", lambda *arguments: renders.append(1) or render(*arguments))
    monkeypatch.setattr(pages, "PACKAGE", tmp_path / "library")
    pages.PACKAGE.mkdir()
    chapter = stand_ins.write(1)
    assert (main(["book"]), main(["book"]), len(renders)) == (0, 0, 1)
    changes = [
        lambda: Path("book/guide.md").write_text("# A guide"),
        lambda: Path("book/guide.md").rename("book/manual.md"),
        lambda: chapter.write_text(chapter.read_text().replace("# Demo", "# A better title")),
        lambda: (pages.PACKAGE / "module.py").write_text('"""A docstring."""'),
        lambda: shutil.rmtree("_build/html"),
    ]
    for count, change in enumerate(changes, start=2):
        change()
        assert (main(["book"]), main(["book"]), len(renders)) == (0, 0, count)
    assert stand_ins.ran() == [1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_build_leaves_the_last_book_and_resumes(stand_ins):
    stand_ins.write(1)
    stand_ins.write(2, "import os\nif 'KILL' in os.environ: os.kill(os.getppid(), 9); os._exit(0)")
    assert main(["book", "--only"]) == 0
    published = contents()
    script = """import os, pathlib
from phyip.book import build
os.environ["KILL"] = ""
build.build(build.Settings(), root=pathlib.Path.cwd())"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == -signal.SIGKILL
    assert (stand_ins.ran(), contents()) == ([1, 2], published)
    assert main(["book"]) == 0
    assert (stand_ins.ran(), list(stand_ins.claims())) == ([2], ["X1", "X2"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("options", [[], ["--own-kernels"]])
def test_ctrl_c_stops_the_build_and_its_kernel_without_a_traceback(options, stand_ins):
    stand_ins.write(1)
    interrupt = "open('pid', 'x').write(str(os.getpid())); os.kill(os.getppid(), 2); time.sleep(600)"
    stand_ins.write(2, f"import os, time\nif not os.path.exists('pid'): {interrupt}")
    arguments = ["book", *options, "--out", "site"]
    script = f"""import pathlib, signal, sys
from phyip import cli
from phyip.book import chapters
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
chapters.sources = pathlib.Path.cwd
sys.exit(cli.main({arguments}))"""
    stopped = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert (stopped.returncode, stand_ins.ran()) == (130, [1, 2])
    assert stopped.stderr.endswith("run the same command to go on.\n")
    assert "Traceback" not in stopped.stderr
    assert not psutil.pid_exists(int(Path("pid").read_text()))
    assert (main(arguments), stand_ins.ran()) == (0, [2])


@pytest.mark.parametrize("renames", [1, 2])
def test_a_build_killed_as_it_publishes_loses_no_book(renames, stand_ins, monkeypatch):
    stand_ins.write(1)
    assert main(["book", "--only"]) == 0
    published, rename, done = contents(), Path.rename, []

    def rename_then_die(path, target):
        done.append(rename(path, target))
        if len(done) == renames:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename_then_die)
        with pytest.raises(KeyboardInterrupt):
            build.build(Settings(), only=[], force=True)
    # Even a build that goes no further puts the book back, and so knows that it must not replace it.
    assert main(["book", "--retrain", "--out", "_build"]) == 2
    assert contents() == published
    assert not Path("_build", build.PREVIOUS).exists()


def test_a_second_build_into_one_folder_is_refused(stand_ins, capsys):
    stand_ins.write(1)
    with build.held(Path("_build"), []):
        assert main(["book"]) == 1
    assert "Another phyip command is writing to" in capsys.readouterr().err
    assert stand_ins.ran() == []


@pytest.mark.parametrize("writer", ["papermill.iorw.LocalHandler.write", "shutil.copyfile"])
def test_a_disk_that_fills_during_a_build_is_named_and_the_last_book_kept(writer, stand_ins, monkeypatch, capsys):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    stand_ins.write(1)
    assert main(["book", "--only"]) == 0
    published = contents()
    with monkeypatch.context() as patch:
        patch.setattr(writer, full)
        assert main(["book"]) == 1
    message = capsys.readouterr().err
    assert f"Cannot write in {Path('_build').resolve()}" in message
    assert "Free some space" in message
    assert contents() == published
    assert main(["book"]) == 0
    assert list(stand_ins.claims()) == ["X1"]


def test_a_renderer_that_runs_out_of_room_is_a_full_disk(tmp_path, monkeypatch):
    warnings = f"WARNING: Failed to copy a file: OSError(28, '{os.strerror(errno.ENOSPC)}')\n" * 100
    monkeypatch.setattr(subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, 1, "", warnings))
    with pytest.raises(OSError, match=f"^.Errno 28. {os.strerror(errno.ENOSPC)}$"):
        pages.render(tmp_path, [])
