"""Every Python block of the README and the book's pages runs, each page as one script."""

import pkgutil
import re
import runpy
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch

import phyip

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "book").rglob("*.md"))]
}
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
FENCE = re.compile(r"^[ >]*(`{3,}|~{3,})([^`\n]*)$")
PYTHON = re.compile(r"(```|~~~|:::|code(-block)?::).*\b(i?python3?|py|pycon|code-cell)\b", re.IGNORECASE)


def script(page):
    """The page's Python blocks in order. Each stays on its lines, so a traceback gives the line of the page."""
    code = ""
    for block in BLOCK.finditer(page):
        code += "\n" * (page.count("\n", 0, block.start(1)) - code.count("\n")) + textwrap.dedent(block[1])
    return code


def left_out(page):
    """The lines that open a block which `script` passes over, though it is Python or does not say what it is."""
    taken = {page.count("\n", 0, block.start()) + 1 for block in BLOCK.finditer(page)}
    found, opened = [], []
    for number, line in enumerate(page.splitlines(), 1):
        fence = FENCE.match(line)
        if fence and not fence[2] and opened[-1:] == [fence[1]]:
            opened.pop()
            continue
        if fence:
            opened.append(fence[1])
        if number not in taken and (PYTHON.search(line) or (fence and not fence[2])):
            found.append(number)
    return found


def test_every_name_that_the_manual_shows_is_real():
    names = {name for page in PAGES.values() for name in re.findall(r"(?<![\w/.-])phyip(?:\.[A-Za-z_]\w*)+", page)}
    assert "phyip.orbits.observer.experiment" in names
    for name in names:
        pkgutil.resolve_name(name)


def test_no_block_is_left_out():
    assert {name: lines for name, page in PAGES.items() if (lines := left_out(page))} == {}
    assert [name for name in CHECKS if not script(PAGES[name])] == []


@pytest.mark.parametrize(
    "block",
    ["```py\nx\n```", "```\nx\n```", "~~~python\nx\n~~~", "```{code-block} python\nx\n```", "> ```python\n> x\n> ```"],
)
def test_a_block_in_another_form_is_noticed(block):
    page = f"```python\na = 1\n```\n\n{block}\n\n```bash\npython x.py\n```\n\n- Then:\n  ```python\n  b = a\n  ```\n"
    assert left_out(page) == [5]
    assert script(page) == "\na = 1" + "\n" * 13 + "b = a\n"


def readme(names, printed):
    assert printed.startswith("test: learned.")


def adaptation(names, printed):
    x = names["x"]
    assert phyip.score(names["tuned"].predict(x)[:, 0], x[:, 0] * x[:, 1])["r2"].value > 0.9
    assert (names["drift"].layers["cka"] < 0.99).all()


def audit(names, printed):
    assert names["report"].verdict == {"test": "trivial"}
    assert names["report"].estimate(method="persistence").value > 0.9
    assert names["reports"].table(against=0)["difference_low"].iloc[-1] > 0


def ladder(names, printed):
    assert names["report"].law == {"test": "target"}
    assert set(names["report"].answers().values()) == {"yes"}


def formulas(names, printed):
    state = {"P": np.array([1e5, 1e5]), "rho": np.array([1.0, 2.0]), "v": np.array([0.0, 1000.0])}
    assert names["law"].predict(state) == pytest.approx([1.5e5, 1.15e6], rel=0.01)
    assert "0.9995*a**(3/2) law\nRow 5 is an outlier" in printed
    assert names["readout"].control_agrees


def plant(names, printed):
    assert float(re.search(r" success +(\S+)", printed)[1]) > 0.5


def scale(names, printed):
    assert_solved(names["model"].weight.numpy(force=True), names["probe"].weight, names["streamed"].weight)


def assert_solved(*weights):
    for weight in weights:
        np.testing.assert_allclose(np.ravel(weight), np.eye(8)[0], atol=0.02)


# What a page says that its code gives.
CHECKS = {"README.md": readme} | {
    f"book/guide/{check.__name__}.md": check for check in (adaptation, audit, ladder, formulas, plant, scale)
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if script(page)])
def test_a_page_runs(name, vafa_checkpoint, tmp_path, monkeypatch, capsys):
    code = script(PAGES[name])
    if "discover(" in code and not phyip.symbolic.available_engines():
        pytest.skip("No engine for phyip.discover is installed.")
    monkeypatch.chdir(tmp_path)
    torch.save(vafa_checkpoint, "ckpt.pt")
    (tmp_path / "page.py").write_text(code, encoding="utf-8")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        names = runpy.run_path(str(tmp_path / "page.py"), run_name="__main__")
    if name in CHECKS:
        CHECKS[name](names, capsys.readouterr().out)


def test_the_script_for_torchrun_gives_every_process_the_probe_of_all_rows(torchrun, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    save = f"""
import os, numpy
weights = [model.weight[0].tolist(), probe.weight, streamed.weight[0]]
numpy.save(os.path.join({str(tmp_path)!r}, os.environ["RANK"]), weights)
"""
    (tmp_path / "page.py").write_text(script(PAGES["book/guide/scale.md"]) + save, encoding="utf-8")
    torchrun(tmp_path / "page.py", store=tmp_path / "store")
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in (0, 1))
    np.testing.assert_array_equal(first, second)
    assert_solved(*first)
    features = torch.randn(500, 8, generator=torch.Generator().manual_seed(0))
    np.testing.assert_allclose(first[2], phyip.fit_probe(features, features[:, 0]).weight, atol=1e-10)
