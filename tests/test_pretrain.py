import pytest

from phyip import cli, pretrain
from phyip.runs.store.cache import store_folder
from phyip.runs.store.files import load_tensors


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
    monkeypatch.setattr("phyip.runs.training.pretraining.train", None)
    assert pretrain.main(["--device", "cpu"]) == 0
    assert not list(store_folder().rglob("*.*"))


@pytest.mark.large
def test_two_processes_pretrain_a_whole_profile_as_one_does(torchrun, tmp_path, monkeypatch):
    options, together = ["--profile", "smoke", "--device", "cpu"], tmp_path / "two" / "backbones"
    assert torchrun("-m", "phyip.pretrain", *options, store=together.parent).stdout.count("Every backbone") == 1
    monkeypatch.setenv("PHYIP_STORE", str(tmp_path / "one"))
    assert pretrain.main(options) == 0
    alone = sorted((tmp_path / "one" / "backbones").iterdir())
    assert [file.name for file in alone] == sorted(file.name for file in together.iterdir())
    # Batch normalisation sees half of a batch in each process, so that model must differ.
    for file in (file for file in alone if "UNetClassic" not in file.name):
        one, two = (load_tensors(path)[1]["log"] for path in (file, together / file.name))
        assert two == pytest.approx(one, rel=1e-3), file.name
