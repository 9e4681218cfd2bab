"""How two ledgers differ: those of two builds, or that of the recorded run and a build's."""

import math
from typing import NamedTuple

from phyip.estimate import Estimate
from phyip.runs.ledger import Entry, condition_outcome, estimates


class Number(NamedTuple):
    """A quantity that two ledgers share."""

    name: str
    before: Estimate
    after: Estimate

    @property
    def inside(self) -> bool:
        """Whether the second value lies inside the first interval."""
        value = self.after.value
        return math.isclose(value, self.before.value) or self.before.low <= value <= self.before.high


def _same_reading(entry: Entry, other: Entry) -> Entry:
    """The entry's first reading if the other entry was measured before that was replaced, and else the entry."""
    return entry["first"] if entry["first"] and not other["first"] else entry


def _why_different(before: Entry, after: Entry) -> list[str]:
    """Lines on a change of reading, on each condition that came out differently, and on a change of the rules."""
    earlier, later = _same_reading(before, after), _same_reading(after, before)
    lines = []
    if bool(before["first"]) != bool(after["first"]):
        lines.append(f"  the reading was changed; the first one gives {earlier['verdict']} → {later['verdict']}")
    old, new = estimates(earlier), estimates(later)
    for condition in later["rule"]:
        (quantity, was), (_, now) = condition_outcome(condition, old), condition_outcome(condition, new)
        if was != now and quantity in old and quantity in new:
            lines.append(f"  {condition}: {old[quantity]} {was} → {new[quantity]} {now}")
    if not lines and (before["format"] < 3) != (after["format"] < 3):
        lines.append("  no condition changed; a ledger before format 3 has other rules for gates and for `partly`")
    return lines


def _both_ran(first: list[Entry], second: list[Entry]) -> list[tuple[Entry, Entry]]:
    """The two entries of each claim. Two copies of the recorded run's entry are one run, and so no pair."""
    others = {item["id"]: item for item in second}
    pairs = [(item, others[item["id"]]) for item in first if item["id"] in others]
    ran = [pair for pair in pairs if all(item["verdict"] != "not run" for item in pair)]
    return [pair for pair in ran if not all(item["recorded"] for item in pair)]


def numbers(first: list[Entry], second: list[Entry]) -> list[Number]:
    """The quantities that both ledgers measured under the same reading, and for which the first has an interval.

    A time in seconds is left out, since it measures the machine.
    """
    found = []
    for before, after in _both_ran(first, second):
        old, new = estimates(_same_reading(before, after)), estimates(_same_reading(after, before))
        shared = [name for name in old if name in new and old[name].low < old[name].high]
        shared = [name for name in shared if not name.endswith("seconds")]
        found += [Number(f"{before['id']}, {name}", old[name], new[name]) for name in shared]
    return found


def compare(first: list[Entry], second: list[Entry], name: str = "the first build") -> str:
    """Each number that lies outside the first ledger's interval, each verdict that differs, and a count of both.

    A claim that one build did not run is not agreement. `name` is what the text calls the first ledger.
    """
    shared = numbers(first, second)
    lines = [f"{number.name}: {number.before} → {number.after}" for number in shared if not number.inside]
    if shared:
        lines.append(f"{len(shared) - len(lines)} of {len(shared)} numbers lie inside {name}'s interval.")
    judged = [(before, after) for before, after in _both_ran(first, second) if before["paper"]]
    differing = [(before, after) for before, after in judged if before["verdict"] != after["verdict"]]
    for before, after in differing:
        lines.append(f"{before['id']}: {before['verdict']} → {after['verdict']}")
        lines += _why_different(before, after)
    published = {item["id"] for item in first + second if item["paper"]}
    if missing := len(published) - len(judged):
        lines.append(f"Claims that one build or both did not run: {missing}.")
    lines.append(f"{len(judged) - len(differing)} of {len(judged)} verdicts agree with {name}.")
    return "\n".join(lines)


def with_record(recorded: list[Entry], built: list[Entry]) -> str:
    """`compare`, against the recorded run. It is empty if the build measured none of that run's claims itself."""
    return compare(recorded, built, "the recorded run") if _both_ran(recorded, built) else ""
