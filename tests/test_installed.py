"""The last commit, installed outside the checkout from a wheel and from a git URL. `make test-installed` runs this."""

import os
import re
import runpy
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

pytestmark = pytest.mark.installed

ROOT = Path(__file__).parents[1]
INSTALL = runpy.run_path(ROOT / "lib" / "install.py")
OURS = ("PYTHONPATH", "PHYIP_STORE", "VIRTUAL_ENV")


@pytest.fixture(scope="module", params=["wheel", "git"])
def stranger(request, tmp_path_factory):
    """Runs a program of a new environment in an empty folder, and returns what it printed."""
    home = tmp_path_factory.mktemp(request.param)
    environment = {k: v for k, v in INSTALL["uv_command"](INSTALL["pip_settings"]())[1].items() if k not in OURS}
    environment["PATH"] = f"{home / 'venv' / 'bin'}{os.pathsep}{environment['PATH']}"

    def run(*command):
        done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    uv, source = (sys.executable, "-m", "uv"), f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        run("git", "clone", str(ROOT), "clone")
        run(*uv, "build", "--wheel", "--out-dir=dist", "clone")
        run("rm", "-rf", "clone")
        source = next((home / "dist").glob("*.whl")).as_uri()
    run(*uv, "venv", f"--python={sys.executable}", "venv")
    # The same builds as here, so that a machine with no GPU is not sent CUDA.
    builds = [f"{name}==={version(name)}" for name in ("torch", "torchvision")]
    run(*uv, "pip", "install", "--python=venv/bin/python", f"phyip[book] @ {source}", *builds)
    assert Path(run("python", "-c", "import phyip; print(phyip.__file__)").strip()).is_relative_to(home)
    run.home = home
    return run


def test_the_readmes_example_runs(stranger):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    assert stranger("python", "-c", example).startswith("test: learned.")


def test_a_chapter_runs_on_the_shipped_weights(stranger):
    assert "Wrote" in stranger("phyip", "run", "15")
    assert not (stranger.home / "_build" / "store" / "backbones").exists()


def test_the_recorded_book_is_rendered(stranger):
    stranger("phyip", "book", "--recorded")
    for notebook in (ROOT / "notebooks").glob("*.ipynb"):
        page = (stranger.home / "_build" / "html" / "notebooks" / f"{notebook.stem}.html").read_text(encoding="utf-8")
        assert "This is the recorded run" in page
        assert 'class="phyip-figure"' in page
