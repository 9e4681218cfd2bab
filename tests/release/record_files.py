"""Write one file of each stored format. Like record_surface.py, it is run with the release's Python."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import nbformat
import samples
import torch
from nbformat.v4 import new_code_cell, new_notebook

import phyip
from phyip import archive
from phyip.book import reuse
from phyip.runs import ledger
from phyip.runs.training import train

FILES = Path(__file__).resolve().with_name("files")
CHAPTER = """from phyip import Estimate
from phyip.runs import chapter, page

run = chapter.start("sample", profile=profile, seed=seed, device=device)
page.say("A computed sentence.", cover=True)
run.record("X1", {"share": Estimate(0.5, 0.25, 0.75)})"""


def report():
    """Layer 0 is twice the target, and one test trajectory is also in the training data."""
    torch.manual_seed(0)
    x, model = torch.randn(60, 2), torch.nn.Sequential(torch.nn.Linear(2, 2))
    y = model(x)[:, 0].detach() / 2
    phyip.audit(model, [(x[:41], y[:41])], [(x[40:], y[40:])], draws=4).save(FILES / "report-format-1.json")


def weights():
    run = samples.PRETRAINING
    run.load(*samples.problem(), shipped=None)
    shutil.copyfile(Path("backbones", run.file_name()), FILES / run.file_name())

    def stop(step):
        if step == 55:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        train(*samples.problem(stop), run.schedule, checkpoint=Path("checkpoint"), checkpoint_seconds=0)
    shutil.copyfile("checkpoint", FILES / "checkpoint-format-1.safetensors")


def claims():
    entries = [
        ledger.entry(id, measured, profile="laptop", chapter="sample", seed=3, note="A note.")
        for id, measured in samples.MEASURED.items()
    ]
    ledger.write(FILES / "claims-format-1.json", [*entries, ledger.entry("B1", profile="laptop")])


def notebook():
    parameters = new_code_cell('profile = "laptop"\nseed = 0\ndevice = "cpu"', metadata={"tags": ["parameters"]})
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(new_notebook(cells=[parameters, new_code_cell(CHAPTER)], metadata=kernel), "sample.ipynb")
    reuse.update(Path("sample.ipynb"), Path("executed.ipynb"), {"seed": 3})
    shutil.copyfile("executed.ipynb", FILES / "executed-format-1.json")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["PHYIP_STORE"] = scratch
        archive.save(FILES / "result-format-1.npz", samples.RESULT)
        for write in (report, weights, claims, notebook):
            write()
