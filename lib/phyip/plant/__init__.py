"""The reciprocity plant, a small world model of it, and a protocol that scores any such model."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.plant import claims, figures, tables
    from phyip.plant.claims import PLANT_GATE, direction, effect, over_seeds
    from phyip.plant.dynamics import HORIZON, Plant, pack, radius, velocity
    from phyip.plant.live_figure import live_plant
    from phyip.plant.models import Recipe, train, train_many
    from phyip.plant.protocol import OPEN_LOOP_STEPS, EvaluationSet, collides, control_scores, evaluate
    from phyip.plant.tasks import (
        SHOVE,
        Planner,
        candidates,
        coast,
        fly,
        held_out,
        near_misses,
        pd_controller,
        random_transitions,
        stream,
    )
    from phyip.plant.torch_copy import TorchStep, torch_features

__all__, __getattr__, __dir__ = lazily(__name__)
