import subprocess
import sys

import pytest

from phyip.fluids.system.well import imports

# In a new process, whatever builds are installed, torchvision's extension fails to load as it does beside a CPU torch.
WITHOUT_THE_EXTENSION = """
import pytest, torch
from phyip.fluids.system.well.imports import import_models, import_torchvision

def refuse(path):
    raise OSError("libcudart.so: cannot open shared object file")

torch.ops.load_library = refuse
with pytest.raises(RuntimeError, match="torchvision::nms does not exist"):
    import torchvision

network = import_models().UNetConvNext(2, 3, 2, (8, 8), stages=1, init_features=4)
assert network(torch.ones(1, 2, 8, 8)).shape == (1, 3, 8, 8)
with pytest.raises(RuntimeError, match="Couldn't load custom C"):
    import_torchvision().ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)
"""


def test_the_wells_models_run_where_torchvisions_extension_cannot_load():
    done = subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTENSION], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_any_other_failure_of_torchvision_is_raised_at_once(tmp_path, monkeypatch, capsys):
    (tmp_path / "torchvision.py").write_text("print('tried')\nraise RuntimeError('different CUDA major versions')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torchvision", raising=False)
    with pytest.raises(RuntimeError, match="different CUDA"):
        imports.import_torchvision()
    assert capsys.readouterr().out == "tried\n"
