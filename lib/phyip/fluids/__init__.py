"""The fluid study: three flows, The Well's models, and the parts of the experiments on both."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.fluids import claims, figures
    from phyip.fluids.experiments.activations import activations, batches, prepare
    from phyip.fluids.experiments.cells import cell_samples, enough_runs, ladder_rows, on_frames
    from phyip.fluids.experiments.forecasts import cut, example_run, first_frames, pretraining, upward_cut
    from phyip.fluids.experiments.labelled import Labelled
    from phyip.fluids.experiments.scores import groups, mean_over_runs, score
    from phyip.fluids.models.backbones import seeds
    from phyip.fluids.models.forecaster import ARCHITECTURES, vrmse
    from phyip.fluids.models.gas_models import gas_model
    from phyip.fluids.models.needs import needs, pretrain_all
    from phyip.fluids.models.networks import DRAWS, Network, stages
    from phyip.fluids.system.cases import Case, choose
    from phyip.fluids.system.flows import FLOWS
    from phyip.fluids.system.gases import STRANGER, WORLDS, World, next_frame, stirred_runs
    from phyip.fluids.system.labels import input_channels, kept_windows, pieces, states, true_totals
    from phyip.fluids.system.processes import Frame, cooling_rate
    from phyip.fluids.system.quantities import TARGETS, UNITS
    from phyip.fluids.system.solver.checks import balanced_pressure, sod
    from phyip.fluids.system.solver.gas import Box, Gas
    from phyip.fluids.system.well.geometry import coarse_volumes, coarsen
    from phyip.fluids.system.well.reader import HISTORY
    from phyip.runs.old_claims.gates import FLUID_GATE, POOR_FLUID_GATE

__all__, __getattr__, __dir__ = lazily(__name__)
