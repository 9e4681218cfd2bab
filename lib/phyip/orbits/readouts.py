"""The ways to read the force out of an orbit model: its own forecast, probes, fine-tuning, maps and formulas."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import sympy
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from phyip.adaptation import Adapted, adapt
from phyip.arrays import Array
from phyip.estimate import Estimate
from phyip.orbits import backbones
from phyip.orbits.gates import ORBIT_GATE, check_gate
from phyip.orbits.simulation import BROAD, WARM_UP, Orbits
from phyip.orbits.task import (
    PAPER_ORBITS,
    ROWS_AT_ONCE,
    Data,
    Target,
    batches,
    draw,
    force,
    labels_of,
    relative_weights,
    seen,
    time_step,
)
from phyip.orbits.transformer import OrbitTransformer
from phyip.probing import fitting
from phyip.probing.capturing import capture
from phyip.probing.raw import lagged
from phyip.probing.readouts import MLP_SCHEDULE, MLPProbe, fit_mlp
from phyip.probing.ridge import Probe
from phyip.probing.scores import Scores, score
from phyip.runs.grid import run_grid
from phyip.runs.settings import Settings

PAPER_RATE = 1e-3  # of fine-tuning
WINDOWS_AT_ONCE = 1000  # of three positions each
NEIGHBOURS = 10  # on a map

# The features that a probe may read, by name. Each has the shape (trajectories, times - 2, width).
Features = dict[str, Array]


@torch.no_grad()
def forecast(model: Any, given: Orbits | Array) -> Array:
    """The model's forecast of the next position, after each position `seen` of some orbits, or each in an array."""
    position = seen(given) if isinstance(given, Orbits) else torch.tensor(given, dtype=torch.float32)
    device = next(model.parameters()).device
    return torch.cat([model.forecast(part.to(device)) for part in position.split(ROWS_AT_ONCE)]).numpy(force=True)


def one_step(model: nn.Module, orbits: Orbits) -> Scores:
    """The scores of every forecast from the second position on, where constant velocity is defined too."""
    return score(forecast(model, orbits)[:, 1:], orbits.position[:, 2:], vector=True)


def gate_of(backbone: int, settings: Settings, orbits: Orbits | None = None) -> dict[str, Estimate]:
    """The quantities of `ORBIT_GATE` for one tokenised backbone: on these orbits, or else on new broad ones."""
    model = backbones.pretrained("tokens", backbone, settings)
    step = time_step(settings)
    if orbits is None:
        orbits = draw(BROAD, settings.pick(smoke=20, laptop=400), "gate", settings.seed, step=step)
    return check_gate(partial(forecast, model), orbits, step, model.architecture.bin_width)


def gate(settings: Settings, orbits: Orbits | None = None) -> dict[str, Estimate]:
    """The mean of `gate_of` over the backbones, as `run.record` takes it. Give the orbits that the claim scores."""
    seeds = [each["backbone"] for each in backbones.each_backbone(settings) if each["encoding"] == "tokens"]
    return ORBIT_GATE.worst(run_grid(gate_of, [{"orbits": orbits}], backbone=seeds, settings=settings))


def _block_outputs(model: nn.Module, parts: Iterable[Tensor], times: slice) -> Features:
    """The output of each block at `times`, for positions that come in several parts."""
    pieces: dict[str, list[Array]] = {}
    for part in parts:
        for name, output in capture(model, part, "blocks.*").items():
            pieces.setdefault(name, []).append(output[:, times].numpy(force=True))
    return {name: np.concatenate(outputs) for name, outputs in pieces.items()}


def blocks(model: nn.Module, orbits: Orbits) -> Features:
    """The output of each block, at the samples of `force`."""
    return _block_outputs(model, seen(orbits).split(ROWS_AT_ONCE), slice(WARM_UP, None))


def middle_block(model: OrbitTransformer, orbits: Orbits) -> Features:
    """`blocks`, with the middle one alone: for a probe that has too few labels to choose."""
    name = f"blocks.{model.architecture.blocks // 2}"
    return {name: blocks(model, orbits)[name]}


def short_blocks(model: nn.Module, orbits: Orbits) -> Features:
    """`blocks`, when for each sample the model sees only the last three positions."""
    windows = seen(orbits).unfold(1, WARM_UP + 1, 1).transpose(2, 3)  # (trajectories, samples, 3, 2)
    outputs = _block_outputs(model, windows.flatten(0, 1).split(WINDOWS_AT_ONCE), slice(-1, None))
    return {name: values.reshape(*windows.shape[:2], -1) for name, values in outputs.items()}


def block_features(model: nn.Module, data: Data) -> dict[str, dict[str, Array]]:
    """For each block, its output on the `train`, `validation` and `ood` orbits."""
    features: dict[str, dict[str, Array]] = {}
    for split in ("train", "validation", "ood"):
        for name, output in blocks(model, getattr(data, split)).items():
            features.setdefault(name, {})[split] = output
    return features


def positions(orbits: Orbits, steps: int = 1) -> Features:
    """The raw input in the place of a model's blocks: the last `steps` positions, under the name `positions`."""
    return {"positions": lagged(orbits.position[:, :-1], steps)[:, WARM_UP:]}


