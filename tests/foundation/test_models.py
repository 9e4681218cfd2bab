import re

import huggingface_hub
import pytest
import torch

import phyip
from phyip import foundation
from phyip.book import chapters, execution, reuse
from phyip.foundation import models


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the hub's client, which serves a very small model and notes what it is asked for."""
    foundation.chronos("untrained").save_pretrained(tmp_path)
    asked = []

    def serve(*, repo_id, revision, filename, tqdm_class):
        asked.append((repo_id, revision, filename))
        return str(tmp_path / filename)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", serve)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda **_: None)
    return asked


def test_a_download_is_pinned_and_says_whose_it_is(hub, capsys):
    past, source = foundation.draw("orbit", "train", 3).past, foundation.SOURCES["tiny"]
    loaded, saved = (foundation.forecast(foundation.chronos(size), past) for size in ("tiny", "untrained"))
    torch.testing.assert_close(loaded, saved)
    assert hub == [(source.repository, source.revision, name) for name in ("config.json", "model.safetensors")]
    assert re.search("35 MB. Amazon.*Apache-2.0", capsys.readouterr().err)
    for each in foundation.SOURCES.values():
        assert re.fullmatch("[0-9a-f]{40}", each.revision)
        assert all(name.endswith((".json", ".safetensors")) for name in each.files)


def test_pickled_weights_are_never_loaded(hub, tmp_path):
    torch.save(foundation.chronos("untrained").state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(OSError, match="safetensors"):
        foundation.chronos("tiny")


def test_a_missing_extra_is_a_reason_and_a_wrong_size_an_error(monkeypatch):
    monkeypatch.setattr(models, "find_spec", lambda name: None)
    assert "[pretrained]" in foundation.unavailable("tiny")
    with pytest.raises(phyip.InputError, match="tiny, mini, small, base"):
        foundation.unavailable("huge")


def test_the_layers_cannot_see_the_amplitude():
    model, past = foundation.chronos("untrained"), foundation.draw("oscillator", "train", 5).past
    small, large = (phyip.capture(model, size * past, "encoder")["encoder"] for size in (1, 100))
    torch.testing.assert_close(small, large, atol=1e-4, rtol=1e-4)
    assert small.std(0).max() > 1e-2


def test_with_no_network_the_chapter_says_not_run_and_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    notebook, executed = chapters.find("14"), tmp_path / "14.ipynb"
    reuse.update(notebook, executed, {"profile": "laptop"}, execution.Steps(1))
    entries = chapters.recorded_claims(executed)
    assert [(entry["id"], entry["verdict"]) for entry in entries] == [("X16", "not run"), ("X17", "not run")]
    assert all("could not be downloaded" in entry["note"] for entry in entries)
    for stored in ("chronos-bolt-small (oscillator, damping rate)", "CHGNet 0.3.0 (silicon)"):
        assert stored in executed.read_text(encoding="utf-8")

    monkeypatch.setattr(execution, "execute", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        reuse.update(notebook, executed, {"profile": "laptop"}, execution.Steps(1))
