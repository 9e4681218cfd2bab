import threading

import pytest
import torch

from phyip import InputError
from phyip.keys import PACKAGE, Key
from phyip.runs import stored

PRELUDE = """
import dataclasses, functools, re, numpy as np, pandas as pd, torch, phyip
def linear(seed):
    torch.manual_seed(seed)
    return torch.nn.Linear(2, 2)
"""


def key(code):
    names = {"__name__": "__main__"}
    with torch.random.fork_rng():
        exec(PRELUDE + code, names)
    return Key(names["f"])


@pytest.mark.parametrize(
    ("code", "first", "second"),
    [
        ("f = lambda: dict(%s=1)", "a", "b"),
        ("f = lambda x=%s: x", "1", "1.0"),
        ("x = np.arange(5000); x[2500] = %s\nf = lambda: x", "0", "1"),
        ("x = pd.DataFrame({'a': [%s]})\nf = lambda: x", "0", "1"),
        ("x = linear(%s)\nf = lambda: x", "0", "1"),
        ("x = {'a', 'b', %s}\nf = lambda: [y for y in range(3) if y in x]", "0", "1"),
        ("x = re.compile('%s')\nf = lambda: x", "a", "b"),
        ("x = np.random.default_rng(%s).normal\nf = lambda: x()", "0", "1"),
        ("f = functools.partial(np.round, decimals=%s)", "0", "1"),
        ("f = (lambda k: lambda: k)(%s)", "0", "1"),
        ("f = lambda n: f(n - 1) if n else %s", "0", "1"),
        ("@torch.no_grad()\ndef g(): return %s\nf = lambda: g()", "0", "1"),
        ("class N(torch.nn.Module):\n def forward(self, x): return super().forward(x) * %s\nf = lambda: N()", "0", "1"),
        ("@dataclasses.dataclass\nclass D:\n a: int = %s\nf = lambda: D()", "0", "1"),
        ("class C(phyip.checks.Check):\n def __init__(self, x): self.x = x\nc = C(%s)\nf = lambda: c", "0", "1"),
        ("x = phyip.Estimate.from_samples([0, *[1] * 99, *[2] * 99, %s])\nf = lambda: x", "1", "2"),
        ("f = lambda: phyip.%s", "score", "fit_probe"),
    ],
)
def test_the_key_follows_whatever_a_function_reads(code, first, second):
    assert str(key(code % first)) == str(key(code % first)) != str(key(code % second))


def test_a_function_depends_only_on_the_part_of_the_library_that_it_names():
    library = key("from phyip import plant\nf = lambda: plant.Plant()").library
    assert library
    assert all(file.is_relative_to(PACKAGE / "plant") and file.name != "__init__.py" for file in library)


def test_a_variable_with_no_content_is_named():
    lock = threading.Lock()
    with pytest.raises(InputError, match="`lock`"):
        Key(lambda: lock)


def test_a_notebooks_function_is_stored_by_its_code_and_variables(store):
    names = {"__name__": "__main__", "k": 1}
    exec("import uuid\ndef f(x): return k + x, uuid.uuid4().hex", names)
    f = stored(names["f"])
    first = f(1)
    assert f(x=1) == first
    names["k"] = 2
    assert (first[0], f(1)[0]) == (2, 3)
