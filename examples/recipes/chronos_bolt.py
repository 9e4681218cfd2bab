"""A Chronos-Bolt forecaster of any size, probed for one quantity of one motion."""

import phyip
from phyip import foundation
from phyip.audited import Row

FORCE = {"rivals": {"small angle": lambda angle: -angle[:, -1]}, "implied": foundation.stated_force}
ENERGY = {"rivals": {"small angle": lambda angle: angle.abs().amax(1) ** 2 / 2}}
QUESTIONS = {
    "damping rate": ("oscillator", {}),
    "restoring force": ("pendulum", FORCE),
    "energy": ("pendulum", ENERGY),
    "eccentricity": ("orbit", {}),
}


def row(size="tiny", quantity="damping rate", intervene=True, seed=0):
    model, (system, options) = foundation.chronos(size), QUESTIONS[quantity]
    train = foundation.draw(system, "train", 500, seed).batches(quantity)
    tests = {split: foundation.draw(system, split, 150, seed).batches(quantity) for split in foundation.TESTS}
    report = phyip.audit(model, train, tests, "*.block.*", intervene=intervene, draws=6, seed=seed, **options)
    source = foundation.SOURCES[size]
    return Row.of(report, source.name, system, quantity, credit=source.credit, weights=model)
