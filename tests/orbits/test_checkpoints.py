import math
import os
import shutil
from pathlib import PureWindowsPath

import numpy as np
import pytest
import torch
from scipy.special import erf, softmax

import phyip
from phyip import Estimate, InputError
from phyip.adaptation import removing
from phyip.orbits import backbones, observer
from phyip.orbits.checkpoints import read_checkpoint, with_checkpoint
from phyip.orbits.figures import parts
from phyip.orbits.readouts import gate_of
from phyip.orbits.simulation import BROAD, OOD, G
from phyip.orbits.stream import LENGTH_SCALE
from phyip.orbits.task import Data, force, seen
from phyip.runs import chapter
from phyip.runs.claims import Claim
from phyip.runs.settings import Settings
from phyip.store import result_path, stored

SMOKE = Settings("smoke", device="cpu")


def plain_forward(saved, tokens):
    """One sequence through the transformer, in numpy and a head at a time: its logits, and each layer's output."""
    w = {name: tensor.double().numpy() for name, tensor in saved["model"].items()}
    kept = {}

    def linear(name, x):
        kept[name] = x @ w[f"{name}.weight"].T + w[f"{name}.bias"]
        return kept[name]

    def norm(name, x):
        standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        kept[name] = standard * w[f"{name}.weight"] + w[f"{name}.bias"]
        return kept[name]

    x = linear("input_combiner", np.hstack([w[f"embeddings.{axis}.weight"][tokens[:, axis]] for axis in (0, 1)]))
    x = x + w["pos_emb.weight"][: len(x)]
    for block in ("blocks.0", "blocks.1", "blocks.2"):
        parts = np.hsplit(linear(f"{block}.attn.c_attn", norm(f"{block}.ln_1", x)), 3)
        heads = [
            softmax(np.where(np.tri(len(x)), q @ k.T / math.sqrt(q.shape[1]), -np.inf), 1) @ v
            for q, k, v in zip(*(np.hsplit(part, saved["model_args"]["n_head"]) for part in parts), strict=True)
        ]
        x = x + linear(f"{block}.attn.c_proj", np.hstack(heads))
        wide = linear(f"{block}.mlp.c_fc", norm(f"{block}.ln_2", x))
        x = kept[block] = x + linear(f"{block}.mlp.c_proj", wide * (1 + erf(wide / math.sqrt(2))) / 2)
    return linear("output_head", norm("ln_f", x)), kept


@pytest.mark.parametrize("prefix", ["", "_orig_mod."])
def test_a_checkpoint_agrees_with_a_plain_transformer(saved, write, prefix):
    saved["model_args"]["val_file"] = PureWindowsPath("C:/data/obs_val.npy")
    model = read_checkpoint(write(saved | {"model": {prefix + name: t for name, t in saved["model"].items()}}))
    tokens = torch.randint(203, (1, 59, 2), generator=torch.Generator().manual_seed(0))
    expected, _ = plain_forward(saved, tokens[0].numpy())
    np.testing.assert_allclose(model.logits(tokens).detach()[0].flatten(1), expected, atol=1e-4)


def test_one_planet_is_laid_out_as_in_pretraining_and_read_at_its_own_token(saved, write):
    model, x = read_checkpoint(write(saved)), seen(BROAD.sample(2, seed=0))
    tokens = [[201, 201]]
    for position in x[1].numpy():
        tokens += [(LENGTH_SCALE * position + 50) // 0.5, [100, 100]]
    logits, kept = plain_forward(saved, np.array(tokens, dtype=int))
    for name, output in phyip.capture(model, x, ["blocks.*", "blocks.*.mlp.c_proj", "ln_f"]).items():
        np.testing.assert_allclose(output[1], kept[name][1::2], atol=1e-4)
    mean = softmax(logits[2::2].reshape(24, 2, 203)[..., :200], -1) @ np.linspace(-49.75, 49.75, 200)
    np.testing.assert_allclose(LENGTH_SCALE * model.forecast(x).detach()[1], mean, atol=1e-3)
    with removing(model, "blocks.0", np.eye(12)):
        assert not np.allclose(model(x).detach()[1], logits[2::2], atol=1e-2)
    assert model.rollout(x, 10).shape == (2, 34, 2)
    with pytest.raises(InputError, match="1 to 29 times"):
        model.forecast(torch.zeros(1, 30, 2))


def test_scaled_orbits_obey_newton_at_the_long_step_and_stay_in_the_bins():
    orbits = BROAD.sample(200, seed=0)
    orbits = orbits[orbits.size * (1 - orbits.eccentricity) > 2]
    x = LENGTH_SCALE * orbits.position
    pull = np.linalg.norm(np.diff(x, 2, axis=1), axis=-1) / 0.486**2
    np.testing.assert_allclose(pull * (x[:, 1:-1] ** 2).sum(-1) / G / orbits.mass[:, None], 1, rtol=0.01)
    assert LENGTH_SCALE * max(p.size[1] * (1 + p.eccentricity[1]) for p in OOD.values()) < 50


def test_pickled_code_is_refused_and_never_run(saved, write, tmp_path):
    class Folder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "ran"),)

    saved["model_args"]["callback"] = Folder()
    with pytest.raises(InputError, match=r"ckpt\.pt holds a pickled \S*makedirs.*save only"):
        read_checkpoint(write(saved))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.999])
