"""What else could score as well as the probe: random weights, lagged inputs, wrong laws, a half-trained model."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch

from phyip.arrays import Array
from phyip.orbits.experiments.forecasts import one_step
from phyip.orbits.models import backbones
from phyip.orbits.models.transformer import OrbitTransformer
from phyip.orbits.readers import Features, blocks, choose_probe, positions, remembering
from phyip.orbits.system.kepler import gravity
from phyip.orbits.system.populations import Orbits
from phyip.orbits.task import WARM_UP, Data, force
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored

WRONG_EXPONENTS = (-1, 0, 1)


def wrong_law(data: Data, exponent: float) -> Array:
    """On the OOD sets, c M r^exponent from the true position and mass, with c fitted on the training orbits."""

    def pull(orbits: Orbits) -> Array:
        return gravity(orbits.position[:, WARM_UP + 1 :], orbits.mass[:, None], exponent)

    return pull(data.ood) * (pull(data.train) * force(data.train)).sum() / (pull(data.train) ** 2).sum()


def lagged_inputs(data: Data, binned_by: OrbitTransformer | None = None) -> Array:
    """The OOD force from three positions, with a tuned strength. A model given as `binned_by` tokenises them first."""

    def extract(orbits: Orbits) -> Features:
        if binned_by is not None:
            bins = binned_by.tokenise(torch.tensor(orbits.position))
            orbits = replace(orbits, position=bins.numpy().astype(float))
        return positions(orbits, steps=3)

    return choose_probe(extract, data.train, data.validation, tuned=True)(extract(data.ood))


@stored
def experiment(settings: Settings, encoding: str, backbone: int) -> dict[str, Array]:
    """Under the paper's protocol, the OOD predictions of this backbone's initial weights and of three positions."""
    data = Data.draw(settings)
    untrained = backbones.untrained(backbones.architecture(settings, encoding), backbone).to(settings.device)
    sources = {"random_weights": partial(blocks, untrained), "raw_history": partial(positions, steps=3)}
    return {
        name: choose_probe(source, data.train, data.validation)(source(data.ood)) for name, source in sources.items()
    }


@stored
def along_pretraining(settings: Settings, encoding: str) -> dict[str, dict[str, Any]]:
    """At each kept step of backbone 0: its `forecast` error, and a relative-error probe's `test` and `ood` force."""
    data, found = Data.draw(settings), {}
    for step, model in backbones.history(settings, encoding).items():
        extract = remembering(partial(blocks, model))
        reader = choose_probe(extract, data.train, data.validation, relative=True, tuned=True)
        forces = {split: reader(extract(getattr(data, split))) for split in ("test", "ood")}
        found[step] = {"forecast": one_step(model, data.test)["rmse"], **forces}
    return found
