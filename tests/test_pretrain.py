import os

import pytest

from phyip import cli, pretrain
from phyip.archive import load_tensors, save_tensors
from phyip.store import store_folder


def test_the_plan_of_the_paper_profile_lists_what_is_lacking(capsys):
    assert cli.main(["plan", "--profile", "paper", "--device", "cpu"]) == 0
    table, lacking = capsys.readouterr().out.split("Lacking:")
    assert "570 GB" in table
    assert "needs a GPU" in lacking
    assert "--dataset supernova_explosion_64" in lacking


def test_the_paper_profile_is_refused_before_anything_is_written(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PHYIP_STORE", str(tmp_path / "store"))
    options = ["--profile", "paper", "--device", "cpu"]
    assert cli.main(["book", *options]) == pretrain.main(options) == 2
    assert capsys.readouterr().err.count("The paper profile cannot run here") == 2
    assert not list(tmp_path.iterdir())


def test_the_default_profile_has_nothing_to_pretrain(tmp_path, monkeypatch):
    monkeypatch.setenv("PHYIP_STORE", str(tmp_path))
    monkeypatch.setattr("phyip.runs.training.train", None)
    assert pretrain.main(["--device", "cpu"]) == 0
    assert not list(store_folder().rglob("*.*"))


# Python runs this as it starts. Rank 0 saves after every segment, and is killed in the middle of its second backbone.
SUDDEN_DEATH = """
import os, signal

if os.environ.get("RANK") == "0":
    from phyip import training as loop
    from phyip.runs import training as pretraining

    pretraining.CHECKPOINT_SECONDS, save, saved = 0, loop._save, set()

    def save_and_die(path, *more):
        save(path, *more)
        saved.add(path)
        if len(saved) == 2:
            os.kill(os.getpid(), signal.SIGKILL)

    loop._save = save_and_die
"""


@pytest.mark.large
def test_two_processes_that_are_killed_and_resumed_pretrain_a_profile_as_one_does(torchrun, tmp_path, monkeypatch):
    options, together = ["--profile", "smoke", "--device", "cpu"], tmp_path / "two" / "backbones"
    (tmp_path / "sitecustomize.py").write_text(SUDDEN_DEATH)
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]))
        with pytest.raises(AssertionError, match="SIGKILL"):
            torchrun("-m", "phyip.pretrain", *options, store=together.parent)
    [checkpoint] = (together.parent / "checkpoints").glob("*.safetensors")
    [finished] = (file for file in together.iterdir() if "-step" not in file.name)
    (tensors, about), written = load_tensors(checkpoint), finished.stat().st_mtime_ns
    # Only a run that goes on from this checkpoint can have this number in its log.
    marked = [1.0001 * about["log"][0]]
    save_tensors(checkpoint, tensors, about | {"log": marked})

    assert torchrun("-m", "phyip.pretrain", *options, store=together.parent).stdout.count("Every backbone") == 1
    first, *later = load_tensors(together / checkpoint.name)[1]["log"]
    assert ([first], bool(later), finished.stat().st_mtime_ns, checkpoint.exists()) == (marked, True, written, False)
    monkeypatch.setenv("PHYIP_STORE", str(tmp_path / "one"))
    assert pretrain.main(options) == 0
    alone = sorted((tmp_path / "one" / "backbones").iterdir())
    assert [file.name for file in alone] == sorted(file.name for file in together.iterdir())
    # Batch normalisation sees half of a batch in each process, so that model must differ.
    for file in (file for file in alone if "UNetClassic" not in file.name):
        one, two = (load_tensors(path)[1]["log"] for path in (file, together / file.name))
        assert two == pytest.approx(one, rel=1e-3), file.name
