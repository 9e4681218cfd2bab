"""Experiments on any simulator from the outside: `examine`, and what its checks are built from. It knows no physics."""

from phyip.examining.examination import Examination, examine
from phyip.examining.findings import Check, Errors, Finding
from phyip.examining.trial import Frame, Rollout, Trial, Yardstick

__all__ = ["Check", "Errors", "Examination", "Finding", "Frame", "Rollout", "Trial", "Yardstick", "examine"]
