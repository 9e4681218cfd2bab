"""Record the chapters as they stand as the published ones. `make published` runs it."""

import json
from pathlib import Path
from typing import Any

import nbformat

from phyip.book import chapters
from phyip.runs import published


def records(root: Path) -> dict[str, Any]:
    """The record of each chapter in the table of contents."""
    books = {path.stem: nbformat.read(path, as_version=4) for path in chapters.in_order(root)}
    return {
        name: published.describe([cell.source for cell in notebook.cells if cell.cell_type == "code"])
        for name, notebook in books.items()
    }


if __name__ == "__main__":
    published.RECORD.write_text(json.dumps(records(chapters.sources()), indent=1) + "\n", encoding="utf-8")
