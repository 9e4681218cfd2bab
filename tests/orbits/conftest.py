from pathlib import Path

import numpy as np
import pytest
import torch

from phyip.runs import settings


@pytest.fixture
def paper(monkeypatch):
    """The paper profile's settings, for their sizes only."""
    monkeypatch.setattr(settings, "devices", lambda: ["auto", "cpu", "cuda"])
    return settings.Settings("paper", device="cuda")


@pytest.fixture
def saved():
    """What Vafa et al.'s training saves, for a tiny model with random weights. It uses none of phyip's code."""
    width, vocabulary, generator = 12, 203, torch.Generator().manual_seed(0)
    layers = {"input_combiner": (width, 2 * width), "ln_f": (width,), "output_head": (2 * vocabulary, width)}
    block = {
        "ln_1": (width,),
        "attn.c_attn": (3 * width, width),
        "attn.c_proj": (width, width),
        "ln_2": (width,),
        "mlp.c_fc": (4 * width, width),
        "mlp.c_proj": (width, 4 * width),
    }
    layers |= {f"blocks.{index}.{name}": shape for index in range(3) for name, shape in block.items()}
    shapes = {f"embeddings.{axis}.weight": (vocabulary, width) for axis in (0, 1)} | {"pos_emb.weight": (59, width)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    arguments = {"model_type": "gpt", "n_head": 3, "train_file": Path("data/obs_train.npy"), "mask_id": 200}
    return {
        "model": {name: 0.4 * torch.randn(shape, generator=generator) for name, shape in shapes.items()},
        "optimizer": torch.optim.AdamW([torch.zeros(1)]).state_dict(),
        "model_args": arguments,
        "iter_num": 499,
        "best_val_loss": np.ones(3, np.float32).mean(),
        "config": arguments,
    }


@pytest.fixture
def write(tmp_path):
    """write(contents) saves a checkpoint and returns its path."""

    def save(contents, name="ckpt.pt"):
        torch.save(contents, tmp_path / name)
        return tmp_path / name

    return save
