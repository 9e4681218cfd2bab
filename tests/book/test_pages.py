import json
import re
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
import yaml

from phyip.book import chapter_page, chapters, pages

pytestmark = pytest.mark.browser

TOC = yaml.safe_load((chapters.sources() / "_toc.yml").read_bytes())
PAGES = [TOC["root"], *(chapter["file"] for part in TOC["parts"] for chapter in part["chapters"])]
NOTEBOOKS = chapters.in_order(chapters.sources())

FAULTS = r"""async () => {
  await window.MathJax?.startup?.promise;
  const all = (selector) => [...document.querySelectorAll(selector)];
  const prose = document.querySelector("article").cloneNode(true);
  prose.querySelectorAll("pre, code, script, style, mjx-container").forEach((node) => node.remove());
  const markup = /\{(doc|ref|eq|cite[:a-z]*)\}|\*\*\w[^*\n]*\S\*\*|\]\(/g;
  return [
    ...all(".math").filter((node) => !node.querySelector("mjx-container")).map((node) => `maths: ${node.textContent}`),
    ...all('[data-mjx-error], mjx-container [fill="red"]').map((node) => `maths: ${node.dataset.mjxError}`),
    ...(prose.textContent.match(/\$[^$\n]+\$|\\[a-z]{3,}/g) ?? []).map((text) => `maths: ${text}`),
    ...(prose.textContent.match(markup) ?? []).map((text) => `markup: ${text}`),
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
    assert page.evaluate(FAULTS) + nameless(page) + problems == []
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth", timeout=5000)  # it fits a phone


@pytest.mark.built
def test_every_link_within_the_book_leads_somewhere(built_book):
    text = cache(lambda path: path.read_text(encoding="utf-8"))
    broken = []
    for name in PAGES:
        path = (built_book / f"{name}.html").resolve()
        article = text(path).partition("<article")[2].partition("</article>")[0]
        for address in map(urlsplit, re.findall(r'<a [^>]*?href="(?!\w+:)([^"]*)"', article)):
            target = (path.parent / address.path).resolve() if address.path else path
            if not target.is_file() or (address.fragment and f'id="{unquote(address.fragment)}"' not in text(target)):
                broken.append(f"{name}: {address.geturl()}")
    assert not broken, "\n".join(broken)


OPENING = """() => {
  const [picture, answer] = [".phyip-figure", ".phyip-answer"].map((selector) => document.querySelector(selector));
  const before = new Range();
  before.setStart(document.querySelector("article"), 0);
  before.setEndBefore(picture);
  const figures = [...document.querySelectorAll(".phyip-figure")];
  return {
    words: before.toString().trim().split(/\\s+/).length,
    answerFollows: picture.closest(".cell").nextElementSibling.contains(answer),
    answers: [...document.querySelectorAll(".phyip-answer")].map((each) => each.textContent),
    withoutCode: figures.filter((figure) => !figure.closest(".cell").querySelector(".cell_input")).length,
    withoutStill: figures.filter((figure) => !figure.querySelector(":scope > img[alt]")?.naturalWidth).length,
    openCards: document.querySelectorAll(".phyip-claim[open]").length,
  };
}"""


@pytest.mark.built
@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_without_scripts_a_chapter_opens_with_its_picture_and_its_answer(notebook, built_book, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((built_book / "notebooks" / f"{notebook.stem}.html").resolve().as_uri())
        found = page.evaluate(OPENING)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download this chapter").click()
        assert download.value.suggested_filename == notebook.name
        assert download.value.path().read_bytes() == chapter_page.download(notebook)
    assert found["words"] <= 150
    assert found["answerFollows"]
    first, last = found["answers"]
    assert first == last
    assert (found["withoutCode"], found["withoutStill"], found["openCards"]) == (0, 0, 0)


@pytest.mark.built
def test_the_ledger_leads_to_each_claim_and_can_be_filtered_and_downloaded(built_book, visit):
    page, _ = visit(built_book / "book" / "claims.html")
    entries = json.loads((built_book.parent / "claims.json").read_bytes())
    with page.expect_download() as download:
        page.get_by_role("link", name="claims.json").click()
    assert json.loads(download.value.path().read_bytes()) == entries
    links = page.locator('a[href*="#claim-"]').evaluate_all("links => links.map((link) => link.hash)")
    assert set(links) == {f"#claim-{claim.id}" for claim in pages.all_claims()}
    for verdict in {entry["verdict"] for entry in entries}:
        page.locator(f'.phyip-filter [value="{verdict}"]').check()
        shown = page.locator(".phyip-claim:visible .phyip-id").all_inner_texts()
        assert shown == [entry["id"] for entry in entries if entry["verdict"] == verdict]


@pytest.mark.built
@pytest.mark.parametrize("query", ["CKA", "random weights", "OOD", "probe"])
def test_a_search_for_a_term_gives_its_definition_first(query, built_book, visit):
    page, _ = visit(built_book / "search.html")
    page.goto(f"{page.url}?q={query}")
    definition = page.locator(".phyip-answer a")
    assert query.lower() in definition.inner_text().lower()
    assert page.locator("ul.search a").first.get_attribute("href") == definition.get_attribute("href")


@pytest.mark.built
def test_each_paper_with_a_public_address_has_a_link(built_book, visit):
    page, _ = visit(built_book / "book" / "bibliography.html")
    entries = (chapters.sources() / "book" / "references.bib").read_text(encoding="utf-8").count("\n@") + 1
    assert page.locator(".citation").count() == entries
    [unlinked] = page.locator('.citation:not(:has(a[href^="https"]))').all_inner_texts()
    assert "Pappu" in unlinked


@pytest.mark.built
def test_what_the_reference_shows_can_be_typed(built_book):
    html = (built_book / "book" / "api.html").read_text(encoding="utf-8")
    assert "<strong>coef_</strong>" in html
    assert re.findall(r"Path\(|&lt;f[au]\w+|“auto”", html) == []


def test_the_checks_catch_each_fault(tmp_path, visit):
    (tmp_path / "bad.html").write_text(
        '<article><span class="math">x</span>**Yes**<br><img src="none.png" alt="a"><input type="range">'
        "</article>"
        '<script>console.error("oops")</script><script src="http://localhost:9/cdn.js"></script>'
    )
    page, problems = visit(tmp_path / "bad.html")
    kinds = {problem.split(":")[0] for problem in page.evaluate(FAULTS) + nameless(page) + problems}
    assert kinds == {"maths", "markup", "image", "nameless", "console", "outside request"}
