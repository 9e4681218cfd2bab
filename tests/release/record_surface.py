"""Write surface.json. Run it with the Python of a clone of the release: `CLONE/.venv/bin/python record_surface.py`."""

import ast
import json
import re
import subprocess
from pathlib import Path

import surface

import phyip
from phyip import cli, pretrain

CLONE = Path(phyip.__file__).parents[2]
# What the pages name without its full path, and what the commands call.
SHORT_NAMES = {
    "phyip": "arrays errors estimate exits progress style cli.main pretrain.main",
    "phyip.benchmarks": "audit.main discovery.main plant.main solver.main",
    "phyip.orbits": "backbones.pretrain_all observer.experiment",
    "phyip.plant": "training.Training",
    "phyip.runs": "backbones.Pretraining chapter.Chapter chapter.start store.stored",
    "phyip.runs.page": "measured say show table",
}
TYPE_VARIABLE = re.compile(r"= (TypeVar|ParamSpec)\(")


def public_names(source):
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not TYPE_VARIABLE.search(ast.unparse(node)):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield from (name.id for name in getattr(target, "elts", [target]) if isinstance(name, ast.Name))


def defined():
    found = {}
    for file in sorted((CLONE / "lib").rglob("*.py")):
        module = ".".join(file.relative_to(CLONE / "lib").with_suffix("").parts).removesuffix(".__init__")
        found[module] = sorted({name for name in public_names(file.read_bytes()) if name[0] != "_"})
    return found


def named_in(page):
    yield from re.findall(r"(?<![\w/.])phyip(?:\.\w+)+", page)
    imports = re.findall(r"^from (phyip\S*) import (.+)", page, re.MULTILINE)
    for module, names in imports + re.findall(r"automodule:: (\S+)\s+:members: (.+)", page):
        yield from (f"{module}.{name}" for name in names.split(", "))


def main():
    modules = defined()
    packages = [module for module in modules if hasattr(surface.find(module), "__path__") and module.count(".") < 2]
    exporters = [module for module in modules if hasattr(surface.find(module), "__all__")]
    names = {*packages, *exporters}
    names |= {f"{owner}.{name}" for owner, short in SHORT_NAMES.items() for name in short.split()}
    names |= {f"{module}.{name}" for module in exporters for name in surface.find(module).__all__}
    for page in [CLONE / "README.md", *(CLONE / "book").rglob("*.md")]:
        names |= set(named_in(page.read_text(encoding="utf-8")))
    paths = [name if name in modules else ":".join(name.rsplit(".", 1)) for name in sorted(names)]
    objects = surface.objects(paths)
    assert list(objects) == paths, set(paths) - set(objects)
    homes = {f"{x.__module__}.{x.__name__}" for x in map(surface.find, paths) if callable(x)}
    snapshot = {
        "commit": subprocess.check_output(["git", "-C", CLONE, "rev-parse", "HEAD"], text=True).strip(),
        "objects": objects,
        "commands": surface.commands(cli.main) | surface.commands(pretrain.main),
        "notebooks": surface.notebooks(CLONE / "notebooks"),
        "promised": sorted(names | homes),
        "defined": modules,
    }
    # Each list of strings goes on one line.
    text = re.sub(r'\[\n(?: +".*\n)+ *\]', lambda m: json.dumps(json.loads(m[0])), json.dumps(snapshot, indent=1))
    Path(__file__).with_name("surface.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
