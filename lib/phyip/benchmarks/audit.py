"""The audit against hooks plus RidgeCV, against its floor, and its memory as the data grows."""

import multiprocessing
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from timeit import timeit
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phyip.benchmarks.memory import peak_bytes
from phyip.probing.auditing import audit
from phyip.training import seeded

WIDTH = 768
LAYERS = 4
SAMPLES = 50_000
TEST_SAMPLES = 5_000
BATCH = 1_000
INPUTS = 32
REPEATS = 5

Pairs = Iterable[tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Stream:
    """Batches that are made as they are read, so that the data itself takes no memory."""

    samples: int
    seed: int

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        generator = torch.Generator().manual_seed(self.seed)
        for _ in range(self.samples // BATCH):
            x = torch.randn(BATCH, INPUTS, generator=generator)
            yield x, x[:, 0] * x[:, 1] + x[:, 2].sin()


def _model() -> nn.Sequential:
    with seeded(0):
        sizes = [INPUTS] + [WIDTH] * (LAYERS - 1)
        return nn.Sequential(*(nn.Sequential(nn.Linear(size, WIDTH), nn.GELU()) for size in sizes))


def _audit(model: nn.Module, train: Pairs, test: Pairs) -> list[float]:
    return list(audit(model, train, test, "*", controls=()).scores["r2"])


@torch.no_grad()
def _hooked(model: nn.Sequential, batches: Pairs) -> tuple[list[np.ndarray], np.ndarray]:
    """Each layer's output and the target on all batches, gathered with plain hooks."""
    outputs: list[Tensor] = []
    hooks = [layer.register_forward_hook(lambda module, arguments, output: outputs.append(output)) for layer in model]
    for x, _ in batches:
        model(x)
    for hook in hooks:
        hook.remove()
    layers = [torch.cat(outputs[layer :: len(model)]).numpy() for layer in range(len(model))]
    return layers, np.concatenate([y for _, y in batches])


def ridge_cv(features: np.ndarray, target: np.ndarray) -> Any:
    """scikit-learn's pipeline for the audit's probe, with the same 13 strengths, fitted."""
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), RidgeCV(len(features) * np.logspace(-10, 2, 13))).fit(features, target)


def _by_hand(model: nn.Sequential, train: Pairs, test: Pairs) -> list[float]:
    fitting, y = _hooked(model, train)
    testing, truth = _hooked(model, test)
    return [ridge_cv(h, y).score(held_out, truth) for h, held_out in zip(fitting, testing, strict=True)]


@torch.no_grad()
def _floor(model: nn.Module, batches: Pairs, features: np.ndarray) -> list[float]:
    for x, _ in batches:
        model(x)
    return [(features.T @ features)[0, 0] for _ in range(LAYERS)]


def _timed(name: str, work: Callable[[], list[float]]) -> tuple[float, list[float]]:
    started = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - started
    print(f"  {name}: {seconds:.2f} s", flush=True)
    return seconds, result


def _peak_megabytes(samples: int) -> float:
    _audit(_model(), Stream(samples, 0), Stream(TEST_SAMPLES, 1))
    return peak_bytes() / 1e6


def _slowdown(name: str, first: Callable[[], object], second: Callable[[], object]) -> float:
    """The processor time of `second` over that of `first`, each the best of its rounds."""
    rounds = [[timeit(work, timer=time.process_time, number=1) for work in (first, second)] for _ in range(2)]
    quick, slow = np.min(rounds, 0)
    print(f"  {name}: {quick:.2f} s and {slow:.2f} s", flush=True)
    return float(slow / quick)


@torch.no_grad()
def _with_controls(train: Pairs, test: Pairs) -> dict[str, bool]:
    """The target is the network's own output, so the verdict is `learned` and the automatic rivals run too."""
    with seeded(1):
        model = nn.Sequential(*_model(), nn.Linear(WIDTH, 1))
    next(model.parameters()).mul_(4)  # so that the output is far from linear
    own = [[(x, model(x)[:, 0]) for x, _ in split] for split in (train, test)]
    ten = [[(x, {f"target {k}": y + x[:, k] for k in range(10)}) for x, y in split] for split in own]
    layers = [str(layer) for layer in range(LAYERS)]
    default = partial(audit, model, own[0], own[1], layers)
    controls = _slowdown("without and with controls", partial(default, controls=()), default)
    targets = _slowdown("one target and ten", default, partial(audit, model, ten[0], ten[1], layers))
    return {
        f"default controls / none: {controls:.2f} (target: at most 4)": controls <= 4,
        f"ten named targets / one: {targets:.2f} (target: at most 2)": targets <= 2,
    }


def main() -> int:
    """Print the ratios beside their targets. The status is 1 if one is missed."""
    print(f"Width {WIDTH}, {SAMPLES} samples, {LAYERS} layers, 13 strengths, {torch.get_num_threads()} threads")
    # A child starts with its parent's peak, so memory is measured before the parent grows.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        small, large = pool.map(_peak_megabytes, (SAMPLES, 10 * SAMPLES))
    print(f"  peak memory: {small:.0f} MB, and {large:.0f} MB with ten times the samples", flush=True)
    model = _model()
    train, test = list(Stream(SAMPLES, 0)), list(Stream(TEST_SAMPLES, 1))
    features = _hooked(model, train)[0][0].astype(float)
    floors, audits = [], []
    for _ in range(REPEATS):
        floors.append(_timed("floor", lambda: _floor(model, train + test, features)))
        audits.append(_timed("audit", lambda: _audit(model, train, test)))
    floor, _ = min(floors)
    ours, our_scores = min(audits)
    theirs, their_scores = _timed("hooks + RidgeCV", lambda: _by_hand(model, train, test))
    gap = np.abs(np.subtract(our_scores, their_scores)).max()
    results = {
        f"hooks + RidgeCV / audit: {theirs / ours:.1f} (target: at least 10)": theirs / ours >= 10,
        f"largest gap in test R²: {gap:.1e}, at R² up to {max(our_scores):.3f} (target: below 0.001)": gap < 1e-3,
        f"audit / floor: {ours / floor:.2f} (target: at most 1.5)": ours / floor <= 1.5,
        f"memory at ten times the samples: {large / small:.2f} (target: at most 1.2)": large / small <= 1.2,
    }
    results |= _with_controls(train, test)
    for line, met in results.items():
        print(f"{'met   ' if met else 'MISSED'} {line}")
    return 0 if all(results.values()) else 1
