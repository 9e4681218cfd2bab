import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from phyip.orbits import backbones
from phyip.orbits.backbones import StreamRecipe, activations, needs
from phyip.orbits.stream import StreamArchitecture
from phyip.runs.settings import Settings
from phyip.training import Schedule


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("PHYIP_STORE", str(tmp_path))
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    return tmp_path


@pytest.mark.parametrize(
    ("profile", "retrain", "lines"),
    [("laptop", False, 1), ("laptop", True, 3), ("smoke", False, 3), ("smoke", True, 3)],
)
def test_the_small_profiles_fit_a_laptop_and_pretrain_what_is_not_shipped(profile, retrain, lines):
    found = needs(Settings(profile, device="cpu", retrain=retrain))
    assert len(found) == lines
    assert all(0 < need.disk < 1 and 0 < need.memory < 4 and not need.gpu_memory for need in found)


def test_the_paper_profile_needs_a_large_gpu(paper):
    tokens, continuous, chapters = needs(paper)
    assert "3 orbit models (tokens, 108,530,870 parameters)" in tokens.work
    assert "3 orbit models (continuous" in continuous.work
    assert tokens.disk == pytest.approx((3 + 6) * 108_530_870 * 4e-9)  # three models, and twice the file to resume from
    assert all(10 < need.gpu_memory < 40 for need in (tokens, continuous, chapters))
    assert needs(replace(paper, retrain=True)) == needs(paper)


def test_each_worker_of_the_chapters_holds_its_own_memory_and_activations(paper, monkeypatch):
    def chapters(cores, settings=paper):
        monkeypatch.setattr("joblib.cpu_count", lambda: cores)
        return needs(settings)[-1]

    one, six, many = map(chapters, (1, 6, 64))
    assert six == many
    assert (six.memory - 1, six.gpu_memory) == pytest.approx((6 * (one.memory - 1), 6 * one.gpu_memory))
    assert one.gpu_memory > 1 + 9 * 4e-9 * 108_530_870 + 3  # torch, the tuned copies, and the activations
    assert "LOKY_MAX_CPU_COUNT below 6" in six.smaller
    assert chapters(64, Settings(device="cpu")).memory < 8


def test_the_estimate_covers_what_a_step_keeps():
    sizes = StreamArchitecture(blocks=3, width=64, heads=2, context=49, bins=50)
    model, tokens = backbones.untrained(sizes, 0), StreamRecipe(sizes, Schedule(1, 1.0), 4, 0).tokens(0)
    kept, weights = {}, {p.data_ptr() for p in model.parameters()}

    def note(tensor):
        if (storage := tensor.untyped_storage()).data_ptr() not in weights:
            kept[storage.data_ptr()] = storage
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model.stream_loss(tokens)
    assert 0.85 < 1e-9 * sum(storage.nbytes() for storage in kept.values()) / activations(sizes, 4) <= 1


def test_pretraining_everything_leaves_only_the_chapters(store, monkeypatch):
    smoke, full = Settings("smoke", device="cpu"), backbones.recipe
    monkeypatch.setattr(backbones, "recipe", lambda *given: replace(full(*given), schedule=Schedule(1, 1e-3), batch=1))
    planned = sum(need.disk for need in needs(smoke)[:-1])
    names = backbones.pretrain_all(smoke)
    assert len(set(names)) == 4
    assert all((store / "backbones" / name).exists() for name in names)
    assert 0.2 < 1e-9 * sum(path.stat().st_size for path in (store / "backbones").iterdir()) / planned < 1
    assert len(needs(smoke)) == 1


def test_parameters_are_counted_after_transformers_has_loaded_a_model():
    program = """
import torch
from transformers.initialization import meta_device_safe_creation_ops
from phyip import orbits
from phyip.runs.settings import Settings

with meta_device_safe_creation_ops(), torch.device("meta"):
    torch.empty(1)
print(orbits.needs(Settings(device="cpu")))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
