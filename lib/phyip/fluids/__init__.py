"""The fluid study: three flows, The Well's models, and the parts of the experiments on both.

- The data: `solver` and `flows` simulate it, `well` and `reader` read it, and `cases` chooses it.
- What is asked of it: `quantities` in each cell, and their totals and scores in `labels`.
- The models: architectures in `models`, pretraining in `backbones`, and controls and memory in `networks`.
- The experiments' parts: `passes` for the probes, `audits` for the audit, and `worlds` for its positive control.
- The page: `claims`, `figures`, `film` and `tables`.
"""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.fluids import claims, figures, tables
    from phyip.fluids.audits import Frame, Labelled, cell_samples
    from phyip.fluids.backbones import seeds
    from phyip.fluids.cases import Case, choose
    from phyip.fluids.claims import FLUID_GATE, POOR_FLUID_GATE
    from phyip.fluids.film import energy_film, flow_film
    from phyip.fluids.flows import FLOWS
    from phyip.fluids.labels import (
        batches,
        example_run,
        groups,
        input_channels,
        kept_windows,
        mean_over_runs,
        pieces,
        score,
        slices,
        states,
        true_totals,
        windows_of,
    )
    from phyip.fluids.models import ARCHITECTURES, Forecaster, vrmse
    from phyip.fluids.networks import DRAWS, Network, needs, pretrain_all, pretraining, stages
    from phyip.fluids.passes import activations, prepare
    from phyip.fluids.quantities import TARGETS, UNITS, coarse_volumes
    from phyip.fluids.reader import HISTORY, Reader
    from phyip.fluids.solver import Box, Gas, balanced_pressure, sod
    from phyip.fluids.worlds import (
        POWER_LAWS,
        POWER_STRANGER,
        STRANGER,
        WORLDS,
        PowerLaw,
        World,
        gas_model,
        next_frame,
        stirred_runs,
    )

__all__, __getattr__, __dir__ = lazily(__name__)
