"""The orbit chapters' figures and tables."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.orbits.claims.learning import KINDS
    from phyip.orbits.figures.audits import (
        LADDER_FORMATS,
        audit_table,
        counted,
        ladder_scores,
        ladder_table,
        reason_table,
    )
    from phyip.orbits.figures.collapse import (
        CONTROL_FORMATS,
        along_pretraining,
        control_table,
        erasure_table,
        method_by_data,
        rate_table,
        remedy_table,
        removal,
        worlds,
    )
    from phyip.orbits.figures.first_probe import (
        GATE_FORMATS,
        TARGET_FORMATS,
        forecast_table,
        gate_table,
        laws,
        rollouts,
        target_table,
    )
    from phyip.orbits.figures.law import (
        SOURCES,
        exponents,
        force_against_distance,
        formula_errors,
        fronts,
        recovery_table,
        search_table,
    )
    from phyip.orbits.figures.learning import around_an_orbit, bias_curves, other_worlds, phase_diagram
    from phyip.orbits.figures.learning_tables import (
        IMPLIED_FORMATS,
        WORLD_FORMATS,
        description_table,
        exponent_table,
        implied_table,
        keeping,
        readout_table,
        rung_table,
        world_table,
    )
    from phyip.orbits.figures.observer import by_block, by_set, distributions, drift, maps, method_table, other_targets
    from phyip.orbits.figures.parts import SCORE_FORMATS, TITLES, score_table
    from phyip.orbits.figures.solar import force_arrows, planet_scores, planet_table, protocol_table, step_sweep
    from phyip.orbits.figures.spring_widget import rival_law

__all__, __getattr__, __dir__ = lazily(__name__)
