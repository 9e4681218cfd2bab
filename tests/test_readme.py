import re
import subprocess
import sys
from pathlib import Path

import pytest

from phyip import Estimate
from phyip.book import pages
from phyip.runs import ledger
from phyip.runs.claims import VERDICTS

CLAIMS = {claim.id: claim for claim in pages.all_claims()}
README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
JUPYTER = ("IPython", "ipykernel", "ipywidgets", "anywidget", "jupyter_book", "papermill", "nbformat", "yaml")
THE_WELL = ("the_well", "neuralop", "timm", "h5py", "numba")
JULIA = ("pysr", "juliacall")
HUGGING_FACE = ("transformers", "chronos", "huggingface_hub")
EXTRAS = (*JUPYTER, *THE_WELL, *JULIA, *HUGGING_FACE, "sklearn", "jplephem", "pyoperon", "pacmap")


def test_the_example_runs_without_the_extras():
    example = re.search(r"```python\n(.*?)```", README, re.DOTALL)[1]
    assert len(example.splitlines()) <= 15
    # A None in sys.modules makes the import fail, as it would on the core install.
    script = f"import sys\nsys.modules.update(dict.fromkeys({EXTRAS}))\n{example}"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("test: learned.")


FINDINGS = README[README.index("\n- ", README.index("## Findings")) : README.index("## Limits")]
# A number, if there is one, and then a claim with the name of its quantity, with `paper`, or with its verdict.
MARK = re.compile(r"(−?[\d.]*\d%?)?<!-- (\w+): (.*?) -->")


def agrees(typed, name, entry):
    """A number may be off by its rounding and, as processors round differently, by a tenth of its interval."""
    if name in VERDICTS and not typed:
        return entry["verdict"] == name
    measured, scale = ledger.estimates(entry)[name], 0.01 if typed.endswith("%") and not name.endswith("%") else 1
    number = typed.removesuffix("%").replace("−", "-")
    rounding = scale * 10 ** -len(number.partition(".")[2]) / 2
    return abs(scale * float(number) - measured.value) <= rounding + (measured.high - measured.low) / 10


def test_every_number_in_the_findings_names_its_source():
    assert not re.findall(r"\d+", re.sub(r"[Pp]aper \d", "", MARK.sub("", FINDINGS)))
    for typed, claim, name in MARK.findall(FINDINGS):
        assert claim in CLAIMS
        assert name != "paper" or typed in CLAIMS[claim].paper


@pytest.mark.built
@pytest.mark.parametrize(("typed", "claim", "name"), [mark for mark in MARK.findall(FINDINGS) if mark[2] != "paper"])
def test_the_finding_agrees_with_the_ledger(typed, claim, name, built_book):
    [entry] = [entry for entry in ledger.read(built_book.parent) if entry["id"] == claim]
    if entry["verdict"] == "not run":
        pytest.skip(f"This build did not measure {claim}.")
    assert agrees(typed, name, entry), entry


def test_a_stale_finding_is_caught():
    entry = ledger.entry(
        CLAIMS["X1"], {"share": Estimate(0.954, 0.9, 1), "change": Estimate.exact(-0.41)}, profile="laptop"
    )
    cases = [
        ("95%", "share"),
        ("93%", "share"),
        ("−0.4", "change"),
        ("0.41", "change"),
        ("", "measured"),
        ("", "partly"),
    ]
    assert [agrees(*case, entry) for case in cases] == [True, False] * 3
