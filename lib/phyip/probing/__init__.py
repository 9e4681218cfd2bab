"""Reading quantities out of a frozen model: capture, ridge, scores, controls and the audit. It knows no physics."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.probing.auditing import FEWEST_TEST, FEWEST_TRAINING, audit
    from phyip.probing.axes import axis_of_width, settled_axes
    from phyip.probing.batches import (
        Batch,
        Patched,
        Split,
        both,
        graph_of,
        named_targets,
        patched,
        preparing,
        require_patch,
        token_mask,
    )
    from phyip.probing.calling import (
        Forward,
        call,
        frozen,
        hub_models,
        is_a,
        map_tensors,
        method_of,
        plain_name,
        tensors_in,
    )
    from phyip.probing.capturing import (
        activations,
        capture,
        editing_each,
        find_layers,
        module_of,
        recording,
        select,
        warning_of_keys,
        with_keys,
    )
    from phyip.probing.figures import ANSWERS
    from phyip.probing.fitting import choose_probe, fit_probe
    from phyip.probing.layout import Layout, Placement, regrid
    from phyip.probing.questions import QUESTIONS
    from phyip.probing.random_weights import copied, random_models, reinitialised
    from phyip.probing.raw import lagged
    from phyip.probing.readouts import MLP_SCHEDULE, MLPProbe, TimeDependent, fit_mlp
    from phyip.probing.report import Report, Reports
    from phyip.probing.ridge import Moments, Probe
    from phyip.probing.samples import Samples
    from phyip.probing.scores import REPLICATES, Scores, Tally, average, estimate, resampling, score
    from phyip.probing.subject import affects_output, fitting_layers

__all__, __getattr__, __dir__ = lazily(__name__)
