"""The result store: keys, files and their formats."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.runs.store.cache import result_path, store_folder, stored

__all__, __getattr__, __dir__ = lazily(__name__)
