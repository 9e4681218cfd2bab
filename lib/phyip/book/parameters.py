"""The checks that the chapters make of their parameters' values, made before any work starts."""

from collections.abc import Mapping
from typing import Any

from phyip.errors import require_switch
from phyip.foundation import require_size
from phyip.orbits import planet_names, read_checkpoint
from phyip.plant import Plant, Recipe


def require_values(parameters: Mapping[str, Any]) -> None:
    """Refuse a value that one of the book's chapters would refuse. `pretrain.needs` checks those of the fluids."""

    def among(*names: str) -> dict[str, Any]:
        return {name: parameters[name] for name in names if name in parameters}

    Plant(**among("stiffness", "barrier"))
    Recipe(**among("reciprocity_features", "energy_weight", "replay"))
    require_size(parameters.get("chronos", "tiny"))
    require_switch("long_step", parameters.get("long_step", True))
    planet_names(parameters.get("planets", "all"))
    if (checkpoint := parameters.get("checkpoint", "")) != "":
        read_checkpoint(str(checkpoint))
