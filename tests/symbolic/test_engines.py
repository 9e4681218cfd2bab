"""Choosing an engine, and the PySR worker's messages. A stand-in takes PySR's place, so no search runs here."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from phyip.errors import InputError
from phyip.symbolic import available_engines, discover, engines

SIGNATURES = json.loads(Path(__file__).with_name("pysr_signatures.json").read_text())
"""The parameter names of `PySRRegressor.__init__` and `.fit`, read from the source of each release."""

STAND_IN = """
import json, os, sys

__version__ = os.environ["STAND_IN_VERSION"]

class PySRRegressor:
    def __init__(self, **options):
        self.options = options

    def fit(self, X, y, **extras):
        print("chatter", flush=True)
        assert sys.stdin.read() == ""
        if self.options["unary_operators"] == ["sin"]:
            sys.exit("Julia fell over")
        with open(os.environ["STAND_IN_CALLS"], "a") as calls:
            call = {"pid": os.getpid(), "__init__": self.options, "fit": extras}
            print(json.dumps(call, default=list), file=calls)
        self.equations_ = {"equation": ["0.3", "(x0 * x0) * -1.2e-3 + 0.1"]}
"""
X = np.linspace(1, 2, 50)


@pytest.fixture(autouse=True)
def no_pysr(monkeypatch):
    monkeypatch.delenv("PHYIP_PYSR_PYTHON", raising=False)
    monkeypatch.setattr(engines, "find_spec", lambda name: None)
    monkeypatch.setattr(engines, "_workers", {})
    yield
    engines.close_workers()


@pytest.fixture
def calls(tmp_path, monkeypatch):
    (tmp_path / "pysr.py").write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("STAND_IN_VERSION", "2.7.2")
    monkeypatch.setenv("STAND_IN_CALLS", str(tmp_path / "calls"))
    return lambda: [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]


def search(**options):
    return discover({"lambda": X}, 3 * X**2, **{"engine": "pysr", "pysr_python": sys.executable} | options)


@pytest.mark.parametrize("version", SIGNATURES)
def test_every_argument_exists_in_the_release(calls, monkeypatch, version):
    monkeypatch.setenv("STAND_IN_VERSION", version)
    law = search(units={"lambda": "km/h"}, target_unit="J")
    (call,) = calls()
    for method, parameters in SIGNATURES[version].items():
        assert set(call[method]) <= set(parameters.split())
    assert call["__init__"]["dimensional_constraint_penalty"] == 1e12
    assert (call["fit"]["X_units"], call["fit"]["y_units"]) == (["m*s^-1"], "kg*m^2*s^-2")
    assert "lambda" not in json.dumps(call)
    assert (law.engine, law.factor_unit) == ("pysr", "kg")
    assert law.predict({"lambda": 10}) == pytest.approx(300)


def test_one_process_serves_every_search(calls):
    search(effort=2)
    search(seed=1)
    assert len({call["pid"] for call in calls()}) == 1
    assert len({call["__init__"]["random_state"] for call in calls()}) == 3


def test_a_crash_shows_its_output_and_the_next_search_starts_afresh(calls):
    with pytest.raises(RuntimeError, match="Julia fell over"):
        search(functions=["sin"])
    assert search().found


def test_an_interpreter_without_pysr_gives_the_install_command(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pysr'] = None; print('hello', end='')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match=r"not installed under .* `pip install pysr`"):
        search()
    with pytest.raises(InputError, match="no Python interpreter"):
        search(pysr_python=tmp_path / "absent")


def test_operon_is_the_default_and_pysr_where_it_is_missing(calls, monkeypatch):
    monkeypatch.setenv("PHYIP_PYSR_PYTHON", sys.executable)
    monkeypatch.setattr(engines, "find_spec", lambda name: object())
    assert available_engines() == ("operon", "pysr")
    monkeypatch.setattr(engines, "find_spec", lambda name: None)
    assert available_engines() == ("pysr",)
    assert search(engine="auto", pysr_python=None).engine == "pysr"
    with pytest.raises(InputError, match="pip install pyoperon"):
        search(engine="operon")


@pytest.mark.parametrize(("engine", "message"), [("auto", r"pyoperon.*pip install pysr"), ("pysr", "pip install pysr")])
def test_with_no_engine_the_error_says_what_to_install(monkeypatch, engine, message):
    monkeypatch.setattr(engines, "find_spec", lambda name: None)
    assert available_engines() == ()
    with pytest.raises(InputError, match=message):
        search(engine=engine, pysr_python=None)
