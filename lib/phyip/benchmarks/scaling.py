"""The audit with its default controls, beside hooks and scikit-learn, and at ten times the rows, width and layers."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from phyip.benchmarks.audit import INPUTS, Pairs, Stream, ridge_cv
from phyip.benchmarks.memory import peak_bytes
from phyip.probing.auditing import audit
from phyip.training import seeded

TEST_ROWS = 5_000


class Size(NamedTuple):
    """The size of one case."""

    rows: int = 20_000
    width: int = 128
    layers: int = 4


CASES = {
    "base": Size(),
    "rows × 10": Size(rows=200_000),
    "width × 10": Size(width=1280),
    "layers × 10": Size(layers=40),
}


def network(size: Size, seed: int = 0) -> nn.Sequential:
    """Random weights. The layer norm keeps a deep one from fading to a constant."""
    with seeded(seed):
        inputs = [INPUTS] + [size.width] * (size.layers - 1)
        layers = (nn.Sequential(nn.Linear(n, size.width), nn.LayerNorm(size.width), nn.GELU()) for n in inputs)
        return nn.Sequential(*layers)


def by_audit(size: Size, train: Pairs, test: Pairs, draws: int = 0) -> tuple[float, int]:
    """The chosen layer's test R², and how many random copies the audit drew."""
    report = audit(network(size), train, test, [str(layer) for layer in range(size.layers)])
    return report.estimate().value, len(report.draws)


@torch.no_grad()
def _hooked(model: nn.Sequential, inputs: Tensor) -> list[np.ndarray]:
    outputs: list[np.ndarray] = []
    hooks = [layer.register_forward_hook(lambda _, __, output: outputs.append(output.numpy())) for layer in model]
    model(inputs)
    for hook in hooks:
        hook.remove()
    return outputs


def by_hand(size: Size, train: Pairs, test: Pairs, draws: int) -> tuple[float, int]:
    """The same probes by `RidgeCV`: on the model, its random copies, the raw input and shuffled labels."""
    x, y = map(torch.cat, zip(*train, strict=True))
    new, truth = map(torch.cat, zip(*test, strict=True))

    def fitted(h: np.ndarray, held_out: np.ndarray, labels: Tensor = y) -> tuple[float, float]:
        pipeline = ridge_cv(h, labels.numpy())
        return pipeline[-1].best_score_, pipeline.score(held_out, truth.numpy())

    def best_layer(seed: int) -> float:
        model = network(size, seed)
        layers = list(zip(_hooked(model, x), _hooked(model, new), strict=True))
        if seed == 0:
            fitted(*layers[0], y.roll(1))
        return max(fitted(h, held_out) for h, held_out in layers)[1]

    fitted(x.numpy(), new.numpy())
    scores = [best_layer(seed) for seed in range(1 + draws)]
    return scores[0], draws


def _measure(tool: str, size: Size, draws: int) -> tuple[float, float, float, int]:
    work = {"audit": by_audit, "by hand": by_hand}[tool]
    work(Size(1000, 8, 1), Stream(1000, 0), Stream(1000, 1), 1)  # loads the libraries
    before = psutil.Process().memory_info().rss
    started = time.perf_counter()
    r2, drawn = work(size, Stream(size.rows, 0), Stream(TEST_ROWS, 1), draws)
    return time.perf_counter() - started, (peak_bytes() - before) / 1e6, r2, drawn


def main() -> int:
    """Print each case, run in a process of its own. The status is 1 if the two tools' R² differ by over 0.01."""
    print(f"Base: {Size()}, on {torch.get_num_threads()} threads")
    gaps = []
    base: dict[str, tuple[float, float]] = {}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, size in CASES.items():
            draws, scores = 0, []
            for tool in ("audit", "by hand"):
                seconds, megabytes, r2, draws = pool.submit(_measure, tool, size, draws).result()
                first = base.setdefault(tool, (seconds, megabytes))
                scores.append(r2)
                print(
                    f"{name:12}{tool:8}{seconds:7.1f} s ({seconds / first[0]:5.1f} × base) {megabytes:6.0f} MB "
                    f"({megabytes / first[1]:4.1f} × base)  R² {r2:.3f}, {draws} random copies",
                    flush=True,
                )
            gaps.append(abs(scores[0] - scores[1]))
    return int(max(gaps) > 0.01)
