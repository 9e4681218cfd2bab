"""Reading quantities out of a frozen model: capture, ridge, scores, controls and the audit. It knows no physics."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.probing.auditing.audit import FEWEST_TEST, FEWEST_TRAINING, audit
    from phyip.probing.auditing.inspection import affects_output, fitting_layers
    from phyip.probing.data.batches import Batch, Split, named_targets
    from phyip.probing.data.graphs import graph_of
    from phyip.probing.data.grids import regrid
    from phyip.probing.data.layout import Layout
    from phyip.probing.data.patches import Patched, patched, require_patch
    from phyip.probing.data.placement import Placement
    from phyip.probing.data.preparing import preparing
    from phyip.probing.data.samples import Samples
    from phyip.probing.data.tokens import both, token_mask
    from phyip.probing.features.axes import axis_of_width, settled_axes
    from phyip.probing.features.calling import Forward, call, frozen, map_tensors, method_of, tensors_in
    from phyip.probing.features.capture import (
        activations,
        capture,
        editing_each,
        recording,
        select,
        warning_of_keys,
        with_keys,
    )
    from phyip.probing.features.compiled import plain_name
    from phyip.probing.features.hugging_face import hub_models, is_a
    from phyip.probing.features.naming import find_layers, module_of
    from phyip.probing.features.random_weights import copied, random_models, reinitialised
    from phyip.probing.fitting import choose_probe, fit_probe
    from phyip.probing.ladder.evidence import QUESTIONS
    from phyip.probing.probes.readouts import MLP_SCHEDULE, MLPProbe, TimeDependent, fit_mlp
    from phyip.probing.probes.ridge import Moments, Probe
    from phyip.probing.raw.inputs import lagged
    from phyip.probing.reporting.figure import ANSWERS
    from phyip.probing.reporting.report import Report
    from phyip.probing.reporting.reports import Reports
    from phyip.probing.scores import REPLICATES, Scores, Tally, average, estimate, resampling, score

__all__, __getattr__, __dir__ = lazily(__name__)
