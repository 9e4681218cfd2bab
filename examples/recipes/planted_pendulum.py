"""A positive control: a small network that was trained to output a pendulum's force, against two near misses."""

import phyip
from phyip import calibration
from phyip.audited import Row


def row(seed=0):
    world = calibration.world("pendulum", 0, seed)
    train, test = world.data(world.law())
    rivals = {"a neighbouring law": world.law(distance=1), "one more term": world.law(terms=3)}
    options = {"rivals": rivals, "intervene": True, "implied": world.implied, "seed": seed}
    report = phyip.audit(world.model, train, {"same states": test}, "hidden.*", **options)
    return Row.of(report, "our planted network", "pendulum", "its own force", credit="phyip. MIT.", weights=world.model)
