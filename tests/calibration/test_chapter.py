"""Chapter 4, as a reader would copy it."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import jupytext

# What a reader's script would not have is refused, and then the script is run as `python script.py` would run it.
PLAIN_PYTHON = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
import torch
torch.set_num_threads(1)
torch.manual_seed(1)
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def shown_cells(root):
    cells = jupytext.read(root / "notebooks" / "04_audit_your_model.py").cells
    return [cell.source for cell in cells if cell.cell_type == "code" and not cell.metadata.get("tags")]


def modules_of_the_extras(root):
    """The modules of every package that only an extra of ours asks for."""

    def names(requirements):
        return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}

    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = names(each for group in project["optional-dependencies"].values() for each in group)
    extras -= names([*project["dependencies"], "phyip", "torch"])
    return [module for module, owners in packages_distributions().items() if names(owners) <= extras]


def test_the_first_call_comes_within_forty_lines(request):
    code = "\n".join(shown_cells(request.config.rootpath))
    assert code[: code.index("phyip.audit(")].count("\n") < 40


def test_the_cells_that_are_shown_print_their_reports_as_a_plain_script(request, tmp_path):
    root, script = request.config.rootpath, tmp_path / "copied.py"
    script.write_text("\n\n".join(shown_cells(root)), encoding="utf-8")
    missing = ["IPython", "phyip.runs", *modules_of_the_extras(root)]
    assert {"papermill", "jplephem", "transformers"} < set(missing)
    command = [sys.executable, "-X", "utf8", "-c", PLAIN_PYTHON, script, *missing]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("test: learned.")
    verdicts = dict(re.findall(r"^\d +(.+?) +-?\d\.\d+ +(\w+)", done.stdout, re.MULTILINE))
    assert len(verdicts) == 6
    assert [name for name, verdict in verdicts.items() if verdict == "learned"] == ["right law"]
    assert re.findall(r"^one step: (\w+)", done.stdout, re.MULTILINE) == ["yes", "yes"]
    assert re.findall(r"^energy: (\w+)", done.stdout, re.MULTILINE) == ["no", "yes"]
    assert [float(r2) > 0.99 for r2 in re.findall(r"([\d.]+) with random weights", done.stdout)] == [True, True]
