"""Describe a public surface as plain data, and list the ways in which it breaks an earlier description.

A function, a command and a notebook are all described by their parameters, each as `[name, kind, default]`.
"""

import argparse
import ast
import dataclasses
import importlib
import inspect
import json
from functools import reduce
from importlib.machinery import NamespaceLoader
from unittest import mock

MISSING = object()
REQUIRED = "required"
KINDS = dict(zip(type(inspect.Parameter.KEYWORD_ONLY), ("position", "either", "*", "keyword", "**"), strict=True))


def find(path):
    """What `module` or `module:name` imports, or `MISSING`."""
    module, _, name = path.partition(":")
    try:
        found = importlib.import_module(module)
    except ImportError:
        return MISSING
    # A deleted package leaves its __pycache__ behind, and a bare folder still imports.
    if isinstance(found.__loader__, NamespaceLoader):
        return MISSING
    return getattr(found, name, MISSING) if name else found


def reach(path):
    """As `find`, if attributes lead there too. An export can hide a module of the same name."""
    top, *names = path.replace(":", ".").split(".")
    found = find(path)
    return found if reduce(lambda owner, name: getattr(owner, name, MISSING), names, find(top)) is found else MISSING


def _text(default):
    """A dataclass shows only the fields that were set, so that it may gain others."""
    if default is inspect.Parameter.empty:
        return REQUIRED
    if hasattr(default, "__qualname__"):
        return default.__qualname__
    if dataclasses.is_dataclass(default):
        values = [(field, getattr(default, field.name)) for field in dataclasses.fields(default)]
        given = [f"{field.name}={_text(value)}" for field, value in values if value != field.default]
        return f"{type(default).__name__}({', '.join(given)})"
    return repr(default)


def _parameters(function):
    return [[p.name, KINDS[p.kind], _text(p.default)] for p in inspect.signature(function).parameters.values()]


def _members(cls):
    """The public methods, fields and attributes that a class has from its own package."""
    package, names = cls.__module__.split(".")[0], set()
    for base in (base for base in cls.__mro__ if base.__module__.split(".")[0] == package):
        [definition] = ast.parse(inspect.getsource(base)).body
        written = {node.name for node in definition.body if isinstance(node, ast.FunctionDef)}
        names |= {name for name in written if name.endswith("_")} - {"__init__", "__post_init__"}
        stores = [n for n in ast.walk(definition) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)]
        attributes = [node.attr for node in stores if ast.unparse(node.value) == "self"]
        names |= {name for name in (*vars(base), *inspect.get_annotations(base), *attributes) if name[0] != "_"}
    values = {name: getattr(cls, name, None) for name in sorted(names)}
    return {name: {"parameters": _parameters(v)} if inspect.isroutine(v) else {} for name, v in values.items()}


def describe(thing):
    """A module's exports, a function's parameters, a class's parameters, bases and members, or a tuple's items."""
    if inspect.ismodule(thing):
        return {"exports": list(getattr(thing, "__all__", []))}
    if inspect.isclass(thing):
        package = thing.__module__.split(".")[0]
        bases = [base.__name__ for base in thing.__mro__[:-1] if base.__module__.split(".")[0] != package]
        parameters = [] if issubclass(thing, Exception) else _parameters(thing)
        return {"parameters": parameters, "bases": bases, "members": _members(thing)}
    if callable(thing):
        return {"parameters": _parameters(thing)}
    return {"items": list(thing)} if isinstance(thing, tuple) else {}


def objects(paths):
    """The description of each path that can be reached."""
    return {path: describe(found) for path in paths if (found := reach(path)) is not MISSING}


def commands(main):
    """The command that `main` parses, and each of its subcommands."""

    class ParsedError(Exception):
        pass

    def stop(parser, *_):
        raise ParsedError(parser)

    with mock.patch.object(argparse.ArgumentParser, "parse_args", stop):
        try:
            main([])
        except ParsedError as parsed:
            return _commands(parsed.args[0])


