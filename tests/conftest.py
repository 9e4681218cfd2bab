import ast
import os
import shutil
import socket
import subprocess
import sys
from itertools import takewhile
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup():
    # The tests' models are too small to gain from threads. numba shares torch's OpenMP, and raises the count again.
    torch.set_num_threads(1)


@pytest.fixture(autouse=True, scope="session")
def _private_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHYIP_STORE", str(tmp_path_factory.mktemp("store")))
        patch.setenv("MPLBACKEND", "agg")
        yield


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("PHYIP_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture(scope="session")
def chapter_functions(request):
    """chapter_functions("05", **variables) gives a chapter's imports, parameters, functions and CONSTANTS.

    Nothing else in it is run. `variables` stand in for what its other lines would make, such as `settings`.
    """

    def defines(line):
        if isinstance(line, ast.Assign):
            return all(name.id.isupper() for name in ast.walk(line.targets[0]) if isinstance(name, ast.Name))
        return isinstance(line, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)

    def load(number, **variables):
        [script] = (request.config.rootpath / "notebooks").glob(f"{number}_*.py")
        lines, chapter = ast.parse(script.read_bytes()).body, ModuleType("__main__")
        parameters = list(takewhile(lambda line: isinstance(line, ast.Assign), lines))
        for line in [*parameters, *filter(defines, lines[len(parameters) :])]:
            exec(compile(ast.Module([line], []), script, "exec"), vars(chapter))
            vars(chapter).update(variables)
        return chapter

    return load


@pytest.fixture(scope="session")
def torchrun():
    """torchrun(*arguments, store=folder) runs a script in two processes on this machine, which must succeed."""

    def launch(*arguments, store):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
        done = subprocess.run(
            [sys.executable, "-m", "torch.distributed.run", *options, *arguments],
            env=os.environ | {"PHYIP_STORE": str(store), "GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr
        return done

    return launch


@pytest.fixture
def vafa_checkpoint():
    """What Vafa et al.'s training saves, for a tiny model with random weights. It uses none of phyip's code."""
    width, vocabulary, generator = 12, 203, torch.Generator().manual_seed(0)
    layers = {"input_combiner": (width, 2 * width), "ln_f": (width,), "output_head": (2 * vocabulary, width)}
    block = {
        "ln_1": (width,),
        "attn.c_attn": (3 * width, width),
        "attn.c_proj": (width, width),
        "ln_2": (width,),
        "mlp.c_fc": (4 * width, width),
        "mlp.c_proj": (width, 4 * width),
    }
    layers |= {f"blocks.{index}.{name}": shape for index in range(3) for name, shape in block.items()}
    shapes = {f"embeddings.{axis}.weight": (vocabulary, width) for axis in (0, 1)} | {"pos_emb.weight": (59, width)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    arguments = {"model_type": "gpt", "n_head": 3, "train_file": Path("data/obs_train.npy"), "mask_id": 200}
    return {
        "model": {name: 0.4 * torch.randn(shape, generator=generator) for name, shape in shapes.items()},
        "optimizer": torch.optim.AdamW([torch.zeros(1)]).state_dict(),
        "model_args": arguments,
        "iter_num": 499,
        "best_val_loss": np.ones(3, np.float32).mean(),
        "config": arguments,
    }


@pytest.fixture(scope="session")
def browser():
    executable = os.environ.get("PHYIP_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("No Chromium on PATH. Install it (apt-get install chromium), or set PHYIP_CHROMIUM to its path.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser):
    """visit(path) opens a file and returns the page, with a live list of its errors and outside requests."""
    context = browser.new_context()

    def open_page(path, width=1280):
        page, problems = context.new_page(), []
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: message.type == "error" and problems.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: problems.append(f"console: {error}"))
        page.route(
            lambda url: url.startswith("http"),
            lambda route: (problems.append(f"outside request: {route.request.url}"), route.abort()),
        )
        page.goto(path.resolve().as_uri())
        return page, problems

    yield open_page
    context.close()


@pytest.fixture(scope="session")
def built_book(request):
    html = request.config.rootpath / os.environ.get("PHYIP_BOOK", "_build") / "html"
    if not (html / "index.html").exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The book is not built. Run `make book` first.")
    return html
