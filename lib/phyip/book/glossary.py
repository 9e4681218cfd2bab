"""A Sphinx extension that links the first use of each term on a page to the glossary, and lets the search find it.

The glossary is a definition list. A term's other names follow it in brackets, as in "Out of distribution (OOD)".
One in italics has an everyday sense too, and is not linked.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.transforms import SphinxTransform
from sphinx.transforms.post_transforms import SphinxPostTransform

from phyip.book.markup import link_within, prose

PAGE = "book/glossary"


@dataclass(frozen=True)
class Term:
    """An entry of the glossary, as plain text."""

    title: str
    definition: str
    everyday: bool

    @property
    def names(self) -> list[str]:
        """The term, and then its other names."""
        return re.split(r" \(|, ", self.title.removesuffix(")"))

    @property
    def anchor(self) -> str:
        """Its id on the glossary's page."""
        return "term-" + re.sub(r"\W+", "-", self.names[0].lower())


def _term(item: nodes.definition_list_item) -> Term:
    title, definition = item.children
    everyday = isinstance(title.children[0], nodes.emphasis)
    return Term(title.astext(), " ".join(definition.astext().split()), everyday)


def _forms(name: str) -> str:
    """A pattern for a name, with a capital or without, with hyphens or spaces, and with the usual endings."""
    start = f"[{name[0].upper()}{name[0].lower()}]" if re.fullmatch("[A-Za-z][^A-Z]+", name) else re.escape(name[0])
    stem = r"[\s-]".join(map(re.escape, re.split("[ -]", name[1:].removesuffix("e"))))
    return start + stem + ("(?:e|es|ed|ing)" if name.endswith("e") else "s?")


@cache
def _terms(env: BuildEnvironment) -> dict[str, Term]:
    """Each name's term. Long names come first, so that "MLP probe" is not taken for "probe"."""
    items = env.get_doctree(PAGE).findall(nodes.definition_list_item) if PAGE in env.found_docs else []
    named = {name: term for term in map(_term, items) for name in term.names}
    return dict(sorted(named.items(), key=lambda pair: -len(pair[0])))


class Anchors(SphinxTransform):
    """Give each term an anchor, and each of its names an entry in the index, which the search ranks first."""

    default_priority = 500

    def apply(self, **options: Any) -> None:
        """Sphinx calls this on reading a page."""
        if self.env.docname != PAGE:
            return
        for item in self.document.findall(nodes.definition_list_item):
            term = _term(item)
            title = next(item.findall(nodes.term))
            title["ids"].append(term.anchor)
            title += addnodes.index(entries=[("single", name, term.anchor, "main", None) for name in term.names])


class FirstUses(SphinxPostTransform):
    """Link the first use of each term, with its definition as the tooltip."""

    default_priority = 500  # after other links are resolved

    def run(self, **options: Any) -> None:
        """Sphinx calls this before writing a page."""
        named = {name: term for name, term in _terms(self.env).items() if not term.everyday}
        if self.env.docname == PAGE or not named:
            return
        pattern = re.compile(r"(?<![\w-])(?:" + "|".join(f"({_forms(name)})" for name in named) + r")(?![\w-])")
        terms, linked = list(named.values()), set()
        page = self.app.builder.get_relative_uri(self.env.docname, PAGE)

        def target(match: re.Match[str]) -> dict[str, Any] | None:
            assert match.lastindex
            term = terms[match.lastindex - 1]
            if term in linked:
                return None
            linked.add(term)
            address = f"{page}#{term.anchor}"
            return {"refuri": address, "reftitle": term.definition, "internal": True, "classes": ["phyip-term"]}

        for text in prose(self.document):
            link_within(text, pattern, target)


def _offer_to_search(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    """phyip.js shows the definition of a term that is searched for, above the results."""
    if page == "search":
        rows = [
            {"forms": _forms(name), "title": term.title, "text": term.definition, "href": f"{PAGE}.html#{term.anchor}"}
            for name, term in _terms(app.env).items()
        ]
        app.add_js_file(None, body=f"const GLOSSARY = {json.dumps(rows)};")


def setup(app: Sphinx) -> dict[str, bool]:
    """Sphinx calls this on loading the extension."""
    app.add_transform(Anchors)
    app.add_post_transform(FirstUses)
    app.connect("html-page-context", _offer_to_search)
    return {"parallel_read_safe": True}
