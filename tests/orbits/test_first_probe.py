"""Chapter 1's experiments, as its page defines them, and its live figure."""

import re

import numpy as np
import pytest

import phyip
from phyip import InputError, orbits
from phyip.orbits import figures
from phyip.runs import Results, Settings

SHIPPED = Settings(device="cpu")


@pytest.fixture(scope="module")
def page(chapter_functions):
    train, test = (orbits.draw(orbits.BROAD, 60, purpose, 0) for purpose in ("train", "test"))
    return chapter_functions("01", train=train, test=test)


def table(page, **targets):
    rows = [{"target": name, **row} for name, target in targets.items() for row in page.probe_for(target, SHIPPED)]
    return figures.target_table(Results(rows)).set_index(["Target", "Method"]).map(float)


def test_the_spring_points_the_right_way_and_the_probe_has_the_better_size(page):
    rows = {row["method"]: row for row in page.probe_for(orbits.force, SHIPPED)}
    spring, probe = rows["raw_input"], rows["probe"]
    assert orbits.exponents(spring["prediction"], page.test)[0].value == pytest.approx(1, abs=0.1)
    assert spring["pearson_within"].value > probe["pearson_within"].value
    assert probe["r2"].value > max(spring["r2"].value, rows["untrained"]["r2"].value)


def test_a_new_vector_or_scalar_gets_rows_of_its_own(page):
    found = table(page, place=page.position, x=lambda sample: page.position(sample)[..., 0])
    assert len(found) == 8
    for target in ("place", "x"):
        assert found.loc[(target, "Raw input"), "R²"] > 0.9999 > found.loc[(target, "Untrained model"), "R²"]


def test_the_exercise_adds_three_targets(page, request):
    script = (request.config.rootpath / "notebooks" / "01_first_probe.py").read_text(encoding="utf-8")
    [solution] = re.findall(r"# ```python\n(# def velocity.*?)# more = ", script, re.DOTALL)
    edited = dict(vars(page))
    exec(re.sub(r"^# ?", "", solution, flags=re.MULTILINE), edited)
    found = table(page, **{name: edited[name] for name in ("speed", "velocity", "energy")})
    assert found["R²"].nunique() == 12


def test_a_conserved_target_has_no_correlation_within_an_orbit_however_it_is_computed(page):
    def energy(sample):
        kinetic = (orbits.at_next_step(sample.velocity) ** 2).sum(-1) / 2
        return kinetic - orbits.G * sample.mass[:, None] / orbits.radius(sample)

    found = table(page, summed=energy, exact=lambda sample: -orbits.G * sample.mass / (2 * sample.size))
    assert found["ρ along an orbit"].isna().all()
    assert found.loc["summed", "R²"].tolist() == pytest.approx(found.loc["exact", "R²"].tolist())


def test_a_target_at_every_time_is_told_how_to_be_cut(page):
    with pytest.raises(InputError, match="at_next_step"):
        table(page, velocity=lambda sample: sample.velocity)


@pytest.mark.browser
def test_the_sliders_of_the_rival_law_give_the_scores_of_python(tmp_path, visit):
    (tmp_path / "rival.html").write_text(f'<meta charset="utf-8">{figures.rival_law().html()}', encoding="utf-8")
    shown, problems = visit(tmp_path / "rival.html", 390)

    def check(power, eccentricity):
        position = orbits.propagate(orbits.Elements(1, 1, eccentricity), np.arange(48) * 2 * np.pi / 48)[0][None]
        scores = phyip.score(orbits.gravity(position, 1, power), orbits.gravity(position, 1), vector=True)
        expected = {"rho": scores["pearson_within"].value, "error": scores["mape"].value}
        assert shown.locator("figure").evaluate("figure => figure.live") == pytest.approx(expected, abs=1e-6)
        assert f"{expected['rho']:.2f}" in shown.locator(".phyip-reading").inner_text()

    power, eccentricity = shown.get_by_role("slider").all()
    check(1, 0.2)
    power.press("ArrowLeft")
    eccentricity.press("End")
    check(0.9, 0.5)
    eccentricity.press("Home")
    check(0.9, 0)
    assert shown.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert problems == []
