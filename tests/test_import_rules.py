import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each module, and an import that it must not make.
FORBIDDEN = {
    "orbits.observer": "phyip.plant",
    "probing.scores": "phyip.bound",
    "probing.__init__": "phyip.runs.settings",
    "files": "phyip.probing",
    "adaptation.drift": "the_well",
    "symbolic.law": "juliacall",
    "training": "IPython",  # the instruments reach it through this module
}


def test_each_rule_catches_a_wrong_import(tmp_path):
    shutil.copytree(ROOT / "lib" / "phyip", tmp_path / "phyip", ignore=shutil.ignore_patterns("weights", "__pycache__"))
    for module, target in FORBIDDEN.items():
        with (tmp_path / "phyip" / f"{module.replace('.', '/')}.py").open("a") as source:
            source.write(f"import {target}\n")
    command = [shutil.which("lint-imports", path=Path(sys.executable).parent), "--config", ROOT / "pyproject.toml"]
    lint = subprocess.run(command, cwd=tmp_path, env=os.environ | {"COLUMNS": "200"}, capture_output=True, text=True)
    assert lint.returncode == 1
    assert [
        module
        for module, target in FORBIDDEN.items()
        if f"phyip.{module.removesuffix('.__init__')} -> {target}" not in lint.stdout
    ] == []


def test_the_instruments_load_nothing_of_the_book():
    script = """import sys, phyip
for name in phyip.__all__:
    getattr(phyip, name)
print([name for name in sys.modules if name.startswith(("phyip.runs", "phyip.book"))], "torch" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[] True\n"
