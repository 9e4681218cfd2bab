import pytest
import torch

from phyip.runs import settings


@pytest.fixture
def paper(monkeypatch):
    """The paper profile's settings, for their sizes only."""
    monkeypatch.setattr(settings, "devices", lambda: ["auto", "cpu", "cuda"])
    return settings.Settings("paper", device="cuda")


@pytest.fixture
def saved(vafa_checkpoint):
    return vafa_checkpoint


@pytest.fixture
def write(tmp_path):
    """write(contents) saves a checkpoint and returns its path."""

    def save(contents, name="ckpt.pt"):
        torch.save(contents, tmp_path / name)
        return tmp_path / name

    return save
