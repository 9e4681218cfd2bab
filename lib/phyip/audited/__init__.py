"""The table of audited models: rows that recipes make, their files, and one HTML page of them. It knows no physics."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.audited.page import html
    from phyip.audited.row import Row, shipped

__all__, __getattr__, __dir__ = lazily(__name__)
