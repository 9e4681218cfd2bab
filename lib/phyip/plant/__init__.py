"""The reciprocity plant, a small world model of it, and a protocol that scores any such model."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.plant import claims, figures
    from phyip.plant.experiments.intervals import direction, over_seeds, ratio_of_means
    from phyip.plant.experiments.protocol import EvaluationSet, collides, control_scores, evaluate, imagine
    from phyip.plant.models.torch_copy import TorchStep, as_torch, torch_features, torch_inputs
    from phyip.plant.models.training import Recipe, train, train_many
    from phyip.plant.system.control import Planner, candidates, coast, pd_controller
    from phyip.plant.system.data import (
        TASK_TRANSITIONS,
        held_out,
        random_transitions,
        stream,
        task_transitions,
        with_last_step,
    )
    from phyip.plant.system.dynamics import HORIZON, Plant, pack, radius, velocity
    from phyip.plant.system.tasks import fly, near_misses
    from phyip.runs.old_claims.gates import PLANT_GATE

__all__, __getattr__, __dir__ = lazily(__name__)
