"""Reading a checkpoint in Vafa et al.'s layout without running any code from it, and running the chapters on it.

The weights are copied into the store under a digest of the file, and the settings hold only that digest. So results
are keyed by the file's content, and no experiment depends on where the file lies.
"""

import hashlib
import pickle
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import torch
from torch.torch_version import TorchVersion

from phyip.archive import load_tensors, save_tensors
from phyip.errors import InputError
from phyip.orbits.simulation import CONTEXT
from phyip.orbits.stream import EXTRA_TOKENS, StreamArchitecture, StreamTransformer
from phyip.runs.settings import Settings
from phyip.store import store_folder

SAFE_TORCH = "2.6"  # before it, a crafted file could run code even with weights_only
REMEDY = "Give the ckpt.pt that Vafa et al.'s next-token pretraining of a transformer writes."


class _Skipped:
    """Takes the place of a numpy number, such as the best validation loss that Vafa et al. save. It does nothing."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def _stand_ins() -> list[Any]:
    """Each class that a file may name, after the harmless one that is made in its place."""
    numbers = ("numpy.dtype", "numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar")
    allowed: list[Any] = [(_Skipped, name) for name in numbers]
    # Pure paths cannot touch the disk, and exist on every system.
    for module in ("pathlib", "pathlib._local"):
        allowed += [(PurePosixPath, f"{module}.{name}") for name in ("PurePosixPath", "PosixPath")]
        allowed += [(PureWindowsPath, f"{module}.{name}") for name in ("PureWindowsPath", "WindowsPath")]
    return allowed


def read_checkpoint(path: str | Path) -> StreamTransformer:
    """The model in a `ckpt.pt` of Vafa et al., on the CPU and in evaluation mode. Its sizes come from the file."""
    path = Path(path).expanduser()
    saved = _unpickle(path)
    if not (isinstance(saved, dict) and all(isinstance(saved.get(key), dict) for key in ("model", "model_args"))):
        raise InputError(f"{path} is not a dict with the dicts `model` and `model_args`. {REMEDY}")
    weights = {str(name).removeprefix("_orig_mod."): tensor for name, tensor in saved["model"].items()}
    for name, tensor in weights.items():
        if not (isinstance(tensor, torch.Tensor) and tensor.is_floating_point() and tensor.isfinite().all()):
            raise InputError(f"In {path}, {name} is not a tensor of finite real numbers. {REMEDY}")
    with torch.device("meta"):
        model = StreamTransformer(_architecture(path, weights, saved["model_args"]))
    wanted = {name: tuple(tensor.shape) for name, tensor in model.state_dict().items()}
    found = {name: tuple(tensor.shape) for name, tensor in weights.items()}
    for name in wanted | found:
        if wanted.get(name) != found.get(name):
            raise InputError(
                f"In {path}, {name} is {found.get(name, 'missing')} and should be {wanted.get(name, 'absent')}. "
                f"{REMEDY}"
            )
    model.load_state_dict({name: tensor.float() for name, tensor in weights.items()}, assign=True)
    return model.eval()


def _unpickle(path: Path) -> object:
    if not path.is_file():
        raise InputError(f"There is no file at {path.absolute()}. {REMEDY}")
    if TorchVersion(torch.__version__) < SAFE_TORCH:
        raise InputError(f"This torch cannot read {path} safely. Upgrade torch to {SAFE_TORCH} or later.")
    with path.open("rb") as file, torch.serialization.safe_globals(_stand_ins()):
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except MemoryError:
            raise
        except Exception as error:  # damage shows as any of a dozen kinds of error
            named = re.search(r"GLOBAL (\S+)", str(error))
            if isinstance(error, pickle.UnpicklingError) and named:
                raise InputError(
                    f"{path} holds a pickled {named[1]}, and loading that could run code. If you trust the file, "
                    "load it where it was made, and save only `model` and the plain values of `model_args`."
                ) from None
            raise InputError(
                f"{path} is cut short, damaged or not a torch checkpoint. Copy or download it again."
            ) from None


def _architecture(path: Path, weights: dict[str, torch.Tensor], arguments: dict[Any, Any]) -> StreamArchitecture:
    """The sizes, from the tensors' shapes. Only the number of heads has to come from the saved arguments."""
    if (kind := arguments.get("model_type", "gpt")) != "gpt":
        raise InputError(f"{path} holds a model of type {kind!r}, and only 'gpt' can be read. {REMEDY}")
    for name in ("embeddings.0.weight", "pos_emb.weight"):
        if name not in weights or weights[name].ndim != 2:
            raise InputError(f"{path} has no matrix {name}. {REMEDY}")
    vocabulary, width = weights["embeddings.0.weight"].shape
    context = len(weights["pos_emb.weight"])
    blocks = len({name.split(".")[1] for name in weights if name.startswith("blocks.")})
    heads = arguments.get("n_head")
    if type(heads) is not int or not 0 < heads <= width or width % heads:
        raise InputError(f"In {path}, n_head is {heads!r}. Set it in `model_args` to a divisor of the width, {width}.")
    bins = vocabulary - EXTRA_TOKENS
    limits = [("blocks", blocks, 2), ("tokens of context", context, 2 * CONTEXT + 1), ("bins", bins, 2)]
    for what, size, least in limits:
        if size < least:
            raise InputError(f"The chapters need at least {least} {what}, and {path} has {size}. Give a larger model.")
    return StreamArchitecture(blocks=blocks, width=width, heads=heads, context=context, bins=bins)


@dataclass(frozen=True, kw_only=True)
class CheckpointSettings(Settings):
    """Settings under which a checkpoint takes the place of the tokenised backbones. `with_checkpoint` makes them.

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
