"""The networks under study: the backbones, and what stands in for them as a control."""

from dataclasses import dataclass
from typing import Literal

import torch

from phyip.fluids.models import backbones, published
from phyip.fluids.models.forecaster import Forecaster
from phyip.fluids.system.cases import Case
from phyip.probing import random_models
from phyip.training import seeded

MAIN = "UNetConvNext"  # the paper's best, on which the baselines and controls are run
DRAWS = 4


@dataclass(frozen=True)
class Network:
    """Names one network, which `model` builds.

    Attributes:
        architecture: One of `ARCHITECTURES`.
        kind: `snapshot` is the backbone after `index` steps, and `random` is the audit's draw number `index`.
            `untrained` is at its initialisation. `blind` also has its first layer at zero, so it holds nothing.
        index: See `kind`.
        seed: Of the backbone's pretraining, among `seeds`.
    """

    architecture: str = MAIN
    kind: Literal["trained", "snapshot", "random", "untrained", "blind"] = "trained"
    index: int = 0
    seed: int = 0

    def model(self, case: Case) -> Forecaster:
        """Build it for one flow. Every kind has the trained model's normaliser."""
        if case.checkpoints:
            model = published.load(case, self.architecture)
        else:
            step = self.index if self.kind == "snapshot" else None
            model = backbones.load(case, self.architecture, step, self.seed)[0]
        if self.kind == "random":
            draws = list(random_models(model.network, DRAWS, case.settings.seed, None))
            model.network = draws[self.index][1]
        elif self.kind in ("untrained", "blind"):
            if case.checkpoints:
                with seeded(0):
                    model.network = type(model.network)(**model.network._hub_mixin_config)  # type: ignore[arg-type]
                if published.trained_without_blocks(case, self.architecture):
                    published.skip_blocks(model)
            else:
                model.network = backbones.untrained(backbones.recipe(case, self.architecture), self.seed).network
            if self.kind == "blind":
                torch.nn.init.zeros_(model.get_parameter("network.in_proj.weight"))
        return model.to(case.settings.device).eval()


def stages(case: Case) -> dict[int, Network]:
    """The main backbone along its pretraining, by step."""
    kept = {step: Network(kind="snapshot", index=step) for step in backbones.snapshots(case, MAIN)}
    return {0: Network(kind="untrained"), **kept, backbones.recipe(case, MAIN).schedule.steps: Network()}
