"""The page that maps the papers to the book leaves nothing out, and every page's links lead where they say."""

import re

import pytest
from myst_parser.mdit_to_docutils.base import default_slugify

from phyip.book import chapters

BOOK = chapters.sources() / "book"
TEXT = (BOOK / "papers.md").read_text(encoding="utf-8")
LINK = re.compile(r"\[([^\]]*)\]\(([\w./-]*)(?:#([\w-]+))?\)")  # with no colon, so not to the web


def anchors(file):
    """Those of a page's headings and numbered equations. In a chapter's script, each line of prose is a comment."""
    chapter = file.suffix == ".ipynb"
    text = file.with_suffix(".py" if chapter else ".md").read_text(encoding="utf-8")
    headings = re.findall(rf"^{'# ' if chapter else ''}#+ (.+)$", text, re.MULTILINE)
    return {*map(default_slugify, headings), *(f"equation-{tag}" for tag in re.findall(r"\\tag\{(\w+)\}", text))}


def broken(text, page):
    """The links that lead nowhere, or to another chapter than the one that they name."""
    faults = []
    for words, path, anchor in LINK.findall(text):
        file = page.parent / path if path else page
        chapter = re.match(r"[Cc]hapter (\d+)", words)
        named = not chapter or file.name.startswith(f"{int(chapter[1]):02}_")
        # A claim's card exists only once its chapter has run, so the built book's tests look for those.
        if not (named and file.is_file() and (not anchor or anchor.startswith("claim-") or anchor in anchors(file))):
            faults.append(f"{path}#{anchor}".rstrip("#"))
    return faults


def test_every_link_leads_where_it_says():
    faults = {page.name: broken(page.read_text(encoding="utf-8"), page) for page in BOOK.rglob("*.md")}
    assert {name: links for name, links in faults.items() if links} == {}


def test_each_kind_of_broken_link_is_caught():
    bound = "../notebooks/03_probe_bound.ipynb"
    good = f"[Chapter 3]({bound}#exercises) [a]({bound}#equation-1) [b](claims.md) [c](#paper-2)"
    bad = f"[Chapter 4]({bound}) [a]({bound}#equation-99) [b](none.md) [c](#no-heading)"
    assert broken(f"{good} {bad}", BOOK / "papers.md") == [bound, f"{bound}#equation-99", "none.md", "#no-heading"]


@pytest.mark.parametrize(("paper", "kind", "count"), [(1, "Fig", 14), (1, "Table", 4), (1, "Eq", 28), (2, "Fig", 4)])
def test_every_numbered_item_has_one_row(paper, kind, count):
    part = TEXT.split("## Paper 2")[paper - 1]
    spans = re.findall(rf"^\| {kind}s?\.? (\d+)(?: (?:to|and) (\d+))? \|", part, re.MULTILINE)
    listed = [number for first, last in spans for number in range(int(first), int(last or first) + 1)]
    assert listed == list(range(1, count + 1))
