"""The plant chapters' figures and tables."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.plant.figures.constants import control_constants, model_constants, plant_constants, task_constants
    from phyip.plant.figures.many_seeds import audit_scores, collisions, effects, ladder_figures, paired_seeds
    from phyip.plant.figures.one_run import (
        COLOURS,
        energy_drift,
        geometry,
        imagined_rollouts,
        learning,
        loop_diagram,
        refusals,
        task_paths,
    )
    from phyip.plant.figures.tables import (
        MAIN_SCORES,
        TASKS,
        TITLES,
        before_after,
        counted,
        gate_table,
        ladder_table,
        means,
        run_scores,
        verdicts,
    )
    from phyip.plant.figures.widget import live_plant

__all__, __getattr__, __dir__ = lazily(__name__)
