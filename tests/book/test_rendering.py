"""What the book makes of a chapter in plain Markdown, tried on one small chapter."""

import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from phyip import Estimate
from phyip.book import assets, chapter_page, chapters, pages
from phyip.cli import main
from phyip.runs import cards, ledger
from phyip.runs.chapter import SETTINGS_KEY
from phyip.runs.claims import Claim
from phyip.runs.page import ANSWER_KEY, Live, table_html

pytestmark = pytest.mark.browser

TOC = "{format: jb-book, root: book/index, parts: [{chapters: [{file: notebooks/01_demo}, {file: book/glossary}]}]}"
INDEX = """# Demo

[a](../notebooks/01_demo.ipynb#a-probes-error) [b](../notebooks/01_demo.ipynb#equation-3)
[c](../notebooks/01_demo.ipynb#claim-X1)
"""
PROSE = r"""## A probe's error

`probe`, [a probe](../book/index.md), <a href="#">a probe</a> and $\text{probe}$ come before an MLP probe, and
Probes come before a probe. Fine-tuning hurts out-of-distribution orbits (OOD), under a control. See [it](#claim-X1).

$$\begin{aligned} a &= b \\ &= c \end{aligned} \tag{3}$$

$$d = e \tag{4}$$

Equations (3) and (4) are not the paper's equation (3), nor equation (9), nor item (4).

> **Paper 1 reports** much.

<details><summary>Solution</summary>

It is $x$.

</details>

| Choice | Reason | Source |
|---|---|---|
| Step | It is the one that we could afford on a laptop | Ours |
"""


def shown(html, kind="text/html", **metadata):
    return new_output("display_data", data={kind: html}, metadata=metadata)


def cell(source, *outputs, tags=("hide-input",)):
    return new_code_cell(source, outputs=list(outputs), metadata={"tags": list(tags)}, execution_count=1)


@pytest.fixture(scope="module")
def chapter(tmp_path_factory):
    """The executed notebook, in a book that also has the glossary."""
    root = tmp_path_factory.mktemp("book")
    shutil.copytree(chapters.sources() / "book" / "_static", root / "book" / "_static")
    for name in ("_config.yml", "book/glossary.md", "book/references.bib"):
        shutil.copy(chapters.sources() / name, root / name)
    (root / "_toc.yml").write_text(TOC)
    (root / "book" / "index.md").write_text(INDEX)
    (root / "live.js").write_text('function start(stage) { add(stage, "p", {}, "It moves"); }')
    claim = Claim("X1", "A question?")
    card = cards.card(claim, ledger.entry(claim, {"error": Estimate.exact(7)}, profile="laptop"))
    live = Live([root / "live.js"], {}, plt.subplots()[0]).html("Live", "A still")
    still = live.partition("<style>")[0] + "</figure>"
    numbers = table_html(["Model", *"abcdefghijkl"], [["Ours", *["0.12345"] * 12]], "results")
    cells = [
        new_markdown_cell("# Demo\n\nWhy?"),
        cell('profile = "laptop"\nseed = 0', tags=["parameters", "hide-cell"]),
        cell("seed = 5", tags=["injected-parameters"]),
        cell("print('the book')", shown("<p>Computed so.</p>", **{SETTINGS_KEY: True}), tags=[]),
        new_markdown_cell(PROSE),
        cell("'still'", shown(still), shown(numbers), shown(card)),
        cell("'live'", shown(live), tags=["hide-input", "opening"]),
        cell("'answer'", shown("**Yes.**", "text/markdown", **{ANSWER_KEY: True})),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path = root / "notebooks" / "01_demo.ipynb"
    path.parent.mkdir()
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel, "papermill": {}}), path)
    return path


@pytest.fixture(scope="module")
def html(chapter, tmp_path_factory):
    if not assets.fetch():
        pytest.skip("npm could not supply MathJax.")
    source, chapters_shown = tmp_path_factory.mktemp("source"), [pages.Shown(chapter, chapter)]
    pages.stage(chapter.parents[1], source, chapters_shown, [], {"profile": "laptop"})
    return pages.render(source, chapters_shown) / "notebooks" / "01_demo.html"


def links(page, selector):
    return page.locator(selector).evaluate_all("links => links.map((link) => [link.textContent, link.hash])")


