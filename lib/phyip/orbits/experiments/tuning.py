"""Fine-tuning an orbit model to predict the force."""

from typing import Any

import numpy as np

from phyip.adaptation import Adapted, adapt
from phyip.arrays import Array
from phyip.orbits.experiments.probes import ROWS_AT_ONCE
from phyip.orbits.experiments.task import PAPER_ORBITS, WARM_UP, batches, seen
from phyip.orbits.models.transformer import OrbitTransformer
from phyip.orbits.system.populations import Orbits
from phyip.runs.settings import Settings

PAPER_RATE = 1e-3


def fine_tune(
    model: OrbitTransformer,
    orbits: Orbits,
    method: str,
    settings: Settings,
    *,
    weights: Array | None = None,
    **options: Any,
) -> Adapted:
    """Tune a copy with a new head in the place of the old one. `last_layer` also trains the last block."""
    defaults: dict[str, Any] = {"steps": settings.pick(smoke=10, laptop=300, paper=10_000), "learning_rate": PAPER_RATE}
    last = [f"blocks.{model.architecture.blocks - 1}", "ln_f"]
    data = batches(orbits, PAPER_ORBITS, weights)
    return adapt(model, data, method, layer="ln_f", last=last, seed=settings.seed, **(defaults | options))


def predict(adapted: Adapted, orbits: Orbits) -> Array:
    """What a fine-tuned model predicts, at the samples of `force`."""
    return np.concatenate([adapted.predict(part)[:, WARM_UP:] for part in seen(orbits).split(ROWS_AT_ONCE)])
