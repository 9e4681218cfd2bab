"""Chapter 1's experiments, as its page defines them."""

import re

import numpy as np
import pytest
import torch

from phyip import InputError, orbits
from phyip.orbits import figures
from phyip.runs import Results, Settings

SHIPPED = Settings(device="cpu")


@pytest.fixture(scope="module")
def page(chapter_functions):
    train, test = (orbits.draw(orbits.BROAD, 60, purpose, 0) for purpose in ("train", "test"))
    return chapter_functions("01", train=train, test=test, step=0.04)


def table(page, **targets):
    rows = [{"target": name, **row} for name, target in targets.items() for row in page.probe_for(target, SHIPPED)]
    found = figures.target_table(Results(rows)).set_index(["Target", "Method"])
    return found.map(lambda cell: np.nan if cell == "n/a" else cell.value)


def test_the_spring_points_the_right_way_and_the_probe_has_the_better_size(page):
    force = table(page, **page.TARGETS).loc["force"]
    assert force.loc["Raw input", "Power of r"] == pytest.approx(1, abs=0.1)
    assert force["ρ within an orbit"].idxmax() == "Raw input"
    assert force["R²"].idxmax() == "Frozen probe"


def test_a_new_vector_or_scalar_gets_rows_of_its_own(page):
    found = table(page, place=page.position, x=lambda sample: page.position(sample)[..., 0])
    assert len(found) == 6
    for target in ("place", "x"):
        assert found.loc[(target, "Raw input"), "R²"] > 0.9999 > found.loc[(target, "Untrained model"), "R²"]
    assert found["Power of r"].isna().all()


def test_the_exercise_adds_three_targets_and_leaves_the_force_alone(page, request):
    script = (request.config.rootpath / "notebooks" / "01_first_probe.py").read_text(encoding="utf-8")
    [solution] = re.findall(r"# ```python\n(# def speed.*?)# ```", script, re.DOTALL)
    edited = dict(vars(page))
    exec(re.sub(r"^# ?", "", solution, flags=re.MULTILINE), edited)
    found = table(page, **edited["TARGETS"])
    assert list(found.index.unique("Target")) == ["force", "speed", "velocity", "energy"]
    assert found.loc[["force"]].equals(table(page, **page.TARGETS))
    assert found["R²"].nunique() == 12


def test_a_conserved_target_has_no_correlation_within_an_orbit_however_it_is_computed(page):
    def energy(sample):
        kinetic = (orbits.at_next_step(sample.velocity) ** 2).sum(-1) / 2
        return kinetic - orbits.G * sample.mass[:, None] / orbits.radius(sample)

    found = table(page, summed=energy, exact=lambda sample: -orbits.G * sample.mass / (2 * sample.size))
    assert found["ρ within an orbit"].isna().all()
    assert found.loc["summed", "R²"].tolist() == pytest.approx(found.loc["exact", "R²"].tolist())


def test_a_target_at_every_time_is_told_how_to_be_cut(page):
    with pytest.raises(InputError, match="at_next_step"):
        table(page, velocity=lambda sample: sample.velocity)


def test_a_model_that_keeps_its_velocity_ties_with_that_baseline(page, monkeypatch):
    class Coasting(torch.nn.Linear):
        def forecast(self, position):
            return 2 * position - position.roll(1, 1)

    monkeypatch.setattr(orbits, "with_log", lambda *_: (Coasting(1, 1), []))
    row = page.check_forecasts("tokens", 0, Settings("smoke", device="cpu"))
    tie = row["constant_velocity"]
    np.testing.assert_allclose([tie.low, tie.value, tie.high], 1, rtol=1e-3)
    assert row["persistence"].low > 5