def test_the_page_opens_with_the_picture_and_the_answer_and_ends_with_its_settings(html, visit):
    page, problems = visit(html)
    text = " ".join(page.locator("article").inner_text().split())
    assert "Why? It moves Live Show the code Yes. Show the parameters and imports A probe" in text
    assert "phyip run ./01_demo.ipynb" in text
    assert text.endswith("Computed so.")
    assert "seed = 5" not in page.locator("article").text_content()
    page.get_by_text("Show the code").first.click()
    assert page.get_by_text("'live'").is_visible()
    assert page.locator("blockquote").evaluate("node => getComputedStyle(node).borderLeftStyle") == "dashed"
    assert page.locator("details:has-text('Solution'):not([open]) mjx-container").count() == 1
    assert problems == []


def test_the_first_use_of_a_term_leads_to_its_definition(html, visit):
    page, _ = visit(html)
    assert links(page, "a.phyip-term") == [
        ["MLP probe", "#term-mlp-probe"],
        ["Probes", "#term-probe"],
        ["Fine-tuning", "#term-fine-tune"],
        ["out-of-distribution", "#term-out-of-distribution"],
    ]
    link = page.get_by_role("link", name="Probes", exact=True)
    tooltip = link.get_attribute("title")
    link.click()
    assert page.locator("dt:target + dd").inner_text().strip() == tooltip


def test_equations_are_numbered_and_linked(html, visit):
    page, _ = visit(html)
    assert links(page, "article p a[href^='#equation']") == [["(3)", "#equation-3"], ["(4)", "#equation-4"]]
    assert page.locator("#equation-3 .eqno").text_content().startswith("(3)")
    assert (page.locator("#equation-3 svg").count(), page.locator("[data-mjx-error]").count()) == (1, 0)


def test_links_reach_a_heading_an_equation_and_a_card_which_opens(html, visit):
    page, _ = visit(html.parents[1] / "book" / "index.html")
    for name, text in {"a": "error", "b": "(3)", "c": "Error: 7"}.items():
        page.get_by_role("link", name=name, exact=True).click()
        page.locator(":target").get_by_text(text).first.wait_for(timeout=5000)
        page.go_back()
    page, _ = visit(html)
    assert not page.get_by_text("Error: 7").is_visible()
    page.get_by_role("link", name="it", exact=True).click()
    page.get_by_text("Error: 7").wait_for(timeout=5000)


def test_on_a_phone_numbers_scroll_past_their_first_column_and_sentences_are_stacked(html, visit):
    lefts = "row => [...row.cells].map((cell) => cell.getBoundingClientRect().left)"
    page, _ = visit(html)
    cue, sentences, numbers = map(page.locator, (".phyip-cue:visible", "tr:has-text('afford')", "tr:has-text('0.12')"))
    assert len(set(sentences.evaluate(lefts))) == 3
    page.set_viewport_size({"width": 390, "height": 800})
    cue.wait_for(timeout=5000)
    assert len(set(sentences.evaluate(lefts))) == 1
    before = numbers.evaluate(lefts)
    page.locator(".phyip-scrolls").evaluate("pane => pane.scrollBy(100, 0)")
    after = numbers.evaluate(lefts)
    assert (after[0], after[5]) == pytest.approx((before[0], before[5] - 100), abs=1)


def test_a_figure_opens_larger_by_keyboard(html, visit):
    page, _ = visit(html, 390)
    page.get_by_role("button", name="Enlarge: A still").press("Enter")
    assert page.locator("dialog[open] img").bounding_box()["width"] > 2 * 390
    page.keyboard.press("Escape")
    page.locator(".phyip-enlarged").wait_for(state="detached", timeout=5000)


@pytest.mark.parametrize(
    ("scheme", "scripts", "dark"), [("dark", True, True), ("light", True, False), ("dark", False, False)]
)
def test_the_page_follows_the_device_and_a_live_figure_has_a_still(html, browser, scheme, scripts, dark):
    with browser.new_context(color_scheme=scheme, java_script_enabled=scripts) as context:
        page = context.new_page()
        page.goto(html.as_uri())
        background = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)")
        assert (max(background) < 64) == dark
        assert page.locator(".tag_opening img").count() == (not scripts)


def test_the_downloads_own_command_runs_the_edited_file(chapter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(chapter.name).write_bytes(chapter_page.download(chapter).replace(b"the book", b"my edit"))
    copy = nbformat.read(chapter.name, as_version=4)
    assert not any(cell.get("outputs") or "seed = 5" in cell.source for cell in copy.cells)
    assert list(copy.metadata) == ["kernelspec"]
    [command] = [line for line in copy.cells[-1].source.splitlines() if line.startswith("phyip ")]
    assert main([*command.split()[1:], "-p", "seed", "1"]) == 0
    [executed] = Path("_build/runs").glob("*.ipynb")
    assert '"my edit\\n"' in executed.read_text()
