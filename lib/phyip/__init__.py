"""Did this neural world model learn the physics?"""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phyip.errors import InputError
    from phyip.estimate import Estimate
    from phyip.probing.audit import audit
    from phyip.probing.batches import Batch
    from phyip.probing.capture import capture, list_layers
    from phyip.probing.fit import fit_probe
    from phyip.probing.report import Report
    from phyip.probing.ridge import Moments, Probe
    from phyip.probing.scores import Scores, score
    from phyip.symbolic import Law, discover

__all__ = [
    "Batch",
    "Estimate",
    "InputError",
    "Law",
    "Moments",
    "Probe",
    "Report",
    "Scores",
    "audit",
    "capture",
    "discover",
    "fit_probe",
    "list_layers",
    "score",
]

# Names load on first use, so that the command line and the numpy-only parts start without torch.
_HOMES = {
    "errors": ("InputError",),
    "estimate": ("Estimate",),
    "probing.audit": ("audit",),
    "probing.batches": ("Batch",),
    "probing.report": ("Report",),
    "symbolic": ("Law", "discover"),
    "probing.capture": ("capture", "list_layers"),
    "probing.fit": ("fit_probe",),
    "probing.ridge": ("Moments", "Probe"),
    "probing.scores": ("Scores", "score"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"phyip.{home}"), name)
    if importlib.util.find_spec(f"phyip.{name}"):
        return importlib.import_module(f"phyip.{name}")
    raise AttributeError(f"module 'phyip' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
