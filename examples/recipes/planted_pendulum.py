"""A positive control: a small network that was trained to output a pendulum's force, against two near misses."""

import phyip
from phyip import calibration
from phyip.audited import Row


def row(seed=0):
    pendulum = list(calibration.DEVELOPMENT).index("pendulum")
    [case] = calibration.plant("trained on the target", "development", [pendulum], seed)
    train, test = case.data
    options = {"rivals": case.rivals, "intervene": True, "implied": case.model.implied, "seed": seed}
    report = phyip.audit(case.model, train, {"same states": test}, "hidden.*", **options)
    return Row.of(report, "our planted network", "pendulum", "its own force", credit="phyip. MIT.", weights=case.model)
