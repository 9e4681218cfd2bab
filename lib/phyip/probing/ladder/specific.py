from dataclasses import dataclass

from phyip.probing.ladder.evidence import Rung


@dataclass(frozen=True)
class Finding:
    rung: Rung
    law: str | None = None


def specific(views, target, split, rivals, judgement, margin):
    return Finding(Rung("not asked", "Give rivals."))
