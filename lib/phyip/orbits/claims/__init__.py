"""The claims about orbits, each with its rule and its measurement.

Verdicts are given on the tokenised models, since those are the paper's kind.
"""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.orbits.claims.collapse import O12, X2, X3, X4, change_in_rho
    from phyip.orbits.claims.formulas import O13
    from phyip.orbits.claims.learning import L1, L2, X12, X14, X15, X20, when_learned
    from phyip.orbits.claims.observer import (
        O1,
        O2,
        O3,
        O4,
        O5,
        O6,
        O7,
        O8,
        O9,
        O10,
        O11,
        TABLE_2,
    )
    from phyip.orbits.claims.parts import at_face_value
    from phyip.orbits.claims.solar import S1, S2

__all__, __getattr__, __dir__ = lazily(__name__)
