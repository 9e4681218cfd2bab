import re
import subprocess
import sys
from pathlib import Path

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
JUPYTER = ("IPython", "ipykernel", "jupyter_book", "papermill", "nbformat", "yaml")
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
