"""The page that maps the papers to the book: it leaves nothing out, and each of its links leads where it says."""

import re

import pytest

from phyip.book import chapters

ROOT = chapters.sources()
PAGE = ROOT / "book" / "papers.md"
TEXT = PAGE.read_text(encoding="utf-8")
# A label stands above a heading, or after an equation. In a chapter's script, each line of prose is a comment.
LABEL = re.compile(r"^(?:# )?(?:\(([\w-]+)\)=|\$\$ \(([\w-]+)\))$", re.MULTILINE)


def labels():
    """The file that defines each label."""
    files = [*(ROOT / "notebooks").glob("*.py"), *(ROOT / "book").rglob("*.md")]
    return {"".join(found): file for file in files for found in LABEL.findall(file.read_text(encoding="utf-8"))}


def broken(text):
    """The links that lead nowhere, or to another chapter than the one that they name."""
    defined, faults = labels(), []
    equations = [("", label) for label in re.findall(r"\{eq\}`(.*?)`", text)]
    for words, target in [*re.findall(r"\[([^\]]*)\]\((.*?)\)", text), *equations]:
        file = defined.get(target, PAGE.parent / target)
        chapter = re.fullmatch(r"Chapter (\d+)", words)
        if not file.is_file() or (chapter and not file.name.startswith(f"{int(chapter[1]):02}_")):
            faults.append(target)
    return faults


def test_every_link_leads_where_it_says():
    assert broken(TEXT) == []


def test_each_kind_of_broken_link_is_caught():
    good = "[Chapter 3](paper1-fig8) {eq}`bound-paper` [a](claims.md)"
    bad = "[Chapter 4](paper1-fig8) [a](no-label) [b](none.md) {eq}`no-equation`"
    assert broken(f"{good} {bad}") == ["paper1-fig8", "no-label", "none.md", "no-equation"]


@pytest.mark.parametrize(("paper", "kind", "count"), [(1, "Fig", 14), (1, "Table", 4), (1, "Eq", 28), (2, "Fig", 4)])
def test_every_numbered_item_has_one_row(paper, kind, count):
    part = TEXT.split("## Paper 2")[paper - 1]
    spans = re.findall(rf"^\| {kind}s?\.? (\d+)(?: (?:to|and) (\d+))? \|", part, re.MULTILINE)
    listed = [number for first, last in spans for number in range(int(first), int(last or first) + 1)]
    assert listed == list(range(1, count + 1))
