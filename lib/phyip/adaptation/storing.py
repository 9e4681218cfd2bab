"""Tuned weights in the result store."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import safetensors.torch
from torch import nn

from phyip.keys import Key
from phyip.store import fetch, place


def trained_once(model: nn.Module, train: Callable[[], list[float]], call: Sequence[Any]) -> list[float]:
    """Run `train`, or else give `model` the weights that it left before. Returns its losses.

    `call` is a function, followed by all that determines the weights.
    """

    def compute() -> dict[str, Any]:
        losses = train()
        weights = {name: tensor.cpu().contiguous().clone() for name, tensor in model.state_dict().items()}
        return {"losses": losses, "weights": np.frombuffer(safetensors.torch.save(weights), np.uint8)}

    found = fetch(place(call[0], Key(*call)), compute)
    model.load_state_dict(safetensors.torch.load(found["weights"].tobytes()))
    model.eval()
    return list(found["losses"])
