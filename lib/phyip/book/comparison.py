"""Where two builds' verdicts differ, and on which conditions."""

from phyip.runs import ledger
from phyip.runs.ledger import Entry
from phyip.runs.old_claims.rules import CLAIMS


def _conditions(before: Entry, after: Entry) -> list[str]:
    """A line for each condition of the claim's rule that came out differently."""
    old, new = ledger.estimates(before), ledger.estimates(after)
    lines = []
    for check in CLAIMS[before["id"]].checks:
        if check.quantity in old and check.quantity in new:
            pair = [(found[check.quantity], check.outcome(found[check.quantity])) for found in (old, new)]
            if pair[0][1] != pair[1][1]:
                lines.append(f"  {check}: " + " → ".join(f"{estimate} {outcome}" for estimate, outcome in pair))
    return lines


def compare(first: list[Entry], second: list[Entry]) -> str:
    """Each published claim whose verdict differs, and a count. A claim that neither build ran is not agreement."""
    others = {entry["id"]: entry for entry in second}
    pairs = [(entry, others[entry["id"]]) for entry in first if entry["paper"] and entry["id"] in others]
    judged = [pair for pair in pairs if all(entry["measured"] for entry in pair)]
    differing = [(before, after) for before, after in judged if before["verdict"] != after["verdict"]]
    lines = []
    for before, after in differing:
        lines += [f"{before['id']}: {before['verdict']} → {after['verdict']}", *_conditions(before, after)]
    lines.append(f"{len(judged) - len(differing)} of {len(judged)} verdicts agree.")
    if missing := len(pairs) - len(judged):
        lines.append(f"Claims that one build or both did not run: {missing}.")
    return "\n".join(lines)
