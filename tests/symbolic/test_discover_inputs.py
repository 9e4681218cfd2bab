import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from phyip.errors import InputError
from phyip.symbolic import discover
from phyip.symbolic.discovery import read_table

X = np.arange(1.0, 41.0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variables": X}, "by name"),
        ({"variables": {}}, "by name"),
        ({"variables": {0: X}}, "string as a name"),
        ({"variables": {"x": X[1:]}}, "39 rows and the target has 40"),
        ({"variables": {"x": X.reshape(20, 2)}}, r"shape \(20, 2\)"),
        ({"variables": {"x": ["a"] * 40}}, "not an array of numbers"),
        ({"variables": {"x": X[:2]}, "target": X[:2]}, "at least 3"),
        ({"target": np.where(X == 4, np.nan, X)}, "first in row 3"),
        ({"target": X * 1j}, "complex"),
        ({"errors": X[1:]}, "`errors` has 39 rows"),
        ({"errors": X - 1}, "`errors` is 0 in row 0"),
        ({"errors": -1}, "positive standard deviations"),
        ({"errors": "sigma"}, "column itself"),
        ({"variables": pd.DataFrame({"x": X}), "target": pd.Series(X)[::-1]}, "different orders"),
        ({"units": ["m"]}, "by name"),
        ({"units": {}}, r"lacks \['x'\]"),
        ({"units": {"x": "m", "y": "m"}}, "target_unit"),
        ({"units": {"x": "metres"}}, "Cannot read the unit 'metres'"),
        ({"target_unit": "m"}, "needs `units`"),
        ({"functions": ["erf"]}, "Choose from: sin, cos"),
        ({"engine": "gplearn"}, "Choose from: auto, operon, pysr"),
        ({"effort": 0}, "at least 1"),
        ({"seed": 1.5}, "whole number"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        discover(**{"variables": {"x": X}, "target": X} | arguments)


def test_tensors_and_single_columns_are_read():
    import torch

    _, points, target = read_table({"x": torch.tensor(X, dtype=torch.bfloat16, requires_grad=True)}, X[:, None])
    np.testing.assert_array_equal(points, [X])
    np.testing.assert_array_equal(target, X)


def test_importing_loads_no_engine():
    code = "import sys, phyip.symbolic; print({'torch', 'sklearn', 'pyoperon', 'pysr'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
