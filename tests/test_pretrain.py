from phyip import cli, pretrain
from phyip.runs.store import store_folder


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
    monkeypatch.setattr("phyip.runs.backbones.train", None)
    assert pretrain.main(["--device", "cpu"]) == 0
    assert not list(store_folder().rglob("*.*"))
