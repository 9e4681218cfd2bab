"""The kicked planet, and the live figure that opens the book."""

import numpy as np
import pytest

from phyip import orbits
from phyip.orbits.figures import kick
from phyip.orbits.kicks import WATCHED
from phyip.runs import Settings

SETTINGS = Settings(device="cpu")
LIVE = "document.querySelector('figure').live"


def test_with_no_kick_a_planet_stays_on_keplers_ellipse():
    short, long = (orbits.ONE_STAR.sample(5, seed=0, length=n, step=orbits.ONE_STAR_STEP) for n in (3, 33))
    np.testing.assert_allclose(orbits.kicked(short, (0, 0), 30), long.position, atol=1e-6)


def test_a_kick_puts_a_circling_planet_on_the_ellipse_that_keplers_laws_give():
    circles = orbits.ONE_STAR.follow(orbits.Elements([orbits.G] * 2, 1.5, 0.0), length=1)
    forward, inward = np.linalg.norm(orbits.kicked(circles, [(0.1, 0), (0, 0.1)], 200), axis=-1)
    assert (forward.min(), forward.max()) == pytest.approx((1.5, 1.5 * 1.21 / 0.79), rel=1e-3)
    assert (inward.min(), inward.max()) == pytest.approx((1.5 / 1.1, 1.5 / 0.9), rel=1e-3)
    assert inward[1] < 1.5  # the star is on the left


@pytest.fixture(scope="module")
def networks():
    return [orbits.step_network(SETTINGS, -2, 0), orbits.small_transformer(SETTINGS, 24, 0, 0.0, 0)]


@pytest.fixture(scope="module")
def figure(networks, tmp_path_factory):
    path = tmp_path_factory.mktemp("kick") / "kick.html"
    path.write_text(f"<!doctype html><meta charset=utf-8>{kick.kick_the_planet(*networks).html()}", encoding="utf-8")
    return path


@pytest.fixture
def paused(visit, figure):
    """The figure on a phone, for a reader who has asked for no motion."""
    page, problems = visit(figure, 390)
    page.emulate_media(reduced_motion="reduce")
    page.reload()
    yield page
    assert not problems


def state(page):
    return page.evaluate(f"{LIVE}.state()")


def test_the_browser_runs_the_same_networks_and_the_same_planet_as_python(paused, networks):
    windows = orbits.ONE_STAR.sample(4, seed=1, length=24, step=orbits.ONE_STAR_STEP).position
    found = paused.evaluate(f"windows => {LIVE}.forecasters.map(next => windows.map(next))", windows.tolist())
    for own, network in zip(found, networks, strict=True):
        np.testing.assert_allclose(own, orbits.forecast(network, windows)[:, -1], atol=2e-6)

    for label, change in {"Faster": (kick.KICK, 0), "Sideways": (0, -1.5 * kick.KICK)}.items():
        paused.get_by_role("button", name="Reset").press("Enter")
        paused.get_by_role("button", name=label).press("Enter")
        shown, (truth, paths) = state(paused), kick.paths(networks, change)
        np.testing.assert_allclose(shown["truth"], truth, atol=1e-5)
        for own, path in zip(shown["forecasts"], paths, strict=True):
            np.testing.assert_allclose(own["path"], path, atol=2e-3)
            [forces] = orbits.implied_force(path[None, :-1], path[None, 1:], orbits.ONE_STAR_STEP)
            np.testing.assert_allclose(own["forces"][WATCHED:], forces[WATCHED:], atol=2e-3)
            first = [np.linalg.norm(truth[WATCHED]), np.linalg.norm(forces[WATCHED])]
            assert own["pulls"][0] == pytest.approx(first, abs=1e-4)
            miss = np.linalg.norm(path - truth, axis=1).max() / shown["orbit"]["size"]
            assert own["miss"] == pytest.approx(miss, abs=2e-3)


def test_a_drag_kicks_the_planet_its_way_and_never_out_of_the_picture(paused):
    box = paused.locator(".kick-planet").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    paused.mouse.move(x, y)
    paused.mouse.down()
    paused.mouse.move(x, y + 30)
    gentle = state(paused)
    assert gentle["change"][1] < 0 == pytest.approx(gentle["change"][0])
    assert "trained on an orbit like this" not in paused.inner_text(".phyip-reading")
    paused.mouse.move(x, y + 500)
    paused.mouse.up()
    assert np.linalg.norm(state(paused)["truth"], axis=1).min() >= 0.45
    assert "as hard a kick" in paused.inner_text(".phyip-reading")
    assert "Neither trained on an orbit like this" in paused.inner_text(".phyip-reading")
    assert state(paused)["time"] == 0
    assert paused.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_swipe_that_scrolls_the_page_leaves_no_kick(paused):
    paused.mouse.move(100, 100)
    paused.mouse.down()
    paused.mouse.move(100, 130)
    assert state(paused)["isKick"]
    paused.dispatch_event(".kick-sky", "pointercancel", {"pointerId": 1})
    paused.mouse.up()
    assert not state(paused)["isKick"]


def test_it_plays_and_kicks_by_itself_until_the_reader_takes_over(visit, figure):
    page, problems = visit(figure)
    page.wait_for_function(f"{LIVE}.state().time > 0")
    page.wait_for_function(f"({LIVE}.advance(5), {LIVE}.state().isKick)")
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Reset").click()
    page.evaluate(f"{LIVE}.advance(30)")
    assert (state(page)["isKick"], state(page)["time"]) == (False, 30)
    assert page.locator(".kick").bounding_box()["height"] < 400
    assert not problems
