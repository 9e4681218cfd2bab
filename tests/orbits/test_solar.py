"""Chapter 2's experiments, as its page defines them, and the arithmetic of its claims."""

from itertools import product

import numpy as np
import pytest

from phyip import Estimate, orbits
from phyip.orbits import claims
from phyip.runs import Results, Settings

SMOKE = Settings("smoke", device="cpu")


def made_up(score):
    """Every row of the chapter's table. `score(row)` gives its ρ and MAPE."""
    axes = {
        "method": ("probe", "full", "raw_input", "untrained"),
        "planet": ("Venus", "Earth", "Mars", "Uranus", "all"),
        "backbone": range(2),
    }
    rows = [dict(zip(axes, labels, strict=True)) for labels in product(*axes.values())]
    for row in rows:
        for name, value in zip(("rho", "mape"), score(row), strict=True):
            row[name] = Estimate.from_samples(value + np.array([0, -0.001, 0.001]))
    return Results(rows)


@pytest.mark.parametrize(
    ("probe", "full", "verdict", "by_the_first_rule"),
    [
        (0.86, 0.39, "reproduced", "reproduced"),
        (0.84, 0.39, "partly", "not reproduced"),
        (0.86, 0.41, "not reproduced", "partly"),
        (0.84, 0.41, "not reproduced", "not reproduced"),
    ],
)
def test_s1_needs_fine_tuning_to_fail(probe, full, verdict, by_the_first_rule):
    rho = {"probe": probe, "full": full, "raw_input": 0.7, "untrained": 0.1}
    results = made_up(lambda row: (rho[row["method"]] if row["planet"] == "all" else 0.5, 10))
    measured = claims.S1.measure(results)
    assert claims.S1.verdict(measured) == verdict
    assert claims.S1.as_first_read().verdict(measured) == by_the_first_rule
    assert [estimate.value for estimate in measured.values()] == pytest.approx([full, probe, probe - full, 0.1])


@pytest.mark.parametrize(
    ("venus", "uranus", "verdict"),
    [(0.69, 41, "reproduced"), (0.71, 41, "not reproduced"), (0.69, 39, "partly"), (0.71, 39, "not reproduced")],
)
def test_s2_compares_with_the_worst_other_planet(venus, uranus, verdict):
    probe = {"Venus": (venus, 5), "Earth": (0.7, 10), "Mars": (0.9, 40), "Uranus": (0.95, uranus), "all": (0, 99)}
    results = made_up(lambda row: probe[row["planet"] if row["method"] == "probe" else "all"])
    measured = claims.S2.measure(results)
    assert claims.S2.verdict(measured) == verdict
    assert [estimate.value for estimate in measured.values()] == pytest.approx([venus - 0.7, uranus - 40])


def test_s2_finds_the_worst_planet_of_each_backbone():
    def score(row):
        return (0.2 if row["planet"] == ("Earth", "Mars")[row["backbone"]] else 0.9), 10

    assert claims.S2.measure(made_up(score))["Venus ρ − lowest other ρ"].value == pytest.approx(0.7)


@pytest.fixture(scope="module")
def page(chapter_functions):
    tuning, tests = zip(*(orbits.split_windows(name, 0) for name in orbits.PLANETS), strict=True)
    few, tests = orbits.Orbits.join(tuning), dict(zip(orbits.PLANETS, tests, strict=True))
    variables = {"few_labels": orbits.few_labels(few, 0), "names": ["Venus", "Neptune"]}
    variables |= {"few": {"first": few, "present": few}, "tests": {"first": tests, "present": tests}}
    return chapter_functions("02", data=orbits.Data.draw(SMOKE), model_step=0.04, **variables)


def test_the_probe_is_fitted_to_the_versions_target(page):
    def features(sample):
        peak = sample.mass / (sample.size * (1 - sample.eccentricity)) ** 2
        force = orbits.at_next_step(orbits.gravity(sample.position, sample.mass[:, None]))
        return {"plain": 100 * force, "rescaled": 100 * force / peak[:, None, None]}

    mars = page.tests["first"]["Mars"]
    for version, truth in (("first", mars), ("present", orbits.over_peak(mars))):
        assert orbits.score(page.fit_frozen(features, version)(mars), truth)["mape"].value < 0.1


def test_only_the_chosen_planets_are_scored_and_against_the_versions_target(page):
    forces = {name: orbits.force(windows) for name, windows in page.tests["first"].items()}
    forces["Neptune"] = -forces["Neptune"]
    scores = page.score_planets([{"version": version, "forces": forces} for version in ("first", "present")])
    rho = {row["planet"]: row["rho"].value for row in scores.where(version="first")}
    assert rho == pytest.approx({"Venus": 1, "Neptune": -1, "all": 0}, abs=1e-9)
    plain, rescaled = (mape.value for mape in scores.values("mape", planet="Venus"))
    assert plain == 0 < rescaled


def test_each_planet_gets_its_own_predictions(page):
    forces = page.on_planets(page.fit_frozen(orbits.positions, "first"), "raw_input", "first")["forces"]
    for name in ("Earth", "Saturn"):
        assert orbits.score(forces[name], page.tests["first"][name])["pearson_within"].value > 0.9


@pytest.mark.parametrize("name", orbits.PLANETS)
def test_every_planet_can_be_sampled_so_that_its_force_is_visible_and_its_star_is_familiar(name):
    tuning, windows = orbits.split_windows(name, 0, 0.1, visible=True)
    assert (len(tuning), len(windows)) == (1, 4)
    assert orbits.readings.visible(windows, orbits.with_long_step(Settings(device="cpu"))).all()
    assert orbits.star_mass(windows.position, 0.1) == pytest.approx(windows.mass, rel=0.05)
    assert 0.5 < windows.mass[0] < 2


def test_as_many_windows_are_cut_as_fit_side_by_side():
    period = orbits.Planet.named("Neptune").period
    assert [len(orbits.planet_windows("Neptune", period / count, 0)) for count in (48, 96)] == [1, 3]
