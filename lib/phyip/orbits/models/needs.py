"""What the orbit study needs from the machine, estimated from its recipes."""

import math
from itertools import groupby

import joblib
import torch

from phyip.orbits.experiments.probes import ROWS_AT_ONCE
from phyip.orbits.experiments.task import WARM_UP, Data, search_orbits
from phyip.orbits.models import backbones
from phyip.orbits.models.backbones import Recipe, StreamRecipe
from phyip.orbits.models.transformer import ENCODINGS, Architecture
from phyip.orbits.system.populations import CONTEXT
from phyip.runs.grid import MOST_WORKERS
from phyip.runs.scale.plan import Need
from phyip.runs.settings import Settings
from phyip.store import store_folder

FLOAT = 4e-9  # gigabytes. All sizes are for float32, so they also cover mixed precision.
PROCESS = 1.0  # gigabytes for Python and torch, and as much again on a GPU
WORKER = 0.5  # the same for a worker on a CPU, which loads no GPU library


def parameters(architecture: Architecture) -> int:
    """The number of parameters, found without making them."""
    with torch.device("meta"):
        return sum(p.numel() for p in backbones.model_type(architecture)(architecture).parameters())


def activations(architecture: Architecture, rows: int) -> float:
    """The gigabytes that a training step holds for `rows` sequences of full length."""
    # For each token a block keeps 16 vectors of its width, and the loss three copies of the logits.
    logits = 2 * architecture.vocabulary if architecture.encoding == "tokens" else 2
    return FLOAT * rows * architecture.context * ((16 * architecture.blocks + 4) * architecture.width + 3 * logits)


def needs(settings: Settings) -> list[Need]:
    """A line for each kind of backbone that has yet to be pretrained, and one for the chapters."""
    folders = [store_folder() / "backbones", *([] if settings.retrain else [backbones.SHIPPED])]
    waiting = [
        recipe
        for recipe in backbones.recipes(settings)
        if not any((folder / recipe.pretraining(settings).file_name()).exists() for folder in folders)
    ]
    kinds = groupby(waiting, lambda recipe: recipe.architecture)
    return [*(pretraining_need(settings, list(recipes)) for _, recipes in kinds), _chapters(settings)]


def pretraining_need(settings: Settings, recipes: list[Recipe]) -> Need:
    """What it takes to pretrain recipes that share an architecture, one after another."""
    first, count = recipes[0], parameters(recipes[0].architecture)
    streamed, weights = isinstance(first, StreamRecipe), FLOAT * count
    rows = math.ceil(first.batch / first.micro_batches)
    # The weights, their gradients, Adam's two moments, and the gradients again as processes exchange them.
    step = 5 * weights + activations(first.architecture, rows)
    items = f"systems of {first.architecture.context} tokens" if streamed else "one-planet orbits"
    data = f"{first.schedule.steps:,} batches of {first.batch} {items}, generated as it trains"
    if rows < first.batch:
        whole = activations(first.architecture, first.batch)
        data += f". A process holds {rows} at a time, since a whole batch would take {whole:.0f} GB"
    on_gpu = settings.profile == "paper"
    return Need(
        f"Pretrain {len(recipes)} orbit models ({first.architecture.encoding}, {count:,} parameters)",
        data,
        # The file to resume from has the two moments too, and lies there twice while it is replaced.
        disk=weights * (len(recipes) * (1 + len(first.snapshots)) + 6),
        host=PROCESS + 6 * weights,
        network=step,
        on_gpu=on_gpu,
    )


def _chapters(settings: Settings) -> Need:
    data, samples = Data.draw(settings), CONTEXT - WARM_UP
    sizes = {encoding: backbones.architecture(settings, encoding) for encoding in ENCODINGS}
    weights = FLOAT * max(map(parameters, sizes.values()))
    features = max(each.blocks * each.width for each in sizes.values())
    orbits = sum(map(len, vars(data).values())) + search_orbits(settings)
    # Up to four sets of all blocks' activations are held, and in float64 the matrices of a probe on all of them.
    probing = FLOAT * (4 * orbits * samples * features + 2 * 6 * features**2)
    # Five fine-tuned copies beside the original, one of them with gradients and moments.
    tuning = 9 * weights
    # A backbone's results are mostly OOD predictions in float64: two for each block, and about 45 others.
    predictions = sum(len(backbones.seeds(settings, e)) * (2 * each.blocks + 45) for e, each in sizes.items())
    copy = weights if backbones.checkpoint_for(settings, "tokens") else 0.0
    # The store keeps three fine-tunes of each backbone.
    kept = 3 * FLOAT * sum(len(backbones.seeds(settings, e)) * parameters(each) for e, each in sizes.items())
    # A worker runs at most this many short orbits at once. A token stream has the star's tokens too.
    held = max(activations(each, ROWS_AT_ONCE) * min(1, (2 * CONTEXT + 1) / each.context) for each in sizes.values())
    workers, on_gpu = min(joblib.cpu_count(), MOST_WORKERS), settings.profile == "paper" or settings.device != "cpu"
    return Need(
        f"Run the orbit chapters, in {workers} process{'es' * (workers > 1)}",
        "Simulated orbits, and the DE421 ephemeris that is installed with the book",
        disk=FLOAT * 2 * predictions * len(data.ood) * samples * 2 + copy + kept,
        host=PROCESS + workers * (probing + (PROCESS + tuning if on_gpu else WORKER)),
        network=tuning + held,
        on_gpu=on_gpu,
        workers=workers,
        smaller=f"For fewer workers in the orbit chapters, set LOKY_MAX_CPU_COUNT below {workers}." * (workers > 1),
    )
