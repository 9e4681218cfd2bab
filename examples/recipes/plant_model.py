"""The plant's world model, trained by paper 2's recipe. The rival is the same plant without its barrier."""

import numpy as np

import phyip
from phyip import plant
from phyip.audited import Row

WORLD = plant.Plant()


def acceleration(inputs, world=WORLD):
    state, thrust = np.split(inputs.double().numpy()[:, :6], [4], axis=1)
    return (world.advance(state, thrust) - state)[:, 2:] / world.dt


def row(seed=0):
    model, rng = plant.TorchStep(plant.train(seed=seed).posttrained), plant.stream(seed, "audit")
    inputs = [plant.torch_features(*plant.random_transitions(WORLD, rng, 1000, inner_radius=0.14)[:2]) for _ in "ab"]
    train, test = ([(x, acceleration(x))] for x in inputs)
    options = {"rivals": {"no barrier": lambda x: acceleration(x, plant.Plant(barrier=0.0))}, "intervene": True}
    options |= {"implied": lambda x, change: change[:, 2:] / WORLD.dt, "seed": seed}
    report = phyip.audit(model, train, {"same states": test}, ["network.1", "network.3"], **options)
    return Row.of(report, "our plant model", "plant", "acceleration", credit="phyip. MIT.", weights=model)
