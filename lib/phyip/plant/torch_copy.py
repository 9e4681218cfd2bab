"""The world model as a torch module, which `phyip.audit` can open. The rest of the package needs no torch."""

import torch
from torch import nn

from phyip.arrays import Array
from phyip.plant.models import WorldModel, features


class TorchStep(nn.Module):
    """The same network behind its own standardisation, so that models of different worlds can share their inputs.

    It takes `torch_features` and gives the change of state. Its hidden layers are `network.1` and `network.3`.
    Without the reciprocity features its units start as odd functions of the inputs, and stay nearly so. A probe then
    cannot read an even quantity, such as the energy, whatever the model has learned.
    """

    mean: torch.Tensor
    gain: torch.Tensor

    def __init__(self, model: WorldModel) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(model.mean))
        self.register_buffer("gain", torch.tensor(model.gain))
        modules: list[nn.Module] = []
        for weights, biases in model.layers:
            if not modules:
                weights = weights[:, model.gain != 0]
            linear = nn.utils.skip_init(nn.Linear, weights.shape[1], weights.shape[0])
            linear.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases[:, 0])})
            modules += [linear, nn.Tanh()]
        self.network = nn.Sequential(*modules[:-1])

    def seen(self, inputs: torch.Tensor) -> torch.Tensor:
        """What `network` is given: all 8 features standardised, or 6 without the reciprocity features."""
        return ((inputs - self.mean) * self.gain)[:, self.gain != 0]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.network(self.seen(inputs))


def torch_features(states: Array, actions: Array) -> torch.Tensor:
    """The inputs of a `TorchStep`, of shape (samples, 8): the state, the thrust, |z| and 1/|z|."""
    return torch.tensor(features(states, actions).T.copy())
