"""Did this neural world model learn the physics?"""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip import checks
    from phyip.adaptation import adapt, compare, inductive_bias, removing
    from phyip.errors import InputError
    from phyip.estimate import Estimate
    from phyip.examining import Examination, examine
    from phyip.probing.auditing import audit, audit_each
    from phyip.probing.batches import Batch
    from phyip.probing.capturing import capture, editing, list_layers
    from phyip.probing.estimator import ProbeRegressor
    from phyip.probing.fitting import fit_probe
    from phyip.probing.report import Report, Reports
    from phyip.probing.ridge import Moments, Probe
    from phyip.probing.scores import Scores, score
    from phyip.symbolic import Law, discover, discover_probe

__version__ = "0.3.0"

__all__, __getattr__, __dir__ = lazily(__name__)
