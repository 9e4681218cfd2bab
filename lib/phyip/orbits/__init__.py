"""Orbital mechanics: the generator, the transformers, and the parts of the experiments on both."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.orbits import claims, figures
    from phyip.orbits.experiments.forecasts import one_step
    from phyip.orbits.experiments.formulas import has_inverse_square, is_newton, variables
    from phyip.orbits.experiments.implied import forecast, gate, gate_of, median_error, powers
    from phyip.orbits.experiments.maps import pacmap_points, read_from_neighbours
    from phyip.orbits.experiments.one_star import check_forecast, ellipse, one_star_orbits, pull, windows
    from phyip.orbits.experiments.other_laws import ending_on_shell, pretrained_on
    from phyip.orbits.experiments.planets import planet_windows, split_windows, swept_steps
    from phyip.orbits.experiments.present_force import implied_force, present_force, star_mass
    from phyip.orbits.experiments.probes import LayerProbe, blocks, choose_probe, positions, remembering, squared_error
    from phyip.orbits.experiments.short_context import short_blocks
    from phyip.orbits.experiments.splits import block_features, fit_mlp_probe, state_batches
    from phyip.orbits.experiments.task import (
        PAPER_ORBITS,
        WARM_UP,
        Data,
        at_next_step,
        batches,
        draw,
        exponent_samples,
        exponents,
        few_labels,
        force,
        labels_of,
        over_peak,
        radius,
        relative_weights,
        score,
        search_orbits,
        seen,
    )
    from phyip.orbits.experiments.tuning import fine_tune, predict
    from phyip.orbits.figures.banner import averaged, choose_models
    from phyip.orbits.models.backbones import (
        each_backbone,
        history,
        pretrain_all,
        pretrained,
        recipes,
        untrained,
        with_log,
    )
    from phyip.orbits.models.checkpoint_settings import with_checkpoint
    from phyip.orbits.models.checkpoints import read_checkpoint
    from phyip.orbits.models.long_step import time_step, with_long_step
    from phyip.orbits.models.needs import needs
    from phyip.orbits.models.small import ONE_STAR, ONE_STAR_OOD, ONE_STAR_STEP, small_transformer, step_network
    from phyip.orbits.models.transformer import ENCODINGS, OrbitTransformer
    from phyip.orbits.system.ephemeris import PLANETS, Planet, heliocentric, planet_names
    from phyip.orbits.system.kepler import Elements, G, gravity, propagate
    from phyip.orbits.system.populations import BROAD, EXPONENTS, NARROW, OOD, Orbits, Population
    from phyip.runs.old_claims.gates import FORECAST_GATE, ORBIT_GATE

__all__, __getattr__, __dir__ = lazily(__name__)
