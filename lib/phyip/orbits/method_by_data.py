"""Every method on narrow and on broad labels, in equal numbers."""

from functools import partial
from typing import Any

from phyip.orbits.models import backbones
from phyip.orbits.readers import blocks, choose_probe, fine_tune, head, remembering, squared_error
from phyip.orbits.system.populations import BROAD, NARROW, Orbits
from phyip.orbits.task import Data, draw, force, relative_weights
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored

POPULATIONS = {"narrow": NARROW, "broad": BROAD}
TUNINGS = ("last_layer", "probe_then_tune", "full", "scratch")
RATES = (3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
ORBITS = 32


def labelled(settings: Settings, labels: str) -> tuple[Orbits, Orbits]:
    """Training and validation orbits. Both come from one population, so a narrow run never sees a broad label."""
    orbits = draw(POPULATIONS[labels], 2 * ORBITS, "other", settings.seed, list(POPULATIONS).index(labels))
    return orbits[:ORBITS], orbits[ORBITS:]


@stored
def tuned(
    settings: Settings, encoding: str, backbone: int, labels: str, method: str, rates: tuple[float, ...]
) -> dict[str, Any]:
    """Fine-tune at each of `rates`. The least validation loss gives the `rate` and the `ood` prediction."""
    model = backbones.pretrained(encoding, backbone, settings)
    train, validation = labelled(settings, labels)
    options: dict[str, Any] = {
        "weights": relative_weights(force(train)),
        "steps": settings.pick(smoke=4, laptop=200, paper=10_000),
    }
    tunes = {rate: fine_tune(model, train, method, settings, learning_rate=rate, **options) for rate in rates}
    losses = {rate: squared_error(head(tune, validation), validation, relative=True) for rate, tune in tunes.items()}
    rate = min(losses, key=lambda rate: losses[rate])
    return {"rate": rate, "losses": losses, "ood": head(tunes[rate], Data.draw(settings).ood)}


@stored
def probed(settings: Settings, encoding: str, backbone: int) -> dict[str, Any]:
    """For each kind of label, the frozen probe's OOD prediction, with its block and strength chosen on those labels."""
    extract = remembering(partial(blocks, backbones.pretrained(encoding, backbone, settings)))
    ood = extract(Data.draw(settings).ood)
    return {
        labels: choose_probe(extract, *labelled(settings, labels), relative=True, tuned=True)(ood)
        for labels in POPULATIONS
    }
