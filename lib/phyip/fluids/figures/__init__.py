"""The figures and tables of the fluid chapters."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.fluids.figures.film import forecast_film, frame_slider
    from phyip.fluids.figures.flows import portraits, rollout_errors, rollout_pictures, solver_checks
    from phyip.fluids.figures.ladders import local_ladder_summary, local_ladder_table, local_ladders
    from phyip.fluids.figures.probes import (
        across_architectures,
        against_controls,
        along_training,
        curves,
        maps,
        scatter,
    )
    from phyip.fluids.figures.tables import (
        audit_table,
        caveats,
        counted,
        describe_runs,
        flattery_table,
        forecast_table,
        formula_tables,
        gate_table,
        group_table,
        in_each_flow,
        local_table,
        method_table,
        parameter_table,
        win_table,
    )
    from phyip.fluids.figures.worlds import cooling_worlds, departures, naming_summary, naming_table

__all__, __getattr__, __dir__ = lazily(__name__)