def remembering(extract: Callable[[Orbits], Features]) -> Callable[[Orbits], Features]:
    """`extract`, run only once for the same positions."""
    known: dict[bytes, Features] = {}

    def recall(orbits: Orbits) -> Features:
        key = orbits.position.tobytes()
        if key not in known:
            known[key] = extract(orbits)
        return known[key]

    return recall


@dataclass(frozen=True)
class LayerProbe:
    """A probe and the name of the features that it reads. Call it with all the features to predict."""

    layer: str
    probe: Probe

    def __call__(self, features: Features) -> Array:
        return self.probe.predict(features[self.layer])


def choose_probe(
    extract: Callable[[Orbits], Features],
    train: Orbits,
    validation: Orbits,
    *,
    labels: Array | None = None,
    relative: bool = False,
    tuned: bool = False,
    target: Target = force,
) -> LayerProbe:
    """Fit a probe on each layer's features, and keep the one with the least validation loss.

    By default this is the paper's protocol: plain ridge with alpha 1.

    Args:
        extract: Gives each layer's features for some orbits, as `blocks` and `positions` do.
        train: The labelled orbits.
        validation: The orbits that choose among the layers.
        labels: Weights of 0 and 1 that say which training samples have a label.
        relative: Fit and choose by the relative error.
        tuned: Standardise the features and cross-validate the strength.
        target: The quantity to probe for.
    """

    def rows(orbits: Orbits, kept: Array | None = None) -> dict[str, tuple[Array, Array, Array]]:
        values = labels_of(orbits, target)
        weights = relative_weights(np.atleast_3d(values)) if relative else np.ones(values.shape[:2])
        if kept is not None:
            weights = kept * weights
        return {layer: (features, values, weights) for layer, features in extract(orbits).items()}

    alpha: Literal["auto"] | float = "auto" if tuned else 1.0
    choice = fitting.choose_probe(rows(train, labels), alpha, validation=rows(validation), standardise=tuned)
    return LayerProbe(choice.layer, choice.probe)


def fit_mlp_probe(features: Mapping[str, Array], data: Data, settings: Settings, target: Target = force) -> MLPProbe:
    """An MLP probe on one block's `train` features, with the weights that do best on its `validation` features."""
    both = np.concatenate([features["train"], features["validation"]])
    orbits, times, width = both.shape
    held_out = np.repeat(np.arange(orbits) >= len(data.train), times)
    rows = both.reshape(-1, width)
    labels = labels_of(Orbits.join([data.train, data.validation]), target).reshape(len(rows), -1)
    schedule = replace(MLP_SCHEDULE, steps=settings.pick(smoke=10, laptop=600, paper=5000))
    return fit_mlp(rows, labels, np.ones(len(rows)), held_out, seed=settings.seed, schedule=schedule)


def fine_tune(
    model: OrbitTransformer,
    orbits: Orbits,
    method: str,
    settings: Settings,
    *,
    weights: Array | None = None,
    target: Target = force,
    **options: Any,
) -> Adapted:
    """Tune a copy to predict the target, with a new head in the place of the old one.

    `method` and `options` are those of `phyip.adapt`. The method `last_layer` trains the last block with the head.
    """
    options.setdefault("steps", settings.pick(smoke=10, laptop=300, paper=10_000))
    options.setdefault("learning_rate", PAPER_RATE)
    last = [f"blocks.{model.architecture.blocks - 1}", "ln_f"]
    data = batches(orbits, PAPER_ORBITS, weights, target=target)
    return adapt(model, data, method, layer="ln_f", last=last, seed=settings.seed, **options)


def predict(adapted: Adapted, orbits: Orbits) -> Array:
    """What a fine-tuned model predicts, at the samples of `force`."""
    return np.concatenate([adapted.predict(part)[:, WARM_UP:] for part in seen(orbits).split(ROWS_AT_ONCE)])


def pacmap_points(activations: Array, settings: Settings) -> Array:
    """A PaCMAP embedding: from activations of shape (trajectories, times, width), points (trajectories, times, 2)."""
    import pacmap  # slow to import, and needed only here

    logging.getLogger("pacmap").setLevel(logging.ERROR)  # it warns that a seed is set
    steps = settings.pick(smoke=(5, 5, 5), laptop=(100, 100, 250))
    projection = pacmap.PaCMAP(n_components=2, num_iters=steps, random_state=settings.seed)
    orbits, times, width = activations.shape
    return projection.fit_transform(activations.reshape(-1, width)).reshape(orbits, times, 2)


def read_from_neighbours(points: Array, values: Array) -> Array:
    """Nearest-neighbour regression on a map: each value from the ten nearest points of other trajectories."""
    orbits, times, _ = points.shape
    flat = points.reshape(-1, 2)
    owner = np.repeat(np.arange(orbits), times)
    distances = np.where(owner[:, None] == owner, np.inf, cdist(flat, flat))
    nearest = np.argpartition(distances, NEIGHBOURS)[:, :NEIGHBOURS]
    return values.ravel()[nearest].mean(1).reshape(values.shape)


def has_inverse_square(expression: sympy.Expr) -> bool:
    """Whether, multiplied out, some term of a formula is a positive multiple of r⁻² with no other dependence on r."""
    r, mass = sympy.symbols("r M")
    factors = [term * r**2 for term in sympy.Add.make_args(sympy.expand(expression))]
    return any(not factor.has(r) and factor.subs(mass, 1).is_positive for factor in factors)
