"""Chapter 5's live figures, on made-up results, in a browser."""

import re

import numpy as np
import pytest

from phyip import Estimate, orbits
from phyip.orbits import figures, readings
from phyip.orbits.figures.observer_live import fixed_map
from phyip.runs import Results

SAMPLE = orbits.BROAD.sample(6, seed=0, step=0.1)
TRUTH = orbits.force_over_peak(SAMPLE)


@pytest.fixture
def show(visit, tmp_path):
    def open_figure(live):
        path = tmp_path / "figure.html"
        path.write_text(f'<meta charset="utf-8">{live.html()}', encoding="utf-8")
        page, problems = visit(path, 390)
        assert (problems, page.locator("img").count()) == ([], 0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        return page

    return open_figure


def test_the_map_keeps_its_axes_from_frame_to_frame():
    start = np.random.default_rng(0).normal(size=(500, 3)) * [3, 2, 0.01]
    points = fixed_map(np.stack([start, start * [0.5, 0.5, 1000] + 7]))
    np.testing.assert_allclose(points[1], points[0] / 2, atol=0.01)  # a new direction, however large, stays off the map
    assert np.abs(points).max() == 1


def test_the_slider_moves_the_forces_the_similarity_and_the_map(show):
    frames = [
        {"step": 0, "probe": TRUTH, "full": -TRUTH, "cka": np.ones(2), "activations": TRUTH},
        {"step": 300, "probe": -TRUTH, "full": TRUTH, "cka": np.array([0.8, 0.2]), "activations": TRUTH / 2},
    ]
    page = show(figures.fine_tuning(Results(frames), SAMPLE, 0.1))

    def state():
        return (
            re.findall(r"correlation (\S+)", page.locator(".phyip-panels").inner_text()),
            page.locator(".predicted").evaluate_all("all => all.map(each => each.getAttribute('d'))"),
            page.locator(".bar").evaluate_all("all => all.map(each => +each.getAttribute('height'))"),
            page.locator(".dot").evaluate_all("all => all.map(each => parseFloat(each.style.transform.slice(10)))"),
        )

    later_rho, later_arrows, later_bars, later_dots = state()  # it opens on the finished fine-tune
    assert page.get_by_label("Fine-tuning step").get_attribute("aria-valuetext") == "300"
    page.get_by_label("Fine-tuning step").press("Home")
    rho, arrows, bars, dots = state()
    assert (rho, later_rho) == (["1.00", "-1.00"], ["-1.00", "1.00"])
    assert arrows[0] == page.locator("path").first.get_attribute("d") != arrows[1]  # the first path is the truth
    assert later_arrows == arrows[::-1]
    assert np.divide(later_bars, bars) == pytest.approx([0.8, 0.2])
    assert later_dots == pytest.approx(np.divide(dots, 2), abs=1.3)
    assert page.get_by_label("Fine-tuning step").get_attribute("aria-valuetext") == "0"


def test_each_switch_shows_its_readings_scores_and_verdicts(show):
    def rows(reading):
        rho = {
            "probe": 0.9 if reading.target == "force over its peak" else 0.5,
            "full": 0.45 if reading.test == "visible force" else 0.1,
            "raw_input": 0.7 if reading.pooling == "within an orbit" else 0.2,
        }
        sure = {method: Estimate.from_samples(np.full(9, value)) for method, value in rho.items()}
        error = Estimate.from_samples(np.full(9, 60))
        return Results([{"backbone": 0, "method": method, "rho": sure[method], "mape": error} for method in rho])

    competent = {test: test == "visible force" for test in readings.TESTS}
    page = show(figures.readings_and_verdicts({each: rows(each) for each in readings.READINGS}, competent))
    verdicts, remark = page.locator(".phyip-verdict"), page.locator(".phyip-reading")
    assert verdicts.all_inner_texts() == ["partly", "not reproduced", "not reproduced"]
    assert "closest to the paper's text. On these orbits the models pass" in remark.inner_text()
    page.get_by_label("force over its peak").press("ArrowRight")
    page.get_by_label("all 50 sets").check()
    assert "first reading. On these orbits the models fail" in remark.inner_text()
    page.get_by_label("pooled").check()
    assert verdicts.all_inner_texts() == ["not reproduced", "reproduced", "reproduced"]
    assert page.locator(".phyip-scores").all_inner_texts() == [f"ρ {x}, MAPE 60%." for x in ("0.50", "0.10", "0.20")]
