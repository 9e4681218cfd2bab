"""The book's continuous orbit transformer at the short step, probed for the force. Errors are relative."""

import phyip
from phyip import orbits
from phyip.audited import Row
from phyip.runs import Settings


def power_law(power):
    return lambda position: orbits.gravity(position.numpy(), orbits.star_mass(position)[:, None], power)


def weighted(sample):
    weights = orbits.relative_weights(orbits.present_force(sample))
    return orbits.batches(sample, 32, weights, target=orbits.present_force)


def row(seed=0):
    model, data = orbits.pretrained("continuous"), orbits.Data.draw(Settings(seed=seed))
    tests = {"same population": weighted(data.test), "other populations": weighted(data.ood[::4])}
    options = {"rivals": {f"power {power}": power_law(power) for power in (-1.5, -2.5)}, "seed": seed}
    options |= {"implied": orbits.implied_force, "intervene": True, "forward": "forecast"}
    report = phyip.audit(model, weighted(data.validation), tests, "blocks.*", **options)
    return Row.of(
        report, "our continuous transformer, short step", "orbit", "gravity", credit="phyip. MIT.", weights=model
    )
