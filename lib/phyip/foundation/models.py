"""Pretrained models from the Hugging Face hub: at a pinned revision, from safetensors, and with no code of theirs."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import nn

from phyip.errors import InputError, require_choice
from phyip.progress import notice
from phyip.training import seeded
from phyip.vision import import_torchvision

UNTRAINED = "untrained"  # a very small Chronos with random weights, which needs no download


@dataclass(frozen=True)
class Source:
    """Where a model comes from. Only its `files` are fetched."""

    repository: str
    revision: str
    megabytes: int
    makers: str
    licence: str = "Apache-2.0"
    files: tuple[str, ...] = ("config.json", "model.safetensors")

    @property
    def name(self) -> str:
        """The repository without its owner."""
        return self.repository.partition("/")[2]

    @property
    def credit(self) -> str:
        """Who made it, its licence and its revision."""
        return f"{self.makers}. {self.licence}. {self.repository} at {self.revision}."


def _bolt(size: str, revision: str, megabytes: int) -> Source:
    return Source(f"amazon/chronos-bolt-{size}", revision, megabytes, "Amazon (Ansari et al. 2024)")


CHRONOS = {
    "tiny": _bolt("tiny", "b2a474ce261ca45f27a2113e01fc731cf34f9095", 35),
    "mini": _bolt("mini", "45d786f01ea3f5a3aa89da750b4ffc276122e111", 85),
    "small": _bolt("small", "a910a04544e1ca518777f0ebc30f0ca2a0ea08bb", 191),
    "base": _bolt("base", "64e60f42d25e2774fb7b95e1f6ea8d9999d6dcd3", 821),
}
SOURCES = CHRONOS | {
    "SmolLM2": Source(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        271,
        "Hugging Face (Ben Allal et al. 2025)",
        files=("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"),
    )
}
SAFELY = {"local_files_only": True, "trust_remote_code": False}


class UnavailableError(InputError):
    """A model cannot be had on this machine now."""


def require_size(size: object) -> None:
    """Refuse what is not a size of Chronos-Bolt."""
    require_choice("size of Chronos", size, [*CHRONOS, UNTRAINED])


def _require_extra() -> None:
    if not all(map(find_spec, ("chronos", "transformers", "huggingface_hub"))):
        raise UnavailableError('Pretrained models need an extra. Install it, as in: pip install ".[pretrained]"')


def download(source: Source) -> Path:
    """The folder of a model's files in the hub's cache. What is there already needs no network."""
    _require_extra()
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tqdm import tqdm

    place: dict[str, Any] = {"repo_id": source.repository, "revision": source.revision}
    if not all(isinstance(try_to_load_from_cache(filename=name, **place), str) for name in source.files):
        notice(f"downloading {source.megabytes} MB. {source.credit}")
    try:
        paths = [hf_hub_download(filename=name, tqdm_class=tqdm, **place) for name in source.files]
    except Exception as error:  # the hub's client and those beneath it share no narrower class
        raise UnavailableError(
            f"{source.repository} is not in the cache, and could not be downloaded ({type(error).__name__}). "
            "Run this again where the Hugging Face hub can be reached."
        ) from error
    return Path(paths[0]).parent


def unavailable(size: str) -> str:
    """Download a Chronos model if need be. Returns the reason if that fails, and otherwise ""."""
    require_size(size)
    try:
        _require_extra()
        if size != UNTRAINED:
            download(CHRONOS[size])
    except UnavailableError as error:
        return str(error)
    return ""


def _transformers() -> Any:
    _require_extra()
    if find_spec("torchvision"):
        import_torchvision()
    import transformers

    transformers.logging.disable_progress_bar()  # of reading the weights, which takes a moment
    return transformers


def chronos(size: str = "tiny", device: str = "cpu") -> nn.Module:
    """The model inside a Chronos-Bolt pipeline: `tiny`, `mini`, `small` or `base`. It takes series of (rows, steps)."""
    require_size(size)
    folder, transformers = None if size == UNTRAINED else download(CHRONOS[size]), _transformers()
    from chronos.chronos_bolt import ChronosBoltModelForForecasting as Bolt

    if folder:
        model: nn.Module = Bolt.from_pretrained(folder, use_safetensors=True, **SAFELY)
        return model.to(device)
    patches = {"context_length": 128, "prediction_length": 64, "input_patch_size": 16, "input_patch_stride": 16}
    bolt = patches | {"quantiles": [tenths / 10 for tenths in range(1, 10)], "use_reg_token": True}
    sizes = {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_heads": 2, "num_layers": 1, "decoder_start_token_id": 0}
    with seeded(0):
        model = Bolt(transformers.T5Config(chronos_config=bolt, initializer_factor=0.3, **sizes))
    return model.eval().to(device)


def language_model() -> tuple[nn.Module, Any]:
    """SmolLM2-135M-Instruct without its head, in float32, and its tokeniser."""
    folder, transformers = download(SOURCES["SmolLM2"]), _transformers()
    model = transformers.AutoModel.from_pretrained(folder, use_safetensors=True, dtype=torch.float32, **SAFELY)
    return model, transformers.AutoTokenizer.from_pretrained(folder, **SAFELY)
