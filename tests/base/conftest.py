import importlib.util
import multiprocessing
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def toy():
    specification = importlib.util.spec_from_file_location("toy", Path(__file__).with_name("toy.py"))
    sys.modules["toy"] = module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def spawn():
    """spawn(code, **environment) starts Python code in a new process. torch is imported once for all."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "torch._dynamo", "phyip.runs.training"])
    processes = []

    def start(code, **environment):
        prelude = f"import os, torch; os.environ.update({environment!r}); torch.set_num_threads(1)\n"
        processes.append(context.Process(target=exec, args=(prelude + code, {})))
        processes[-1].start()
        return processes[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        yield start
    for process in processes:
        process.kill()
