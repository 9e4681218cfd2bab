"""The claims' rules, their verdicts and the ledger."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.runs.claims.gates import FLUID_GATE, FORECAST_GATE, ORBIT_GATE, PLANT_GATE
    from phyip.runs.claims.rules import CLAIMS, GROUPS

__all__, __getattr__, __dir__ = lazily(__name__)
