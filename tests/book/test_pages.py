import numpy as np
import pytest
import yaml

import phyip
from phyip.book import chapters, pages
from phyip.orbits import Elements, gravity, propagate

pytestmark = pytest.mark.browser

TOC = yaml.safe_load((chapters.sources() / "_toc.yml").read_bytes())
PAGES = [TOC["root"], *(chapter["file"] for part in TOC["parts"] for chapter in part["chapters"])]

FAULTS = r"""async () => {
  await window.MathJax?.startup?.promise;
  const all = (selector) => [...document.querySelectorAll(selector)];
  const prose = document.querySelector("article").cloneNode(true);
  prose.querySelectorAll("pre, code, script, style, mjx-container").forEach((node) => node.remove());
  return [
    ...all(".math").filter((node) => !node.querySelector("mjx-container")).map((node) => `maths: ${node.textContent}`),
    ...all('[data-mjx-error], mjx-container [fill="red"]').map((node) => `maths: ${node.dataset.mjxError}`),
    ...(prose.textContent.match(/\$[^$\n]+\$|\\[a-z]{3,}/g) ?? []).map((text) => `maths: ${text}`),
    ...all("img").filter((image) => !image.naturalWidth || !image.alt).map((image) => `image: ${image.alt}`),
  ];
}"""
CONTROLS = {"button", "checkbox", "combobox", "DisclosureTriangle", "link", "searchbox", "slider", "textbox"}


def nameless(page):
    """The controls for which a screen reader has no name."""
    session, faults = page.context.new_cdp_session(page), []
    for node in session.send("Accessibility.getFullAXTree")["nodes"]:
        if not node["ignored"] and node["role"]["value"] in CONTROLS and not node["name"]["value"].strip():
            html = session.send("DOM.getOuterHTML", {"backendNodeId": node["backendDOMNodeId"]})["outerHTML"]
            faults.append(f"nameless: {html[:200]}")
    return faults


@pytest.mark.built
@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_whole(name, built_book, visit):
    page, problems = visit(built_book / f"{name}.html")
    widgets = page.locator('script[type="application/vnd.jupyter.widget-view+json"]').count()
    page.wait_for_function(f"document.querySelectorAll('.widget-subarea > .lm-Widget').length >= {widgets}")
    assert page.evaluate(FAULTS) + nameless(page) + problems == []
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth", timeout=5000)  # it fits a phone


@pytest.mark.built
@pytest.mark.parametrize("notebook", chapters.in_order(chapters.sources()), ids=lambda path: path.stem)
def test_the_chapter_downloads_as_its_notebook(notebook, built_book, visit):
    page, _ = visit(built_book / "notebooks" / f"{notebook.stem}.html")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download this chapter").click()
    assert download.value.suggested_filename == notebook.name
    assert download.value.path().read_bytes() == notebook.read_bytes()


@pytest.mark.built
@pytest.mark.parametrize("name", ["index", "claims"])
def test_each_published_claim_leads_to_its_card_in_a_chapter(name, built_book, visit):
    page, _ = visit(built_book / "book" / f"{name}.html")
    links = {link.inner_text(): link.get_attribute("href") for link in page.locator('a[href*="#claim-"]').all()}
    assert set(links) >= {claim.id for claim in pages.all_claims() if claim.paper}
    for claim, address in links.items():
        assert f'id="claim-{claim}"' in (built_book / "book" / address.split("#")[0]).read_text(encoding="utf-8")


def test_the_checks_catch_each_fault(tmp_path, visit):
    (tmp_path / "bad.html").write_text(
        '<article><span class="math">x</span><img src="none.png" alt="a"><input type="range"></article>'
        '<script>console.error("oops")</script><script src="http://localhost:9/cdn.js"></script>'
    )
    page, problems = visit(tmp_path / "bad.html")
    kinds = {problem.split(":")[0] for problem in page.evaluate(FAULTS) + nameless(page) + problems}
    assert kinds == {"maths", "image", "nameless", "console", "outside request"}


@pytest.mark.built
def test_a_slider_works_with_no_kernel_and_shows_pythons_score(built_book, visit):
    page, _ = visit(built_book / "notebooks" / "01_first_probe.html")
    for _ in range(20):
        page.get_by_role("slider").nth(1).press("ArrowRight")
    position = propagate(Elements(1, 1, 0.3), np.arange(48) * 2 * np.pi / 48)[0][None]
    expected = phyip.score(gravity(position, 1, 1), gravity(position, 1), vector=True)["pearson_within"].value
    page.locator(".phyip-reading", has_text=f"{expected:.3f}").wait_for(timeout=5000)


@pytest.mark.built
@pytest.mark.parametrize(("chapter", "count"), [("three_flows", 6), ("probing_fluids", 9)])
def test_the_frame_slider_changes_the_pictures(built_book, visit, chapter, count):
    [path] = (built_book / "notebooks").glob(f"*_{chapter}.html")
    if not (built_book.parent / "executed" / f"{path.stem}.ipynb").exists():
        pytest.skip("This build did not execute that chapter.")
    page, _ = visit(path)
    pictures = page.locator(".phyip-film img")
    pictures.first.wait_for()
    before = pictures.evaluate_all("images => images.map((image) => image.src)")
    for _ in range(2):
        page.get_by_role("slider").press("ArrowRight")
    page.locator('.phyip-film img[alt*="frame 2"]').first.wait_for(timeout=5000)
    after = pictures.evaluate_all("images => images.map((image) => image.src)")
    assert len(after) == count
    assert len(set(after) - set(before)) >= 6  # a poor probe's map may lie off the colour scale throughout
    page.get_by_role("slider").press("End")
    page.locator(".phyip-film p", has_text="its last frame").nth(2).wait_for(timeout=5000)  # all three have ended
    last = float(page.get_by_role("slider").get_attribute("aria-valuemax"))
    assert page.locator(f'.phyip-film img[alt*="frame {last:.0f}:"]').count()
    assert min(pictures.evaluate_all("images => images.map((image) => image.width)")) > 100


@pytest.mark.built
def test_on_a_phone_a_table_of_sentences_is_stacked_and_a_table_of_numbers_is_not(built_book, visit):
    lefts = "row => new Set([...row.cells].map(cell => cell.getBoundingClientRect().left)).size"
    cases = [("departures", "Time step", 1280, 4), ("departures", "Time step", 390, 1), ("guide/audit", "Base", 390, 5)]
    for name, label, width, columns in cases:
        page, _ = visit(built_book / "book" / f"{name}.html", width)
        assert page.locator(f'tr:has(td:first-child p:text-is("{label}"))').first.evaluate(lefts) == columns
