"""The store's copies of files that lie at an address. A chapter passes over its data dozens of times."""

from pathlib import PurePosixPath
from typing import Any

import fsspec

from phyip.files import atomic, digest, locked
from phyip.fluids.system.well.headers import stamp
from phyip.progress import notice
from phyip.store import store_folder


def is_address(root: str) -> bool:
    """Whether a data set is given as `hf://...` or the like, and not as a folder."""
    return "://" in root


def local_file(root: str, name: str, about: dict[str, Any]) -> str:
    """The path of one of `headers.files`. From an address it is fetched whole, once."""
    if not is_address(root):
        return name
    path = store_folder() / "well" / digest([root, name, stamp(about)]) / PurePosixPath(name).name
    with locked(path):
        if not path.exists():
            notice(f"fetching {path.name}, {about['size'] / 1e9:.1f} GB")
            with atomic(path) as scratch:
                fsspec.url_to_fs(root)[0].get_file(name, str(scratch))
    return path.as_posix()
