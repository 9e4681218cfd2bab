import tomllib
from pathlib import Path

import yaml

import phyip
from phyip import adaptation

ROOT = Path(__file__).parents[1]


def test_adapt_and_compare_are_exported():
    assert (phyip.adapt, phyip.compare) == (adaptation.adapt, adaptation.compare)
    assert {"adapt", "compare"} <= set(phyip.__all__)


def test_the_version_is_the_one_that_is_built_and_cited():
    built = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert phyip.__version__ == built == yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"]
