"""The JavaScript against Python, and the live plant in the built book."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from playwright.sync_api import expect

from phyip.plant import Plant, widget
from phyip.plant.dynamics import pack
from phyip.plant.tasks import Planner, candidates, polar

pytestmark = pytest.mark.browser

PLANT = Plant(stiffness=3, barrier=0.02, drag=0.3, dt=0.08, max_thrust=1.5, bounce=0.3)
STAGES = ("Untrained", "Pretrained", "Post-trained")
START = [1.5, 0, 0, 0.7]


@pytest.fixture
def cases(rng):
    z = np.concatenate([polar(rng, (0.02, 0.3), 100), polar(rng, (0.3, 2), 100)])
    return pack(z, polar(rng, (0, 4), 200)), pack(polar(rng, (0, 3), 200))


@pytest.fixture
def javascript(browser, training, cases):
    """javascript(expression) evaluates it for each case `s`, `a`, with the engine as `js`."""
    page = browser.new_page()
    source = (widget.SOURCES / "engine.js").read_text(encoding="utf-8")
    arguments = [source, widget.specification(PLANT, training), *(part.tolist() for part in cases)]
    yield lambda expression: page.evaluate(
        f"""async ([source, {{ plant, planner, networks }}, states, actions]) => {{
            const js = await import(`data:text/javascript,${{encodeURIComponent(source)}}`);
            return states.map((s, i) => ((a) => {expression})(actions[i]));
        }}""",
        arguments,
    )
    page.close()


def test_the_plant_matches_python(javascript, cases):
    moves = {"js.step(plant, s, a)": PLANT.step(*cases), "js.invert(plant, s)": PLANT.invert(cases[0])}
    for expression, (states, refused) in moves.items():
        found = javascript(expression)
        assert 0 < refused.sum() < len(refused)
        assert [move["refused"] for move in found] == refused.tolist()
        np.testing.assert_allclose([move["state"] for move in found], states, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(javascript("js.energy(plant, s)"), PLANT.energy(cases[0]))


@pytest.mark.parametrize("name", STAGES)
def test_the_model_and_the_planner_match_python(name, javascript, cases, training):
    model, predict = training.stages[name], f"(s, a) => js.predict(networks['{name}'], s, a)"
    np.testing.assert_allclose(javascript(f"({predict})(s, a)"), model(*cases), atol=1e-5)
    plan = f"js.plan(plant, planner, {predict}, s, a)"
    costs, best = zip(*javascript(f"((p) => [p.options.map((o) => o.cost), p.best.thrust])({plan})"), strict=True)
    expected = Planner().costs(model, *cases, candidates(*cases, PLANT.max_thrust))
    np.testing.assert_allclose(costs, expected, rtol=1e-4)
    np.testing.assert_allclose(best, Planner().controller(model, PLANT)(*cases), atol=1e-9)


@pytest.fixture
def live(built_book, visit, request):
    page, problems = visit(built_book / "notebooks" / "08_plant.html", getattr(request, "param", 1280))
    page.locator(".plant-live").scroll_into_view_if_needed()
    press(page, "Pause", "Reset")
    yield page
    assert not problems


def press(page, *names):
    for name in names:
        page.locator(".plant-live").get_by_role("button", name=name).click()


def trail(page):
    points = page.locator(".plant-trail").get_attribute("points")
    return np.array([point.split(",") for point in points.split()], dtype=float)


def play(page, steps=12):
    press(page, "Play")
    page.wait_for_function(f"document.querySelector('.plant-trail').points.length > {steps}")
    press(page, "Pause")
    return trail(page)[: steps + 1]


def coasting(plant, steps=12):
    path = [np.array(START)]
    for _ in range(steps):
        path.append(plant.step(path[-1], [0, 0])[0])
    return np.array(path)[:, :2]


@pytest.mark.built
def test_a_slider_and_the_buttons_change_the_motion_as_python_says(live):
    np.testing.assert_allclose(play(live), coasting(Plant()), atol=1e-4)
    slider = live.locator(".widget-slider", has_text="Well stiffness")
    slider.locator(".noUi-handle").drag_to(slider.locator(".widget-readout"))
    press(live, "Reset")
    stiffness = float(slider.locator(".widget-readout").inner_text())
    assert stiffness > 8
    np.testing.assert_allclose(play(live), coasting(Plant(stiffness=stiffness)), atol=1e-4)
    slider.locator(".noUi-handle").drag_to(slider.locator(".widget-label"))
    press(live, "Reset", "Invert")
    np.testing.assert_allclose(trail(live), [[1 / 1.5, 0]], atol=1e-4)
    press(live, "Shove", "Play")
    expect(live.locator(".plant-cataclysms")).to_have_text("1")
    press(live, "Reset")
    expect(live.locator(".plant-cataclysms")).to_have_text("0")


@pytest.mark.built
def test_a_click_sets_a_target_that_the_planner_flies_to(live):
    plane = live.locator(".plant-plane")
    size = plane.bounding_box()["width"]
    plane.click(position={"x": size / 2, "y": size / 2 - size / 4.2})
    expect(live.locator(".plant-news")).to_have_text("Target at 0.0, 1.0.")
    expect(live.locator(".plant-live select")).to_have_value("Post-trained")
    drawn = set()
    for name in [*STAGES, "True plant"]:
        live.locator(".plant-live select").select_option(name)
        drawn.add(live.locator(".plant-imagined").get_attribute("d"))
    assert [paths.count("M") for paths in drawn] == [15] * 4
    path = play(live, 50)
    assert np.linalg.norm(path - [0, 1], axis=1).min() < 0.18
    assert abs(path - coasting(Plant(), 50)).max() > 0.3


@pytest.mark.built
@pytest.mark.parametrize("live", [360], indirect=True)
def test_it_works_by_keyboard_at_phone_width_and_in_both_themes(live):
    for theme in ("light", "dark"):
        live.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
        shades = plt.imread(io.BytesIO(live.locator(".plant-panel dl").screenshot()))[..., :3].mean(axis=-1)
        assert np.ptp(shades) > 0.5
        assert (np.median(shades) < 0.5) == (theme == "dark")
    address, before = live.url, live.locator(".plant-energy").inner_text()
    live.locator(".plant-plane").press("ArrowLeft")
    expect(live.locator(".plant-distance")).to_have_text("0.10")
    live.keyboard.press("Escape")
    expect(live.locator(".plant-distance")).to_have_text("none")
    live.locator(".noUi-handle").first.press("ArrowRight")
    expect(live.locator(".plant-energy")).not_to_have_text(before)
    live.locator(".plant-live").get_by_role("button", name="Invert").press("Enter")
    expect(live.locator(".plant-radius")).to_have_text("0.67")
    assert live.url == address
    for part in live.locator(".plant-live > *, .widget-readout").all():
        box = part.bounding_box()
        assert box["x"] + box["width"] <= 360
