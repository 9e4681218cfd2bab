"""MathJax, copied into the book so that it needs no CDN."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from phyip.files import atomic_folder, copy_folder

MATHJAX = "mathjax@3.2.2"
SCRIPT = "es5/tex-svg-full.js"


def fetch() -> Path | None:
    """MathJax's folder, kept in the Python environment after one `npm pack`. None if npm cannot supply it."""
    folder = Path(sys.prefix) / "share" / "phyip" / MATHJAX
    if folder.exists():
        return folder
    if not (npm := shutil.which("npm")):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        packing = subprocess.run([npm, "pack", "--silent", MATHJAX], cwd=scratch, capture_output=True, text=True)
        if packing.returncode:
            return None
        with tarfile.open(Path(scratch) / packing.stdout.strip()) as archive:
            wanted = [archive.getmember(f"package/{name}") for name in (SCRIPT, "LICENSE")]
            archive.extractall(scratch, wanted, filter="data")
        with atomic_folder(folder) as unfinished:
            copy_folder(Path(scratch) / "package", unfinished)
    return folder


def install(static: Path) -> dict[str, object]:
    """Copy MathJax under `static`, and return the Sphinx setting that loads it."""
    folder = fetch()
    if folder is None:
        print("npm is missing or offline, so the pages will load MathJax from a CDN.", flush=True)
        return {}
    copy_folder(folder, static / "vendor" / "mathjax")
    return {"mathjax_path": f"vendor/mathjax/{SCRIPT}"}
