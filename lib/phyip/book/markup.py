"""A Sphinx extension that gives plain Markdown, which Jupyter shows as it is, the links and looks of a book."""

import re
from collections.abc import Callable
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms import SphinxTransform

TAG = re.compile(r"\\tag\{(\w+)\}")
# "Equations (3) and (4)" are this page's, and "the paper's equation (3)" is not.
EQUATIONS = re.compile(
    r"([Pp]aper(?:\s\d)?['’]s\s)?\b[Ee]quations?\s\(\w+\)(?:(?:,\s|,?\sand\s|\sor\s|\sto\s)\(\w+\))*"
)
NUMBER = re.compile(r"\((\w+)\)")
# Text in these is never made a link.
UNLINKED = (
    *(nodes.title, nodes.rubric, nodes.term, nodes.field_name, nodes.reference, nodes.citation, nodes.raw),
    *(nodes.literal, nodes.literal_block, nodes.math, nodes.math_block, nodes.comment, nodes.thead),
    *(addnodes.pending_xref, addnodes.desc_signature, addnodes.literal_strong, addnodes.literal_emphasis),
)


def prose(document: nodes.document) -> list[nodes.Text]:
    """The pieces of text that may be made links, in order: none in a heading, in code, in maths or in a link."""
    found: list[nodes.Text] = []

    def gather(element: nodes.Element) -> None:
        in_html_link = False
        for child in element.children:
            if isinstance(child, nodes.raw) and re.match(r"</?a\b", child.astext()):
                in_html_link = child.astext().startswith("<a")
            elif in_html_link or isinstance(child, UNLINKED):
                continue
            elif isinstance(child, nodes.Text):
                found.append(child)
            elif isinstance(child, nodes.Element):
                gather(child)

    gather(document)
    return found


def link_within(
    text: nodes.Text, pattern: re.Pattern[str], attributes_of: Callable[[re.Match[str]], dict[str, Any] | None]
) -> None:
    """Make a link of each match that `attributes_of` gives a reference's attributes for."""
    pieces: list[nodes.Node] = []
    done = 0
    for match in pattern.finditer(text):
        if attributes := attributes_of(match):
            pieces += [nodes.Text(text[done : match.start()]), nodes.reference("", match[0], **attributes)]
            done = match.end()
    if pieces:
        text.parent.replace(text, [*pieces, nodes.Text(text[done:])])


class Equations(SphinxTransform):
    r"""Give each `\tag{3}` the anchor `equation-3`, and link "equation (3)" to it."""

    default_priority = 860  # after Sphinx has numbered its own, and before MyST resolves links within the page

    def apply(self, **options: Any) -> None:
        """Sphinx calls this on reading a page."""
        anchors = {}
        for block in self.document.findall(nodes.math_block):
            if tag := TAG.search(block.astext()):
                anchors[tag[1]] = f"equation-{tag[1]}"
                block.children = [nodes.Text(TAG.sub("", block.astext()).strip())]
                block["number"] = tag[1]
                block["ids"].append(anchors[tag[1]])
        if anchors:
            self._offer_to_markdown_links(anchors)
            for text in prose(self.document):
                self._link(text, anchors)

    def _offer_to_markdown_links(self, anchors: dict[str, str]) -> None:
        slugs = self.env.metadata[self.env.docname].setdefault("myst_slugs", {})
        slugs |= {anchor: (None, anchor, f"equation ({number})") for number, anchor in anchors.items()}
        self.document.myst_slugs = slugs

    def _link(self, text: nodes.Text, anchors: dict[str, str]) -> None:
        ours = [range(*mention.span()) for mention in EQUATIONS.finditer(text) if not mention[1]]

        def target(number: re.Match[str]) -> dict[str, Any] | None:
            mentioned = any(number.start() in span for span in ours)
            return {"refid": anchors[number[1]]} if mentioned and number[1] in anchors else None

        link_within(text, NUMBER, target)


class ClaimLinks(SphinxTransform):
    """Let a Markdown link lead to `#claim-ID`. MyST would refuse it, as a card exists only once its chapter has run."""

    default_priority = 860

    def apply(self, **options: Any) -> None:
        """Sphinx calls this on reading a page."""
        for link in self.document.findall(nodes.reference):
            if link.get("refuri", "").startswith("#claim-"):
                link["id_link"] = False
        for pending in list(self.document.findall(addnodes.pending_xref)):
            if (anchor := pending.get("reftargetid") or "").startswith("claim-"):
                page = self.app.builder.get_relative_uri(self.env.docname, pending["reftarget"])
                pending.replace_self(
                    nodes.reference("", "", *pending.children, refuri=f"{page}#{anchor}", internal=True)
                )


def _mark_quotations(app: Sphinx, doctree: nodes.document) -> None:
    """What a paper reports must look unlike what we measure."""
    for quotation in doctree.findall(nodes.block_quote):
        if re.match(r"(Paper \d|The paper)\b", quotation.astext()):
            quotation["classes"].append("phyip-paper")


def _put_folds_last(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """A figure comes before the fold that holds its code."""
    for cell in doctree.findall(nodes.container):
        if cell.get("hide_mode") == "input":
            cell.children.reverse()


def _typable_defaults(app: Sphinx, *described: Any) -> tuple[str, str] | None:
    """In the API reference, a default is shown as one would type it, or as `...`. It is never a local path."""
    *_, signature, returns = described
    if not signature:
        return None
    named = re.sub(r"<function (\w+)>", r"\1", signature)
    return re.sub(r"<factory>|\w*Path\('.*?'\)", "...", named), returns


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    """Jupyter Book adds Thebe's scripts twice to each page, which is a console error, and the book starts no kernel."""
    context["script_files"][:] = [
        script for script in context["script_files"] if "thebe" not in f"{script.filename}{script.attributes}"
    ]


def setup(app: Sphinx) -> dict[str, bool]:
    """Sphinx calls this on loading the extension."""
    app.add_transform(Equations)
    app.add_transform(ClaimLinks)
    app.connect("doctree-read", _mark_quotations)
    app.connect("doctree-resolved", _put_folds_last)
    app.connect("autodoc-process-signature", _typable_defaults)
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {"parallel_read_safe": True}
