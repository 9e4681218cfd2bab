"""The JavaScript against Python, and each experiment that chapter 8 suggests, in a browser."""

import io
import re
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from playwright.sync_api import expect

from phyip.plant import SHOVE, Plant, live_figure, live_plant, train
from phyip.plant.dynamics import pack
from phyip.plant.live_figure import PATIENCE, START, TARGET
from phyip.plant.tasks import Planner, candidates, fly, polar

pytestmark = pytest.mark.browser

PLANT = Plant(stiffness=3, barrier=0.025, drag=0.3, dt=0.08, max_thrust=1.5, bounce=0.3)
NETWORKS = {"Untrained": "untrained", "Trained": "posttrained"}
EXTENT = 1.9
SCREEN = '<div style="height: 1000px"></div>'


@pytest.fixture
def cases(rng):
    z = np.concatenate([polar(rng, (0.02, 0.3), 100), polar(rng, (0.3, 2), 100)])
    return pack(z, polar(rng, (0, 4), 200)), pack(polar(rng, (0, 3), 200))


@pytest.fixture
def javascript(browser, training, cases):
    """javascript(expression) evaluates it for each case `s`, `a`, with the engine's functions in scope."""
    page = browser.new_page()
    source = (live_figure.SOURCES / "engine.js").read_text(encoding="utf-8")
    arguments = [live_figure.specification(PLANT, training), *(part.tolist() for part in cases)]
    yield lambda expression: page.evaluate(
        f"""([{{ plant, planner, networks }}, states, actions]) => {{
            {source}
            return states.map((s, i) => ((a) => {expression})(actions[i]));
        }}""",
        arguments,
    )
    page.close()


