import importlib.util
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
spec = importlib.util.spec_from_file_location("install", ROOT / "lib" / "install.py")
spec.loader.exec_module(install := importlib.util.module_from_spec(spec))

TORCH, VISION = install.pinned("torch"), install.pinned("torchvision")
ORDINARY = [f"torch==={TORCH}", f"torchvision==={VISION}"]


@pytest.fixture
def machine(monkeypatch, capsys):
    """machine(...) installs on a made-up machine, where no command is really run."""

    def run_on(build="auto", *, system="linux", driver=None, cpu_build_in=(), broken=False):
        taken, asked = [], []

        def run(command, **_):
            wanted = [word for word in command if word.startswith("torch")]
            source = "pytorch" if "--torch-backend" in command else "pip"
            if command[0] == "nvidia-smi":
                return SimpleNamespace(stdout=driver)
            if any(word.endswith("+cpu") for word in wanted):
                asked.append(source)
                if source not in cpu_build_in:
                    return SimpleNamespace(returncode=1)
            taken.extend(wanted)
            return SimpleNamespace(returncode=2 * (broken and "--editable" in command), stdout="")

        monkeypatch.setattr(install, "subprocess", SimpleNamespace(run=run))
        monkeypatch.setattr(install, "shutil", SimpleNamespace(which=lambda name: driver and name))
        monkeypatch.setattr(install, "sys", SimpleNamespace(platform=system, executable="python"))
        return SimpleNamespace(status=install.install(build), taken=taken, asked=asked, said=capsys.readouterr().out)

    return run_on


@pytest.mark.parametrize("driver", [None, "No devices were found"])
def test_without_a_gpu_the_cpu_build_comes_from_pips_sources_first(driver, machine):
    done = machine(driver=driver, cpu_build_in=("pip", "pytorch"))
    assert (done.status, done.asked, done.taken) == (0, ["pip"], [f"torch=={TORCH}+cpu"])


def test_otherwise_it_comes_from_pytorch_with_its_torchvision(machine):
    done = machine(cpu_build_in=("pytorch",))
    assert done.taken == [f"torch=={TORCH}+cpu", f"torchvision=={VISION}+cpu"]
    assert "No CPU build" not in done.said


def test_where_none_can_be_had_the_ordinary_build_is_taken_and_the_user_told(machine):
    done = machine()
    assert (done.status, done.asked, done.taken) == (0, ["pip", "pytorch"], ORDINARY)
    assert "No CPU build can be had" in done.said


@pytest.mark.parametrize(
    "options", [{"driver": "580.65.06, 6.1\n580.65.06, 9.0\n"}, {"build": "cuda"}, {"system": "darwin"}]
)
def test_a_gpu_a_request_for_cuda_and_macos_get_the_ordinary_build(options, machine):
    done = machine(cpu_build_in=("pip", "pytorch"), **options)
    assert (done.asked, done.taken) == ([], ORDINARY)


def test_the_cpu_build_can_be_asked_for_beside_a_gpu(machine):
    assert machine("cpu", driver="580.65.06, 9.0\n", cpu_build_in=("pip",)).taken == [f"torch=={TORCH}+cpu"]


@pytest.mark.parametrize("driver", ["550.54.15, 8.0", "580.65, 7.0"])
def test_a_gpu_that_the_cuda_build_cannot_start_gets_the_cpu_build_and_the_reason(driver, machine):
    done = machine(driver=driver, cpu_build_in=("pip",))
    assert done.taken == [f"torch=={TORCH}+cpu"]
    assert f"needs driver 580 and compute capability 7.5, and nvidia-smi gives: {driver}" in done.said


def test_a_failed_install_fails(machine):
    assert machine(cpu_build_in=("pip",), broken=True).status == 2


def test_uv_gets_pips_settings_in_pips_order_and_keeps_its_own(tmp_path, monkeypatch):
    (settings := tmp_path / "pip.conf").write_text(
        "[global]\nindex-url = file:///global\nfind-links = /global\ncert = pip.pem\n"
        "[install]\nindex-url = file:///install\nno-index = yes\nextra-index-url =\n  file:///a\n  file:///b\n"
    )
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(settings))
    monkeypatch.setenv("PIP_FIND_LINKS", "/one /two")
    monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
    command, environment = install.uv_command(install.pip_settings())
    names = ("UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "SSL_CERT_FILE")
    assert [environment[name] for name in names] == ["file:///install", "file:///a file:///b", "/one,/two", "own.pem"]
    assert "--no-index" in command


def test_an_unknown_build_is_refused():
    done = subprocess.run([sys.executable, spec.origin, "--torch", "gpu"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "cuda" in done.stderr


def test_the_pins_satisfy_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for name, lines in project["optional-dependencies"].items() if name != "pysr" for line in lines]
    for wanted in map(Requirement, project["dependencies"] + extras):
        if wanted.name != "phyip":
            assert install.pinned(canonicalize_name(wanted.name)) in wanted.specifier, wanted
