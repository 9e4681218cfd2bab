"""The API reference against the library and the guides."""

import ast
import inspect
import pkgutil
import re
from contextlib import suppress

from phyip.book import chapters

BOOK = chapters.sources() / "book"
DIRECTIVE = re.compile(r"^\.\. auto(\w+):: (\S+)(?:\n +:members:(.*(?:\n {4,}\w.*)*))?", re.MULTILINE)
STUDIES = "audited|bound|calibration|checks|fluids|foundation|orbits|plant|runs"


def entries():
    """Each function and class that has an entry, by name. A name that the library lacks is an error."""
    names = []
    for kind, name, members in DIRECTIVE.findall((BOOK / "api.md").read_text(encoding="utf-8")):
        names += [name] * (kind != "module") + [f"{name}.{member}" for member in re.findall(r"\w+", members)]
    fields = [name for name in names if name.rpartition(".")[2] in annotations(name.rpartition(".")[0])]
    return {name: pkgutil.resolve_name(name) for name in names if name not in fields}


def annotations(name):
    owner = pkgutil.resolve_name(name)
    return inspect.get_annotations(owner) if inspect.isclass(owner) else {}


def used_in(text):
    """The library's functions and classes that a text imports, or names with their package."""
    names = [f"phyip.{name}" for name in re.findall(r"\bphyip\.([\w.]+\w)", text)]
    names += [f"phyip.{name}" for name in re.findall(rf"(?<![\w./])((?:{STUDIES})\.[\w.]+\w)", text)]
    for package, imported in re.findall(r"^from (phyip\S*) import (\([^)]*\)|.*)", text, re.MULTILINE):
        names += [f"{package}.{name}" for name in re.findall(r"\w+", imported)]
    found = {}
    for name in names:
        parts = name.split(".")
        # A file's name or a variable, such as `orbits.md` or `plant.step`, is none of the library's.
        with suppress(AttributeError, ImportError):
            paths = (".".join(parts[:end]) for end in range(2, len(parts) + 1))
            name = next((path for path in paths if not inspect.ismodule(pkgutil.resolve_name(path))), name)
            if callable(pkgutil.resolve_name(name)):
                found[name] = pkgutil.resolve_name(name)
    return found


def test_names_are_found_in_prose_and_in_imports():
    text = "from phyip.runs import run_grid\n`phyip.Report.load`, orbits.pretrained(), orbits.md, phyip.plant"
    assert set(used_in(text)) == {"phyip.runs.run_grid", "phyip.Report", "phyip.orbits.pretrained"}


def test_every_name_in_the_guides_has_an_entry():
    documented = list(entries().values())
    text = "\n".join(path.read_text(encoding="utf-8") for path in sorted((BOOK / "guide").glob("*.md")))
    missing = sorted(name for name, thing in used_in(text).items() if thing not in documented)
    assert not missing, f"Add to book/api.md: {', '.join(missing)}"


def test_a_default_that_is_shown_as_a_literal_is_that_literal():
    """Otherwise a reader who types it gets something else than one who leaves it out."""
    disguised = []
    for name, thing in entries().items():
        for parameter in inspect.signature(thing).parameters.values() if callable(thing) else ():
            with suppress(ValueError, SyntaxError):
                if type(ast.literal_eval(repr(parameter.default))) is not type(parameter.default):
                    disguised.append(f"{name}({parameter})")
    assert disguised == []