def test_the_plant_matches_python(javascript, cases):
    moves = {"step(plant, s, a)": PLANT.step(*cases), "invert(plant, s)": PLANT.invert(cases[0])}
    for expression, (states, refused) in moves.items():
        found = javascript(expression)
        assert 0 < refused.sum() < len(refused)
        assert [move["refused"] for move in found] == refused.tolist()
        np.testing.assert_allclose([move["state"] for move in found], states, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(javascript("energy(plant, s)"), PLANT.energy(cases[0]))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_model_and_the_planner_match_python(name, javascript, cases, training):
    model, predict = getattr(training, NETWORKS[name]), f"(s, a) => predict(networks['{name}'], s, a)"
    np.testing.assert_allclose(javascript(f"({predict})(s, a)"), model(*cases), atol=1e-5)
    plan = f"plan(plant, planner, {predict}, s, a)"
    costs, best = zip(*javascript(f"((p) => [p.options.map((o) => o.cost), p.best.thrust])({plan})"), strict=True)
    expected = Planner().costs(model, *cases, candidates(*cases, PLANT.max_thrust))
    np.testing.assert_allclose(costs, expected, rtol=1e-4)
    np.testing.assert_allclose(best, Planner().controller(model, PLANT)(*cases), atol=1e-9)


def write(path, plant, training):
    figure = live_plant(plant, training).html()
    assert len(figure) < 250_000
    path.write_text(f'<!doctype html><meta charset="utf-8">{SCREEN}{figure}{SCREEN}', encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def chapters_figure(tmp_path_factory):
    """With the network that the chapter shows."""
    training = train(seed=7)
    return write(tmp_path_factory.mktemp("live") / "plant.html", Plant(), training), training


@pytest.fixture
def live(chapters_figure, visit):
    page, problems = visit(chapters_figure[0], 390)
    press(page, "Pause", "Reset")
    yield page
    assert not problems


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name).dispatch_event("click")


def slide(page, **values):
    for name, value in values.items():
        page.get_by_role("slider", name=live_figure.SLIDERS[name][0]).fill(f"{value:g}")


def click(page, x, y):
    plane = page.locator(".plant-plane")
    middle = plane.bounding_box()["width"] / 2
    plane.click(position={"x": middle * (1 + x / EXTENT), "y": middle * (1 - y / EXTENT)})


def play(page, steps):
    """The states after each of so many steps."""
    script = """(figure, length) => Array.from({ length }, () => (figure.live.tick(), figure.live.game().state))"""
    return np.array(page.locator("figure").evaluate(script, steps))


def news(page):
    return page.locator(".phyip-reading").inner_text()


def coasting(plant, state, steps):
    path, collided = [], False
    for _ in range(steps):
        state, refused = plant.step(state, [0, 0])
        path.append(state)
        collided |= bool(refused)
    return np.array(path), collided


def test_the_sliders_and_buttons_change_the_motion_as_python_says(live):
    constants = {"stiffness": 9, "barrier": 0.2, "drag": 0.5, "dt": 0.02}
    slide(live, **constants)
    press(live, "Coast", "Invert")
    np.testing.assert_allclose(play(live, 12), coasting(Plant(**constants), Plant().invert(START)[0], 12)[0], atol=1e-9)


def test_the_clock_steers_the_mass_as_python_does(live, chapters_figure):
    controller = Planner().controller(chapters_figure[1].posttrained, Plant())
    expected = fly(Plant(), controller, {"reach": (np.array([START]), np.array([TARGET]))})["reach"].paths[0, :8, :2]
    live.locator(".plant-plane").scroll_into_view_if_needed()
    press(live, "Play")
    live.wait_for_function("document.querySelector('.plant-trail').points.length >= 8")
    drawn = re.split("[ ,]", live.locator(".plant-trail").get_attribute("points"))[:16]
    np.testing.assert_allclose(np.array(drawn, dtype=float).reshape(8, 2), expected, atol=1e-4)


def test_a_shove_is_the_same_whatever_came_before(live):
    for before in ("Reset", "Shove", "Invert", "Coast"):
        press(live, before)
        play(live, 7)
        press(live, "Shove")
        np.testing.assert_allclose(play(live, 20), coasting(Plant(), SHOVE, 20)[0], atol=1e-9)
        assert news(live).startswith("Collision")


def test_a_shove_collides_below_one_height_of_the_barrier_and_never_above_it(live):
    barriers = np.arange(31) / 100
    hits = [coasting(Plant(barrier=barrier), SHOVE, 100)[1] for barrier in barriers]
    enough = hits.index(False)
    assert barriers[enough] > Plant().barrier
    assert not any(hits[enough:])
    for index in (0, enough - 1, enough, 30):
        slide(live, barrier=barriers[index])
        press(live, "Shove")
        play(live, 30)
        assert news(live).startswith("Collision" if hits[index] else "Turned back")


@pytest.mark.parametrize(
    ("model", "stiffness", "outcome"),
    [("Trained", 4, "Arrived"), ("Exact", 4, "Arrived"), ("Untrained", 4, "Missed"), ("Trained", 8, "Arrived")],
)
def test_who_arrives_at_a_target_on_the_ring(live, model, stiffness, outcome):
    live.get_by_role("radio", name=model, exact=True).check()
    slide(live, stiffness=stiffness)
    for y in (1, -1):
        click(live, 0, y)
        assert news(live) == f"Steering to (0.0, {y:.1f})."
        assert live.locator(".plant-futures").get_attribute("d").count("M") == 15
        play(live, PATIENCE + 1)
        assert news(live).startswith(outcome)
        click(live, 1, 0)
        play(live, 60)


def test_with_no_drag_the_energy_ripples_and_more_so_with_a_longer_step(live):
    ripples = []
    for dt in (0.05, 0.2):
        press(live, "Reset", "Coast")
        slide(live, drag=0, dt=dt)
        energy = Plant().energy(play(live, 250))
        assert energy[:125].mean() == pytest.approx(energy[125:].mean(), rel=0.01)
        assert live.locator(".plant-energy").inner_text() == f"Energy {energy[-1]:.2f}"
        ripples.append(np.ptp(energy))
    assert ripples[1] > 3 * ripples[0] > 0


def test_a_target_that_the_thrust_cannot_hold_says_so(live):
    for x, y in [(-1.5, 1.5), (0, 0), (0.3, 0), (0, 1.6)]:
        click(live, x, y)
        assert news(live).startswith("Out of reach")
    slide(live, max_thrust=4)
    assert news(live).startswith("Steering")
    band = live.locator(".plant-band")
    outer = float(band.get_attribute("r")) + float(band.get_attribute("stroke-width")) / 2
    assert Plant().force(outer) == pytest.approx(-4, abs=0.03)


def settings(page):
    values = page.get_by_role("slider").evaluate_all("inputs => inputs.map((input) => input.valueAsNumber)")
    return dict(zip(live_figure.SLIDERS, values, strict=True))


def test_reset_restores_every_control_to_the_plants_own_value(visit, training, tmp_path):
    plant = replace(PLANT, stiffness=15)  # one constant lies between two stops, and one beyond its slider's end
    page, _ = visit(write(tmp_path / "plant.html", plant, training))
    slide(page, barrier=0.205, stiffness=9, max_thrust=3, drag=1, dt=0.1)
    page.get_by_role("radio", name="Exact").check()
    press(page, "Reset")
    assert replace(plant, **settings(page)) == plant
    expect(page.get_by_role("radio", name="Trained", exact=True)).to_be_checked()


@pytest.mark.built
@pytest.mark.parametrize("width", [1280, 390])
def test_a_reload_does_not_move_the_page(built_book, visit, width):
    page, _ = visit(built_book / "notebooks" / "08_plant.html", width)
    figure = page.locator(".plant-live")
    figure.evaluate("node => node.scrollIntoView({ behavior: 'instant' })")
    page.wait_for_timeout(300)
    before = figure.bounding_box()["y"]
    page.reload(wait_until="networkidle")
    page.wait_for_timeout(300)
    assert figure.bounding_box()["y"] == pytest.approx(before, abs=3)


def test_it_works_by_keyboard_on_one_screen_of_a_phone_and_in_the_dark(live):
    box = live.locator(".plant-live").bounding_box()
    assert box["height"] < 700
    assert live.evaluate("document.documentElement.scrollWidth") <= 390
    live.locator(".plant-plane").press("ArrowLeft")
    assert news(live) == "Steering to (-0.7, 0.8)."
    live.keyboard.press("Escape")
    assert news(live).startswith("Coasting")
    live.get_by_role("slider", name="Barrier").press("ArrowRight")
    assert settings(live)["barrier"] == 0.06
    live.get_by_role("button", name="Invert").press("Enter")
    assert news(live).startswith("Inverted")
    live.add_style_tag(content="body { background: black; color: white; }")
    shades = plt.imread(io.BytesIO(live.locator(".plant-plane").screenshot()))[..., :3].mean(axis=-1)
    assert shades[len(shades) // 2, len(shades) // 2] > 0.9 > 0.2 > np.median(shades)


def test_it_starts_paused_for_a_reader_who_asks_for_less_motion(live):
    live.emulate_media(reduced_motion="reduce")
    live.reload()
    expect(live.get_by_role("button", name="Play")).to_be_visible()
