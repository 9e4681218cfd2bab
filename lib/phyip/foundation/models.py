"""The pretrained models: loading them, and reading their forecasts and their audits.

Each comes from the Hugging Face hub at a pinned revision, as safetensors, and with no remote code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.errors import InputError, require_choice
from phyip.estimate import Estimate
from phyip.foundation.motions import AHEAD, Series
from phyip.probing.calling import call, frozen
from phyip.probing.report import Report
from phyip.probing.scores import resampling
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


def forecast_error(predicted: Tensor, series: Series) -> Estimate:
    """The root mean square error of each forecast over the spread of its own past, averaged over the series."""
    rms = (predicted - series.future).square().mean(1).sqrt()
    errors = (rms / series.past.std(1)).double().numpy()
    counts = resampling(len(errors), 0)
    return Estimate.from_samples(np.asarray(counts @ errors / counts.sum(1)))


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


def rows_of(report: Report) -> Iterator[dict[str, Any]]:
    """An audit as rows of results: for each split, one with the verdict and its figures, then one for each layer."""
    for split, verdict in report.verdict.items():
        row: dict[str, Any] = {"split": split, "verdict": verdict, "chosen": report.layer, **report.answers(split)}
        for method in ("probe", "raw_input", "random_weights"):
            row[method] = report.estimate(method=method, split=split)
        rungs = report.evidence[report.evidence["split"] == split].set_index("question")
        for name, question in {"gain": "beyond_controls", "effect": "used", "stated error": "obeyed"}.items():
            row[name] = Estimate(*rungs[["value", "low", "high"]].loc[question])
        yield row
        probes = report.scores_of(split).query("method == 'probe'")
        for layer, *ends in probes[["layer", "r2", "r2_low", "r2_high"]].itertuples(index=False):
            yield {"split": split, "layer": layer, "r2": Estimate(*ends)}
