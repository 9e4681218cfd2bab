"""The paper's two invasive baselines: fine-tune a backbone to give the total internal energy."""

import numpy as np
import torch
from torch import Tensor, nn

from phyip.adaptation import adapt
from phyip.arrays import Array
from phyip.fluids.activity import batches
from phyip.fluids.cases import Case
from phyip.fluids.labels import kept_windows, labels
from phyip.fluids.models import Forecaster
from phyip.fluids.subjects import Subject
from phyip.fluids.well.geometry import coarse_volumes
from phyip.runs.store.cache import stored

LEARNING_RATE = 1e-3  # the paper's


class Summed(nn.Module):
    """A forecaster up to its probed layer, averaged over the volume. A head on `total` is the paper's readout."""

    shares: Tensor

    def __init__(self, model: Forecaster, volumes: Array, frames: Tensor) -> None:
        super().__init__()
        self.model, self.total = model, nn.Identity()
        with torch.no_grad():
            patches = coarse_volumes(volumes, model.encode(frames).shape[2:]).ravel()
        self.register_buffer("shares", torch.tensor(patches / patches.sum()).to(frames))

    def forward(self, frames: Tensor) -> Tensor:
        """Of shape (rows, width)."""
        return self.total(self.model.encode(frames).flatten(2) @ self.shares)


@stored
def tuned(case: Case, subject: Subject, method: str) -> Array:
    """The total internal energy in each test window, by `subject` after `last_layer` or `full` fine-tuning."""
    settings, model = case.settings, subject.model(case)
    rows, windows = kept_windows(case, model.channels)
    energy = labels(case, "valid")["energy"].to_numpy()[rows]
    steps, size = settings.pick(smoke=(2, 2), laptop=(200, 4), paper=(5_000, 8))
    order = np.array_split(np.random.default_rng(settings.seed).permutation(len(rows)), max(1, len(rows) // size))
    summed = Summed(model, case.reader("valid").volumes, torch.from_numpy(windows[:1]).to(settings.device))
    adapted = adapt(
        summed,
        [(windows[batch], energy[batch]) for batch in order[:steps]],
        method,
        layer="total",
        last=f"model.{model.anatomy.probed}",
        steps=steps,
        learning_rate=LEARNING_RATE,
        seed=settings.seed,
    )
    return np.concatenate([adapted.predict(frames)[:, 0] for frames, _ in batches(case, "test", model.channels)])
