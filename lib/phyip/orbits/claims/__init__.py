"""From each orbit chapter's results to the quantities that the claims' rules ask for."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.orbits.claims.collapse import (
        after_fine_tuning,
        beyond_controls,
        broad_labels,
        equal_labels,
        excess_damage,
        old_probe_errors,
        world_exponents,
        world_slope,
    )
    from phyip.orbits.claims.law import inverse_squares
    from phyip.orbits.claims.learning import (
        answer,
        implied_forces,
        inductive_bias,
        kept_laws,
        newton_or_kepler,
        observer_effect,
        phases,
    )
    from phyip.orbits.claims.observer import damage, gain_with_depth, lost_gradient, six_methods
    from phyip.orbits.claims.solar import outlier_planets, real_planets

__all__, __getattr__, __dir__ = lazily(__name__)
