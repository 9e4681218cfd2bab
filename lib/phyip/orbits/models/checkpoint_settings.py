"""Settings under which a checkpoint takes the place of the tokenised backbones.

The checkpoint is copied into the store under a digest of its bytes, and the settings hold only that
digest. So results are keyed by the file's content, and no experiment depends on where the file lies.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from phyip.archive import load_tensors, save_tensors
from phyip.errors import InputError
from phyip.orbits.models.checkpoints import read_checkpoint
from phyip.orbits.models.stream_model import StreamArchitecture, StreamTransformer
from phyip.runs.settings import Settings
from phyip.store import store_folder


@dataclass(frozen=True, kw_only=True)
class CheckpointSettings(Settings):
    """`with_checkpoint` makes these.

    Attributes:
        content: The SHA-256 digest of the checkpoint's file.
        architecture: The sizes found in it.
    """

    content: str
    architecture: StreamArchitecture

    @property
    def copy(self) -> Path:
        """Where the store keeps the weights."""
        return store_folder() / "imported" / f"{self.content}.safetensors"

    def model(self) -> StreamTransformer:
        """The checkpoint's model, on this device."""
        if not self.copy.exists():
            raise InputError(f"{self.copy} has left the store. Run the chapter, or with_checkpoint, again.")
        with torch.device("meta"):
            model = StreamTransformer(self.architecture)
        model.load_state_dict(load_tensors(self.copy)[0], assign=True)
        return model.to(self.device).eval()


def with_checkpoint(settings: Settings, checkpoint: str | Path) -> Settings:
    """`settings` for the orbit experiments on a checkpoint in Vafa et al.'s layout. With `""`, they are unchanged."""
    if not isinstance(checkpoint, str | Path):
        raise InputError(f'checkpoint must be the path of a ckpt.pt, or "" for none, not {checkpoint!r}.')
    if checkpoint == "":
        return settings
    model = read_checkpoint(checkpoint)
    with Path(checkpoint).expanduser().open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    found: dict[str, Any] = {"content": content, "architecture": model.architecture}
    chosen = CheckpointSettings(**(vars(settings) | found))
    save_tensors(chosen.copy, model.state_dict(), found)
    return chosen
