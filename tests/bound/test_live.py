"""The live figure of the bound, in a browser."""

import pytest

from phyip import bound
from phyip.bound import figures

pytestmark = pytest.mark.browser


def test_the_sliders_give_the_error_and_the_bounds_of_python(tmp_path, visit):
    html = figures.live_bound(3).html()
    assert len(html.encode()) < 250_000
    (tmp_path / "bound.html").write_text(f'<meta charset="utf-8">{html}', encoding="utf-8")
    page, problems = visit(tmp_path / "bound.html", 390)
    x, dx = bound.swings(figures.LIVE_SWINGS, seed=3)

    def check(noise, curvature, bend, said):
        terms = bound.measure(x, dx, bound.plant(dx, noise=noise, bend=bend, seed=(3, 1)), bound.quantity(curvature))
        expected = {name: getattr(terms, name) / terms.variance for name in ("error", "published", "repaired")}
        assert page.locator("figure").evaluate("figure => figure.live") == pytest.approx(expected, rel=1e-3)
        assert page.locator(".phyip-reading").inner_text().startswith(f"The published bound {said}.")
        widths = page.locator("rect").evaluate_all("bars => bars.map((bar) => bar.width.baseVal.value)")
        assert (widths[0] > widths[1]) == (said == "is broken")

    noise, curvature, bend = page.get_by_role("slider").all()
    check(0.02, 0.01, 8, "is broken")
    bend.press("Home")
    check(0.02, 0.01, 0, "holds")
    noise.press("End")
    curvature.press("End")
    bend.press("ArrowRight")
    check(0.4, 0.3, 0.5, "says nothing")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert problems == []
