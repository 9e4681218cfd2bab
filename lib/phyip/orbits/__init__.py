"""Orbital mechanics: the simulator, the transformers that forecast it, and the parts of the experiments on them."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.orbits import claims, figures, observer, readings, size_record
    from phyip.orbits.backbones import (
        each_backbone,
        needs,
        pretrain_all,
        pretrained,
        recipes,
        seeds,
        untrained,
        with_log,
    )
    from phyip.orbits.checkpoints import read_checkpoint, with_checkpoint
    from phyip.orbits.figures.parts import choose_models
    from phyip.orbits.gates import FORECAST_GATE, ORBIT_GATE, check_forecast, median_error
    from phyip.orbits.kicks import kicked
    from phyip.orbits.planets import (
        PLANETS,
        Planet,
        heliocentric,
        planet_names,
        planet_windows,
        split_windows,
    )
    from phyip.orbits.readouts import (
        block_features,
        blocks,
        choose_probe,
        fine_tune,
        fit_mlp_probe,
        forecast,
        gate,
        gate_of,
        has_inverse_square,
        middle_block,
        one_step,
        pacmap_points,
        positions,
        predict,
        read_from_neighbours,
        remembering,
        short_blocks,
    )
    from phyip.orbits.simulation import (
        BROAD,
        EXPONENTS,
        NARROW,
        OOD,
        WARM_UP,
        Elements,
        G,
        Orbits,
        Population,
        gravity,
        implied_force,
        propagate,
        star_mass,
    )
    from phyip.orbits.small import (
        ONE_STAR,
        ONE_STAR_STEP,
        ellipse,
        one_star_orbits,
        pull,
        small_transformer,
        step_network,
        untrained_step_network,
        windows,
    )
    from phyip.orbits.task import (
        PAPER_ORBITS,
        Data,
        at_next_step,
        batches,
        draw,
        exponents,
        few_labels,
        force,
        force_over_peak,
        labels_of,
        over_peak,
        present_force,
        radius,
        relative_weights,
        score,
        seen,
        state_batches,
        time_step,
        variables,
        with_long_step,
    )
    from phyip.orbits.transformer import ENCODINGS, OrbitTransformer

__all__, __getattr__, __dir__ = lazily(__name__)
