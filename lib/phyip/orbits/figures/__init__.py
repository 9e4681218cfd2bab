"""The orbit chapters' figures and tables."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.orbits.figures.collapse import before_and_after, control_table, distributions, equal_labels
    from phyip.orbits.figures.first_probes import (
        METHOD_FORMATS,
        TARGET_FORMATS,
        competence_table,
        force_arrows,
        laws,
        method_table,
        planet_scores,
        rival_law,
        rollouts,
        target_table,
    )
    from phyip.orbits.figures.formulas import exponents, force_against_distance, formula_errors, formula_table
    from phyip.orbits.figures.kick import kick_the_planet
    from phyip.orbits.figures.learning import (
        ON_COURSE,
        bias_curves,
        description_table,
        examined_table,
        implied_errors,
        kick_errors,
        tuned_table,
    )
    from phyip.orbits.figures.observer import by_block, by_set, drift, maps, table_2
    from phyip.orbits.figures.observer_live import fine_tuning, readings_and_verdicts
    from phyip.orbits.figures.sizes import rho_against_size

__all__, __getattr__, __dir__ = lazily(__name__)
