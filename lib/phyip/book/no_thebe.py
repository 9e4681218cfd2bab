"""A Sphinx extension that drops Thebe's scripts.

Jupyter Book adds them twice to every page, which is a console error, and the book starts no kernel.
"""

from typing import Any

from sphinx.application import Sphinx


def _drop(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    context["script_files"][:] = [
        script for script in context["script_files"] if "thebe" not in f"{script.filename}{script.attributes}"
    ]


def setup(app: Sphinx) -> dict[str, bool]:
    """Sphinx calls this on loading the extension."""
    app.connect("html-page-context", _drop, priority=900)
    return {"parallel_read_safe": True}