def _commands(parser):
    found, parameters = {}, []
    for action in sorted(parser._actions, key=lambda action: bool(action.option_strings)):
        if isinstance(action, argparse._SubParsersAction):
            for subcommand in action.choices.values():
                found |= _commands(subcommand)
        elif not isinstance(action, argparse._HelpAction):
            default = REQUIRED if action.required else repr(action.default)
            takes = f"takes {1 if action.nargs is None else action.nargs}"
            takes += ", repeats" * isinstance(action, argparse._AppendAction)
            parameters += [[flag, takes, default] for flag in action.option_strings]
            if not action.option_strings:
                parameters.append([f"{action.metavar or action.dest} ({takes})", "position", default])
    return {parser.prog: {"parameters": parameters}, **found}


def notebooks(folder):
    """The parameters cell of each notebook."""
    found = {}
    for path in sorted(folder.glob("*.ipynb")):
        cells = [c for c in json.loads(path.read_bytes())["cells"] if "parameters" in c["metadata"].get("tags", [])]
        lines = [line for cell in cells[:1] for line in ast.parse("".join(cell["source"])).body]
        targets = [(line.target if isinstance(line, ast.AnnAssign) else line.targets[0], line.value) for line in lines]
        found[path.name] = {"parameters": [[name.id, "keyword", ast.unparse(value)] for name, value in targets]}
    return found


def _broken_calls(old, new):
    now = {name: (index, kind, default) for index, (name, kind, default) in enumerate(new)}
    for index, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"{name} is gone"
            continue
        new_index, new_kind, new_default = now.pop(name)
        if new_kind != kind and (kind, new_kind) not in {("keyword", "either"), ("position", "either")}:
            yield f"{name} was `{kind}` and is `{new_kind}`"
        elif kind in ("position", "either", "*") and new_index != index:
            yield f"{name} has moved"
        if default not in (REQUIRED, new_default):
            yield f"the default of {name} was {default} and is {new_default}"
    for name, (_, kind, default) in now.items():
        if default == REQUIRED and kind not in ("*", "**"):
            yield f"{name} is new and required"


def breaks(old, new, owner=""):
    """A line for each change that breaks a user of `old`. Both map names to descriptions."""
    lines = []
    for name, was in old.items():
        if (now := new.get(name)) is None:
            lines.append(f"{owner}{name} is gone")
            continue
        problems = list(_broken_calls(was["parameters"], now.get("parameters", []))) if "parameters" in was else []
        for part in ("exports", "bases", "items"):
            problems += [f"its {part} lack {item}" for item in was.get(part, []) if item not in now.get(part, [])]
        lines += [f"{owner}{name}: {problem}" for problem in problems]
        lines += breaks(was.get("members", {}), now.get("members", {}), f"{name}.")
    return lines


def losses(defined, promised, removed):
    """A line for each name that left its module without being listed, and for each that is listed wrongly.

    Args:
        defined: For each module, the public names that it defined.
        promised: The dotted paths that may never be removed.
        removed: Dotted paths of names, or of whole modules.
    """
    paths = {module: module for module in defined}
    paths |= {f"{module}.{name}": f"{module}:{name}" for module, names in defined.items() for name in names}
    gone = {dotted for dotted, path in paths.items() if find(path) is MISSING}

    def within(dotted, listed):
        return dotted == listed or dotted.startswith(f"{listed}.")

    lines = []
    for listed in removed:
        if listed not in paths:
            lines.append(f"{listed} is listed, but the release did not define it")
        elif kept := [dotted for dotted in promised if within(dotted, listed)]:
            lines.append(f"{listed} is listed, but {kept[0]} must stay")
        elif listed not in gone:
            lines.append(f"{listed} is listed, but still imports")
    # Of a module that is gone, only the module is named.
    for dotted in sorted(gone):
        if dotted.rpartition(".")[0] not in gone and not any(within(dotted, listed) for listed in removed):
            lines.append(f"{dotted} no longer imports")
    return lines