def test_a_truncated_file_is_refused(saved, write, kept):
    path = write(saved)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"ckpt\.pt is cut short.*again"):
        read_checkpoint(path)


@pytest.mark.parametrize(
    ("part", "name", "value", "message"),
    [
        (None, "model_args", None, "not a dict with"),
        (None, "extra", np.ones(2), "holds a pickled numpy"),
        ("model_args", "model_type", "mamba", "type 'mamba'"),
        ("model_args", "n_head", 5, "divisor of the width, 12"),
        ("model_args", "n_head", None, "n_head is None"),
        ("model", "embeddings.0.weight", None, "no matrix embeddings.0.weight"),
        ("model", "blocks.1.ln_2.bias", None, r"ln_2.bias is missing and should be \(12,\)"),
        ("model", "extra.weight", torch.ones(2), "should be absent"),
        ("model", "output_head.weight", torch.ones(2, 12), r"is \(2, 12\) and should be \(406, 12\)"),
        ("model", "ln_f.bias", torch.full((12,), torch.nan), "finite"),
        ("model", "pos_emb.weight", torch.ones(48, 12), "at least 49 tokens"),
    ],
)
def test_another_layout_is_refused(saved, write, part, name, value, message):
    changed = saved[part] if part else saved
    changed[name] = value
    if value is None:
        del changed[name]
    with pytest.raises(InputError, match=message) as refusal:
        read_checkpoint(write(saved))
    assert "ckpt.pt" in str(refusal.value)


def test_a_parameter_that_names_no_file_is_refused(tmp_path):
    assert with_checkpoint(SMOKE, "") is SMOKE
    for given, message in ((tmp_path / "none.pt", "no file at"), (tmp_path, "no file at"), (3, "must be the path")):
        with pytest.raises(InputError, match=message):
            with_checkpoint(SMOKE, given)


def test_a_torch_that_could_run_the_file_is_refused(saved, write, monkeypatch):
    path = write(saved)
    monkeypatch.setattr(torch, "__version__", "2.5.1")
    with pytest.raises(InputError, match="Upgrade torch"):
        read_checkpoint(path)


def test_results_are_keyed_by_the_content_and_not_the_name(saved, write, tmp_path):
    experiment = stored(gate_of)

    def key(path):
        return result_path(experiment, 0, with_checkpoint(SMOKE, path))

    first = key(path := write(saved))
    assert key(shutil.copy(path, tmp_path / "moved.pt")) == first != key("")
    saved["model"]["ln_f.bias"] += 1
    assert key(write(saved)) != first


def test_a_checkpoint_is_the_only_tokenised_backbone(saved, write):
    settings = with_checkpoint(SMOKE, path := write(saved))
    path.unlink()
    assert torch.equal(backbones.pretrained("tokens", 0, settings).ln_f.bias, saved["model"]["ln_f.bias"])
    assert [backbones.seeds(settings, e) for e in ("tokens", "continuous")] == [(0,), (0, 1)]
    assert {recipe.architecture.encoding for recipe in backbones.recipes(settings)} == {"continuous"}
    with pytest.raises(InputError, match="single model"):
        backbones.pretrained("tokens", 1, settings)


def test_the_papers_experiment_runs_on_a_checkpoint(saved, write):
    found = observer.experiment(with_checkpoint(SMOKE, write(saved)), "tokens", 0)
    assert list(found["by_block"]["probe"]) == ["blocks.0", "blocks.1", "blocks.2"]
    assert {prediction.shape for prediction in found["forces"].values()} == {force(Data.draw(SMOKE).ood).shape}
    assert (found["drift"]["layers"]["weight_change"] > 0).all()


def test_the_page_and_its_claims_name_the_checkpoint(saved, write, monkeypatch):
    shown = []
    for module in (parts, chapter):
        monkeypatch.setattr(module, "display", lambda html, **_: shown.append(html.data))
    plain = chapter.Chapter("07", Settings(device="cpu"))
    assert parts.choose_models(plain, "") is plain
    assert not shown
    run = parts.choose_models(plain, write(saved))
    run.record(Claim("X0", "Is it named?", also=dict), {"change": Estimate.exact(0)})
    assert [f"ckpt.pt (SHA-256 {run.settings.content[:12]})" in html for html in shown] == [True, True]
    assert f"{sum(t.numel() for t in saved['model'].values()):,} parameters" in shown[0]
