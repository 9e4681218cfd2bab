import hashlib
import re
from dataclasses import replace
from types import SimpleNamespace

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
    files = {name: hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() for name in models.CHRONOS["tiny"].files}
    source = replace(models.CHRONOS["tiny"], files=files)
    hub = SimpleNamespace(asked=[], revisions=[source.revision, "main"], cached={})

    def serve(*, repo_id, revision, filename, tqdm_class):
        hub.asked.append((repo_id, revision, filename))
        if revision not in hub.revisions:
            refusal = OSError()
            refusal.response = SimpleNamespace(status_code=404)
            raise OSError from refusal
        hub.cached[filename, revision] = str(tmp_path / filename)
        return str(tmp_path / filename)

    monkeypatch.setitem(models.CHRONOS, "tiny", source)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", serve)
    monkeypatch.setattr(
        huggingface_hub, "try_to_load_from_cache", lambda _, name, revision: hub.cached.get((name, revision))
    )
    return hub


def test_a_download_is_pinned_and_says_whose_it_is(hub, capsys):
    past, source = foundation.draw("orbit", "train", 3).past, foundation.SOURCES["tiny"]
    loaded, saved = (foundation.forecast(foundation.chronos(size), past) for size in ("tiny", "untrained"))
    torch.testing.assert_close(loaded, saved)
    assert hub.asked == [(source.repository, source.revision, name) for name in ("config.json", "model.safetensors")]
    assert re.search("35 MB. Amazon.*Apache-2.0", capsys.readouterr().err)
    for each in foundation.SOURCES.values():
        assert re.fullmatch("[0-9a-f]{40}", each.revision)
        assert all(name.endswith((".json", ".safetensors")) for name in each.files)


def test_a_mirror_without_the_revision_serves_the_same_files_and_is_asked_only_once(hub):
    hub.revisions = ["main"]
    assert foundation.unavailable("tiny") == ""
    hub.asked.clear()
    assert foundation.unavailable("tiny") == ""
    assert not hub.asked


def test_a_hub_that_lacks_the_model_is_not_taken_for_an_outage(hub):
    hub.revisions = []
    assert "The hub answers" in foundation.unavailable("tiny")


def test_other_bytes_such_as_pickled_weights_are_never_loaded_even_from_the_cache(hub, tmp_path):
    assert foundation.unavailable("tiny") == ""
    torch.save({}, tmp_path / "model.safetensors")
    with pytest.raises(phyip.InputError, match="safetensors does not have the SHA-256"):
        foundation.chronos("tiny")


def test_a_series_longer_than_chronos_reads_is_refused_for_that_reason():
    model = foundation.chronos("untrained")
    series = torch.randn(40, 128 + 16)  # as many patches as the model has tokens, with its special one
    batches = [(series, series)]
    with pytest.raises(phyip.InputError, match="only the last 128 steps"):
        phyip.audit(model, batches, [(-series, -series)], "encoder.block.*", patch=16)
    with pytest.raises(phyip.InputError, match="only the last 128 steps"):
        phyip.compare(model, model, batches, "encoder.block.*", patch=16)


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
    entries = chapters.claims_in(executed)
    assert [(entry["id"], entry["verdict"]) for entry in entries] == [("X16", "not run")]
    assert all("could not be downloaded" in entry["note"] for entry in entries)
    for stored in ("chronos-bolt-small", "CHGNet 0.3.0"):
        assert stored in executed.read_text(encoding="utf-8")

    monkeypatch.setattr(execution, "execute", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        reuse.update(notebook, executed, {"profile": "laptop"}, execution.Steps(1))
