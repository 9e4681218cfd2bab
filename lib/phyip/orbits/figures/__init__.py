"""The orbit chapters' figures and tables."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.orbits.figures.first_probes import (
        TARGET_FORMATS,
        force_arrows,
        forecast_table,
        laws,
        planet_table,
        rival_law,
        rollouts,
        step_sweep,
        target_table,
    )
    from phyip.orbits.figures.law import (
        IMPLIED_FORMATS,
        SOURCES,
        WORLD_FORMATS,
        around_an_orbit,
        bias_curves,
        examined_table,
        exponent_table,
        exponents,
        force_against_distance,
        formula_errors,
        fronts,
        implied_table,
        other_worlds,
        phase_diagram,
        recovery_table,
        search_table,
        world_table,
    )
    from phyip.orbits.figures.observer import (
        CONTROL_FORMATS,
        LADDER_FORMATS,
        along_pretraining,
        by_reading,
        by_set,
        control_table,
        distributions,
        drift,
        erasure_table,
        ladder_scores,
        maps,
        remedy_table,
        removal,
        table_2,
    )
    from phyip.orbits.figures.parts import SCORE_FORMATS, TITLES, mean_table, rung_table, score_panels, score_table
    from phyip.orbits.figures.sizes import SIZE_FORMATS, rho_against_size, size_table

__all__, __getattr__, __dir__ = lazily(__name__)
