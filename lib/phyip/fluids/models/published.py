"""The Well's published checkpoints, by name or from a folder."""

import numpy as np
from safetensors import SafetensorError

from phyip.errors import InputError
from phyip.fluids.models.forecaster import Forecaster, network_class
from phyip.fluids.system.cases import Case
from phyip.fluids.system.flows import FLOWS
from phyip.fluids.system.well.reader import HISTORY
from phyip.fluids.system.well.statistics import read_statistics

SMALLEST_STD = 1e-4  # as in the_well's normaliser, with which they were trained


def load(case: Case, architecture: str) -> Forecaster:
    """A published model. It takes every stored field, normalised by `stats.yaml`, and predicts the state itself."""
    name = f"{case.checkpoints}/{architecture}-{FLOWS[case.flow].counterpart}"
    channels = case.reader("test").channels
    try:
        network = network_class(architecture).from_pretrained(name, strict=True)
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"{name} did not load ({str(error).strip().splitlines()[0]}). It must be a Hub model that can be reached, "
            "or a folder written by save_pretrained, with config.json and model.safetensors."
        ) from None
    config = network._hub_mixin_config
    if (config["dim_in"], config["dim_out"], config["n_spatial_dims"]) != (
        HISTORY * len(channels),
        len(channels),
        len(case.grid),
    ):
        raise InputError(
            f"{name} maps {config['dim_in']} channels to {config['dim_out']} in {config['n_spatial_dims']}-D, and "
            f"{case.path} has {len(channels)} in {len(case.grid)}-D. Use a model trained on {HISTORY} frames of it."
        )
    statistics = read_statistics(case.path, channels)
    statistics["std"] = np.maximum(statistics["std"], SMALLEST_STD)
    return Forecaster(network, channels, statistics, residual=False).to(case.settings.device).eval()
