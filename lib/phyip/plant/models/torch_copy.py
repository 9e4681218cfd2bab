"""The world model as a torch module, which `phyip.audit` can open."""

import torch
from torch import nn

from phyip.arrays import Array
from phyip.plant.models.network import WorldModel


def as_torch(model: WorldModel) -> nn.Sequential:
    """The same network, from the standardised features that it can see to the change of state."""
    modules: list[nn.Module] = []
    for weights, biases in model.layers:
        weights = weights if modules else weights[:, model.gain != 0]
        linear = nn.utils.skip_init(nn.Linear, weights.shape[1], weights.shape[0])
        linear.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases[:, 0])})
        modules += [linear, nn.Tanh()]
    return nn.Sequential(*modules[:-1])


def torch_inputs(model: WorldModel, states: Array, actions: Array) -> torch.Tensor:
    """The inputs of `as_torch(model)`, of shape (samples, 8), or (samples, 6) without the reciprocity features."""
    return torch.tensor(model.inputs(states, actions)[model.gain != 0].T.copy())
