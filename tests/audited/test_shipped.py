"""The shipped rows do not follow the library's code, so some are made again from their recipes."""

import math
import os
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from phyip import foundation
from phyip.audited import Row
from phyip.audited.row import SHIPPED
from phyip.cli import main

RECIPES = Path(__file__).parents[2] / "examples" / "recipes"
ROUNDING = 1e-6  # a row keeps seven decimals


def scores(outcome):
    return outcome.by_layer() | {method: outcome.r2(method) for method in outcome.methods}


def agrees(old, new):
    if math.isnan(old.value):
        return math.isnan(new.value)
    # A percentile interval need not hold its own value.
    return min(old.value, old.low) - ROUNDING <= new.value <= max(old.value, old.high) + ROUNDING


def disagreements(old, new):
    """The names of all that differs, where a new score only has to lie inside the old interval."""
    found = [name for name in ("weights", "layer") if getattr(old, name) != getattr(new, name)]
    if old.outcomes.keys() != new.outcomes.keys():
        return [*found, "splits"]
    for split, was in old.outcomes.items():
        now = new.outcomes[split]
        if was.verdict != now.verdict:
            found.append(f"{split}: verdict")
        found += [f"{split}: {question}" for question, answer in was.answers.items() if answer != now.answers[question]]
        before, after = scores(was), scores(now)
        for name in before | after:
            if name not in before or name not in after or not agrees(before[name], after[name]):
                found.append(f"{split}: R² of {name}")
    return found


def require_fresh(name, folder):
    """Run the command that the shipped row records, and compare."""
    old = Row.load(SHIPPED / f"{name}.row.json")
    _, command, recipe, *parameters = shlex.split(old.made["command"])
    out = folder / "new.row.json"
    assert main([command, str(RECIPES / recipe), *parameters, "--out", str(out)]) == 0
    assert disagreements(old, Row.load(out)) == [], f"the shipped rows are stale, such as: {old.made['command']}"


@pytest.mark.parametrize("name", ["planted_pendulum", "plant_model", "orbit_transformer"])
def test_the_row_of_one_of_our_models_is_not_stale(name, tmp_path):
    require_fresh(name, tmp_path)


@pytest.mark.large
def test_the_row_of_chronos_that_asks_every_question_is_not_stale(tmp_path):
    if reason := foundation.unavailable("tiny"):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(reason)
    require_fresh("chronos_bolt-tiny-restoring_force", tmp_path)


def test_each_kind_of_disagreement_is_found():
    row = Row.load(SHIPPED / "planted_pendulum.row.json")
    [(split, outcome)] = row.outcomes.items()

    def after(**changes):
        found = disagreements(row, replace(row, outcomes={split: replace(outcome, **changes)}))
        return [name.removeprefix(f"{split}: ") for name in found]

    def with_control(r2):
        return after(methods=outcome.methods | {"raw_input": [r2, r2, r2]})

    control = outcome.r2("raw_input")
    assert after() == with_control(control.low) == with_control(control.high) == []
    for r2 in (control.low - 1e-4, control.high + 1e-4, None):
        assert with_control(r2) == ["R² of raw_input"]
    assert after(verdict="trivial") == ["verdict"]
    assert after(answers=outcome.answers | {"used": "no"}) == ["used"]
    assert after(layers=outcome.layers | {"hidden.0": [0, 0, 0]}) == ["R² of hidden.0"]
    assert after(layers={"hidden.0": outcome.layers["hidden.0"]}) == ["R² of hidden.1"]
    assert disagreements(row, replace(row, layer="hidden.0", outcomes={"other": outcome})) == ["layer", "splits"]
