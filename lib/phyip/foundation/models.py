"""The pretrained models: loading them, and reading their forecasts.

Each comes from the Hugging Face hub as safetensors, with no remote code, and every file is known by its SHA-256.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from phyip.errors import InputError, require_choice
from phyip.foundation.motions import AHEAD
from phyip.probing.calling import call, frozen
from phyip.progress import notice
from phyip.training import seeded
from phyip.vision import import_torchvision

UNTRAINED = "untrained"  # a very small Chronos with random weights, which needs no download
UNTRAINED_CONFIG = {
    "chronos_config": {
        "context_length": 128,
        "prediction_length": 64,
        "input_patch_size": 16,
        "input_patch_stride": 16,
        "quantiles": [tenths / 10 for tenths in range(1, 10)],
        "use_reg_token": True,
    },
    "d_model": 16,
    "d_ff": 16,
    "d_kv": 8,
    "num_heads": 2,
    "num_layers": 1,
    "initializer_factor": 0.3,
    "decoder_start_token_id": 0,
}
# A forecast's errors swamp a second difference over single steps. This is the widest with which the true motion
# states its own force within the audit's tolerance.
STRIDE = 6


@dataclass(frozen=True)
class Source:
    """Where a model comes from. Only its `files` are fetched, and each must have the SHA-256 beside its name."""

    repository: str
    revision: str
    megabytes: int
    makers: str
    files: Mapping[str, str]
    licence: str = "Apache-2.0"

    @property
    def name(self) -> str:
        """The repository without its owner."""
        return self.repository.partition("/")[2]

    @property
    def credit(self) -> str:
        """Who made it, its licence and its revision."""
        return f"{self.makers}. {self.licence}. {self.repository} at {self.revision}."


def _bolt(size: str, megabytes: int, *, revision: str, config: str, weights: str) -> Source:
    files = {"config.json": config, "model.safetensors": weights}
    return Source(f"amazon/chronos-bolt-{size}", revision, megabytes, "Amazon (Ansari et al. 2024)", files)


CHRONOS = {
    "tiny": _bolt(
        "tiny",
        35,
        revision="a0e552de83495b5c28c14c71c374f3e33280b340",
        config="278f0086733031635fb1c861cb01c1bad6477420c7fcb19381a2993e335785e0",
        weights="75068728d376d2bec670379eeef4bfb4d24c0cfe24d957451f8d19b447030a32",
    ),
    "mini": _bolt(
        "mini",
        85,
        revision="251268337516a88e253628c43e1d26ec577b376b",
        config="4299e93f30bb8d99d8f7dbaa39a1dfc6bf827ae67d4ef4c0b6ba4ca3df514980",
        weights="1a1a4297f132b808c5c7da24e3cce549d519c01ff5c2661fcad404baba018f24",
    ),
    "small": _bolt(
        "small",
        191,
        revision="772f3d25d38aec6d914c8949dab4462e2d46f5d8",
        config="9ca0ebbe049ccebacb0546361e8aa728f0cf104cd18d1838d78d296aa317bd21",
        weights="06a6a19bbe74bc10a9cd193bd4bf2bf638ae07f7e0d51653ae7ab8ea968a21dd",
    ),
    "base": _bolt(
        "base",
        821,
        revision="5d9f166d69f47aef3401367a7b842e78fe97b121",
        config="46f7e7e695569f67b06178faa4f236c281392945aa2d1bdf844442e57155530b",
        weights="31f875483a3215bc6880a0837ea608a13ce55f88ad90538c3cdd0b29aeb60b36",
    ),
}
SOURCES = CHRONOS | {
    "SmolLM2": Source(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        271,
        "Hugging Face (Ben Allal et al. 2025)",
        {
            "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
            "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
            "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
            "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
        },
    )
}
REFUSALS = (401, 403, 404)  # the statuses with which the hub says that it has no such thing to give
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
    """The folder of a model's files in the hub's cache. What is there already needs no network.

    A mirror may know the same files under other revisions, so the main branch serves too, if its files are the same.
    """
    _require_extra()
    from huggingface_hub import try_to_load_from_cache

    revisions = (source.revision, "main")
    for revision in revisions:
        cached = {name: try_to_load_from_cache(source.repository, name, revision=revision) for name in source.files}
        paths = {name: Path(path) for name, path in cached.items() if isinstance(path, str)}
        if len(paths) == len(cached) and not _altered(source, paths):
            return paths["config.json"].parent
    notice(f"downloading {source.megabytes} MB. {source.credit}")
    for revision in revisions:
        if not (paths := _fetched(source, revision)):
            continue
        if altered := _altered(source, paths):
            raise UnavailableError(
                f"{altered[0]} does not have the SHA-256 of {source.repository} at {source.revision}. Delete that "
                "model from the cache and try again. If that fails too, the hub or its mirror serves another version."
            )
        return paths["config.json"].parent
    raise UnavailableError(
        f"The hub answers, but does not offer {source.repository}, at {source.revision} or on its main branch. "
        "If HF_ENDPOINT names a mirror, unset it. Or copy the model into the cache from another machine."
    )


def _fetched(source: Source, revision: str) -> dict[str, Path]:
    """The files at this revision, or none if the hub says that it has none to give."""
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    place: dict[str, Any] = {"repo_id": source.repository, "revision": revision, "tqdm_class": tqdm}
    try:
        return {name: Path(hf_hub_download(filename=name, **place)) for name in source.files}
    except Exception as error:  # the hub's client and those beneath it share no narrower class
        # The client wraps a refusal that it has no class for.
        responses = [getattr(each, "response", None) for each in (error, error.__cause__)]
        if any(getattr(response, "status_code", None) in REFUSALS for response in responses):
            return {}
        raise UnavailableError(
            f"{source.repository} is not in the cache, and could not be downloaded ({type(error).__name__}). "
            "Run this again where the Hugging Face hub can be reached."
        ) from error


def _altered(source: Source, paths: Mapping[str, Path]) -> list[Path]:
    """The files whose content is not the pinned one."""

    def sha256(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return [path for name, path in paths.items() if sha256(path) != source.files[name]]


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
    """The package `transformers`, which is optional and slow to import."""
    _require_extra()
    if find_spec("torchvision"):
        import_torchvision()
    import transformers

    transformers.logging.disable_progress_bar()  # of reading the weights, which takes a moment
    return transformers


def chronos(size: str = "tiny", device: str = "cpu") -> nn.Module:
    """The model inside a Chronos-Bolt pipeline: `tiny`, `mini`, `small` or `base`. It takes series of (rows, steps)."""
    require_size(size)
    transformers = _transformers()
    from chronos.chronos_bolt import ChronosBoltModelForForecasting as Bolt

    if size == UNTRAINED:
        with seeded(0):
            model: nn.Module = Bolt(transformers.T5Config(**UNTRAINED_CONFIG))
    else:
        model = Bolt.from_pretrained(download(CHRONOS[size]), use_safetensors=True, **SAFELY)
    return model.eval().to(device)


def language_model() -> tuple[nn.Module, Any]:
    """SmolLM2-135M-Instruct without its head, in float32, and its tokeniser."""
    folder = download(SOURCES["SmolLM2"])
    transformers = _transformers()
    model = transformers.AutoModel.from_pretrained(folder, use_safetensors=True, dtype=torch.float32, **SAFELY)
    return model, transformers.AutoTokenizer.from_pretrained(folder, **SAFELY)


def forecast(model: nn.Module, past: Tensor) -> Tensor:
    """Chronos's median forecast of the next `AHEAD` steps."""
    with frozen(model):
        return _median(call(model, past)).cpu()


def _median(output: Any) -> Tensor:
    """The middle one of a Chronos output's quantiles."""
    quantiles: Tensor = output.quantile_preds
    return quantiles[:, quantiles.shape[1] // 2, :AHEAD]


def stated_force(past: Tensor, following: Tensor | Any) -> Tensor:
    """The force on a pendulum at its last step, in units of mg, from the second difference of its angle.

    With s = `STRIDE`, θ(t + s) − 2 θ(t) + θ(t − s) ≈ −c sin θ(t). The constant c stands for g / l, and is fitted to the
    past alone by least squares. `following` is the angles that come next, or Chronos's output.
    """
    if not isinstance(following, Tensor):
        following = _median(following)
    angle = torch.cat([past, following[:, :STRIDE]], 1).double()
    middle = angle[:, STRIDE:-STRIDE]
    second_difference = angle[:, 2 * STRIDE :] - 2 * middle + angle[:, : -2 * STRIDE]
    # The last few differences reach into the forecast, so they stay out of the fit.
    known = second_difference[:, :-STRIDE]
    force = -middle[:, :-STRIDE].sin()
    return second_difference[:, -1] * force.square().sum(1) / (known * force).sum(1)
