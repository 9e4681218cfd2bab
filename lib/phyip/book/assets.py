"""The scripts behind maths and widgets, copied into the book so that it needs no CDN.

This module is also a Sphinx extension, which drops the scripts that the book does not use.
"""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from fnmatch import fnmatch
from importlib.resources import files
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from phyip.files import atomic_folder, copy_folder, digest

# Each npm package, with the files to take from it. They keep their paths, by which they find each other.
PACKAGES = {
    "requirejs@2.3.8": ("require.js",),
    "mathjax@3.2.2": ("es5/tex-svg-full.js", "LICENSE"),
    "@jupyter-widgets/html-manager@1.0.15": ("dist/embed-amd.js", "dist/*.woff*", "dist/*.ttf", "LICENSE"),
}


def fetch() -> Path | None:
    """The folder of scripts, kept in the Python environment after one `npm pack`. None if npm cannot supply it."""
    folder = Path(sys.prefix) / "share" / "phyip" / f"scripts-{digest(PACKAGES)}"
    if folder.exists():
        return folder
    if not (npm := shutil.which("npm")):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        packing = subprocess.run([npm, "pack", "--silent", *PACKAGES], cwd=scratch, capture_output=True, text=True)
        if packing.returncode:
            return None
        unpacked = Path(scratch) / "scripts"
        for name, (package, patterns) in zip(packing.stdout.split(), PACKAGES.items(), strict=True):
            with tarfile.open(Path(scratch) / name) as archive:
                wanted = [file for file in archive if any(fnmatch(file.name, f"package/{p}") for p in patterns)]
                archive.extractall(scratch, wanted, filter="data")
            shutil.move(Path(scratch) / "package", unpacked / package.rpartition("@")[0])
        with atomic_folder(folder) as unfinished:
            copy_folder(unpacked, unfinished)
    return folder


def install(static: Path) -> dict[str, object]:
    """Copy the scripts under `static`, and return the Sphinx settings that load them."""
    scripts = fetch()
    if scripts is None:
        print("npm is missing or offline, so the pages will load maths and widgets from CDNs.", flush=True)
        return {}
    copy_folder(scripts, static / "vendor")
    (static / "vendor" / "anywidget.js").write_bytes((files("anywidget") / "nbextension" / "index.js").read_bytes())
    return {
        "mathjax_path": "vendor/mathjax/es5/tex-svg-full.js",
        "nb_ipywidgets_js": {
            "vendor/requirejs/require.js": {},
            "widget-setup.js": {},
            "vendor/@jupyter-widgets/html-manager/dist/embed-amd.js": {},
        },
    }


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    """Jupyter Book adds Thebe's scripts twice to each page, which is a console error, and the book starts no kernel."""
    context["script_files"][:] = [
        script for script in context["script_files"] if "thebe" not in f"{script.filename}{script.attributes}"
    ]


def setup(app: Sphinx) -> dict[str, bool]:
    """Sphinx calls this on loading the extension."""
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {"parallel_read_safe": True}
