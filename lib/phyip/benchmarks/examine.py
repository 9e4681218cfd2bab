"""What `examine` costs beyond the functions that it is given, and whether its memory grows with the rollout."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from phyip import checks
from phyip.arrays import Array
from phyip.benchmarks.examine_errors import DT, SETTLED, System, exact, windows
from phyip.examining import examine
from phyip.training import seeded

MOST_TIME, MOST_MEMORY = 1.2, 1.1


class Stopwatch:
    """Adds up the processor time spent inside the functions that it wraps."""

    seconds = 0.0

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arrays: Any, **constants: float) -> Any:
            started = time.process_time()
            answer = function(*arrays, **constants)
            self.seconds += time.process_time() - started
            return answer

        return timed


def overhead(system: System, step: Callable[[Array], Array], states: Array, context: int | None, steps: int) -> float:
    """The time of a whole call with seven checks and a truth, over the time inside the given functions."""
    timed, law = Stopwatch(), partial(exact, system, "true")
    true, rival = system.constants
    asked = {
        "step": checks.Predicts(),
        "energy": checks.Conserves(timed(lambda s: np.square(s[:, 1]).sum(1) / 2 + system.potential(s[:, 0], true))),
        "mirror": checks.Symmetric(timed(np.negative)),
        "far": checks.Avoids(timed(lambda s: s[:, 0, 0] > 3)),
        "push": checks.Responds(timed(lambda s: 1.1 * s)),
        "law": checks.WhichLaw({"true": timed(law), "rival": timed(partial(law, c=rival))}),
        "constant": checks.Fit(timed(law), c=rival),
    }
    started = time.process_time()
    examine(timed(step), states, asked, truth=timed(law), context=context, steps=steps)
    return (time.process_time() - started) / timed.seconds


def corrected(system: System, network: nn.Module, states: Array) -> Array:
    """The true step and a small correction, so that the network costs its time and nothing blows up."""
    inputs = torch.tensor(states, dtype=torch.float32)
    with torch.no_grad():
        output = network(inputs.flatten(2))[:, -1] if states.ndim == 4 else network(inputs)
    step = exact(system, "true", states)
    return np.asarray(step + 0.01 * DT * output.numpy().reshape(step.shape))


def models() -> dict[str, tuple[System, nn.Module | None, int, int | None]]:
    """Each model's system, network, number of states and context."""
    gravity, chain = SETTLED["gravity"], SETTLED["sine-Gordon chain"]
    hidden = [nn.Linear(256, 256), nn.GELU(), nn.Linear(256, 256), nn.GELU()]
    convolutions = [nn.Conv1d(2, 64, 5, padding=2), nn.GELU(), nn.Conv1d(64, 64, 5, padding=2), nn.GELU()]
    blocks = [nn.TransformerEncoderLayer(32, 2, 128, batch_first=True) for _ in range(2)]
    perceptron = nn.Sequential(nn.Flatten(), nn.Linear(4, 256), nn.GELU(), *hidden, nn.Linear(256, 4))
    return {
        "transformer": (gravity, nn.Sequential(nn.Linear(4, 32), *blocks, nn.Linear(32, 4)), 200, 24),
        "convolutional network": (chain, nn.Sequential(*convolutions, nn.Conv1d(64, 2, 1)), 200, None),
        "perceptron": (gravity, perceptron, 1000, None),
        "numpy formula": (gravity, None, 1000, None),
    }


def peak_memory(steps: int) -> int:
    system = SETTLED["pendulum"]
    step, states = partial(exact, system, "true"), system.starts(1000, np.random.default_rng(0))
    tracemalloc.start()
    overhead(system, step, states, None, steps)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> int:
    """Print the ratios. The status is 1 if a network's is too high, or if memory grows."""
    torch.set_num_threads(1)
    slow = False
    with seeded(0):
        for name, (system, network, rows, context) in models().items():
            law = partial(exact, system, "true")
            step = law if network is None else partial(corrected, system, network.eval())
            states = windows(law, system.starts(rows, np.random.default_rng(0)), context)
            overhead(system, step, states, context, 2)  # warms the caches
            ratio = overhead(system, step, states, context, 100)
            slow |= network is not None and ratio > MOST_TIME
            print(f"{name}, {rows} states: {ratio:.2f} times the time inside the given functions")
    growth = peak_memory(1000) / peak_memory(100)
    print(f"1,000 steps take {growth:.2f} times the memory of 100")
    return int(slow or growth > MOST_MEMORY)
