"""The `phyip` command."""

import argparse
import importlib
import importlib.util
import json
import pkgutil
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from phyip import benchmarks
from phyip.errors import BuildError, InputError, exit_status, require_choice
from phyip.files import user_path

if TYPE_CHECKING:
    from phyip.runs.settings import Settings

Value = TypeVar("Value")

NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"


def _add_parameter_option(command: argparse.ArgumentParser, help: str) -> None:
    command.add_argument("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help=help)


def _add_settings(command: argparse.ArgumentParser) -> None:
    command.add_argument("--profile", help="smoke, laptop (default) or paper")
    command.add_argument("--retrain", action="store_const", const=True, help="pretrain the backbones, not load them")
    command.add_argument("--device", help="auto (default), cpu or cuda")
    _add_parameter_option(command, "set a parameter in each chapter that has it")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="phyip", description="Did this neural world model learn the physics?")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    book = commands.add_parser("book", help="execute the chapters and render the book")
    _add_settings(book)
    book.add_argument(
        "--out", type=user_path, metavar="DIR", help="default: _build, or a folder in it for other settings"
    )
    book.add_argument("--only", nargs="*", metavar="CHAPTER", help="execute just these; keep the rest's last outputs")
    book.add_argument("--force", action="store_true", help="execute even the chapters that are up to date")
    book.add_argument("--own-kernels", action="store_true", help="start a kernel for each chapter; it is slower")
    book.add_argument("--recorded", action="store_true", help="render the recorded run, and execute nothing")
    book.set_defaults(command=_book)

    record = commands.add_parser("record", help="in a clone, build the book and keep its outputs as the recorded run")
    record.set_defaults(command=_record)

    plan = commands.add_parser("plan", help="print the data, disk and memory that a build needs, and start nothing")
    _add_settings(plan)
    plan.set_defaults(command=_plan)

    run = commands.add_parser("run", help="execute one chapter through papermill, once or over a grid")
    run.add_argument("chapter", help="its number, its name, or the path of a notebook")
    _add_parameter_option(run, "set a parameter")
    run.add_argument(
        "--sweep", nargs="+", action="append", default=[], metavar=("NAME", "VALUE"), help="run at each of these values"
    )
    run.add_argument(
        "--out", type=user_path, metavar="PATH", help="a file, or a sweep's folder; default: in _build/runs"
    )
    run.add_argument("--force", action="store_true", help="in a sweep, execute even the points that are up to date")
    run.set_defaults(command=_run)

    well = commands.add_parser("well", help="run the two fluid chapters on The Well's data, and render their report")
    well.add_argument("folder", metavar="DIR", help="a folder or address that is, or holds, its data sets")
    well.add_argument(
        "--checkpoints", metavar="FROM", help="published models, such as polymathic-ai; default: pretrain"
    )
    well.add_argument("--max-cells", type=int, metavar="N", help="average the data onto at most N cells an axis")
    _add_settings(well)
    well.add_argument("--out", type=user_path, metavar="DIR", help="default: a folder in _build")
    well.set_defaults(command=_well)

    compare = commands.add_parser("compare", help="list the verdicts and numbers on which two builds differ")
    compare.add_argument("builds", nargs=2, type=user_path, metavar="DIR", help="a build's folder, or its claims.json")
    compare.set_defaults(command=_compare)

    notebooks = commands.add_parser("notebooks", help="copy the chapters out to edit")
    notebooks.add_argument("folder", type=user_path, metavar="DIR", help="no file in it is overwritten")
    notebooks.set_defaults(command=_notebooks)

    row = commands.add_parser("row", help="run a recipe, which is Python code, and save its audit as a row")
    row.add_argument(
        "recipe", type=user_path, help="a .py file whose function `row` returns a Row; it is run, so trust it"
    )
    _add_parameter_option(row, "set an argument of that function")
    row.add_argument(
        "--out", type=user_path, metavar="FILE", help="default: RECIPE-VALUES.row.json, in the working folder"
    )
    row.set_defaults(command=_row)

    table = commands.add_parser("table", help="render rows and saved reports as one HTML page; no code is run")
    table.add_argument("files", nargs="*", type=user_path, metavar="FILE", help="default: the book's own rows")
    table.add_argument("--shipped", action="store_true", help="put the book's own rows after these")
    table.add_argument("--title", default="Audited models", help="the page's heading")
    table.add_argument(
        "--out", type=user_path, default=Path("audited.html"), metavar="FILE", help="default: audited.html"
    )
    table.set_defaults(command=_table)

    benchmark = commands.add_parser("benchmark", help="measure one part of the library")
    benchmark.add_argument("name", help=", ".join(_benchmarks()))
    benchmark.set_defaults(command=_benchmark)
    return parser


def _benchmarks() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]


def _require_book_extra() -> None:
    if not all(map(importlib.util.find_spec, ("papermill", "jupyter_book"))):
        raise InputError('This command needs the book extra. Install phyip again with it, as in: pip install ".[book]"')


def _value(text: str) -> object:
    """Numbers, booleans and JSON as themselves, and anything else as text. `.1` is a number, in a list too."""
    if re.fullmatch(rf"\s*[+-]?{NUMBER}\s*", text):
        return float(text) if re.search("[.eE]", text) else int(text)
    if re.fullmatch(rf"\[\s*[+-]?{NUMBER}\s*(,\s*[+-]?{NUMBER}\s*)*\]", text):
        return [_value(item) for item in text[1:-1].split(",")]
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except json.JSONDecodeError:
        return text


def _by_name(pairs: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    found: dict[str, Value] = {}
    for name, value in pairs:
        if name in found:
            raise InputError(f"{name} is given twice. Give it once, or try several values with `phyip run --sweep`.")
        found[name] = value
    return found


def _build_settings(options: argparse.Namespace) -> tuple["Settings", dict[str, object]]:
    _require_book_extra()
    from phyip.book import chapters

    flags = [(name, value) for name in ("profile", "device", "retrain") if (value := vars(options)[name]) is not None]
    given = _by_name([*flags, *((name, _value(text)) for name, text in options.p)])
    settings = chapters.settings_among(given)
    parameters = {name: value for name, value in given.items() if name not in vars(settings)}
    chapters.share_out(chapters.in_order(chapters.sources()), settings, parameters)
    chapters.require_values(parameters)
    return settings, parameters


def _plan(options: argparse.Namespace) -> int:
    settings, parameters = _build_settings(options)
    from phyip import pretrain
    from phyip.runs.scale import plan

    print(plan.describe(pretrain.needs(settings, **parameters), settings))
    return 0


def _book(options: argparse.Namespace) -> int:
    settings, parameters = _build_settings(options)
    from phyip import pretrain
    from phyip.book import build, chapters, record
    from phyip.runs import comparison, ledger
    from phyip.runs.scale import plan

    if not options.recorded:
        plan.require(pretrain.needs(settings, **parameters), settings)
    only = None if options.only is None else [chapters.find(name) for name in options.only]
    switches = {name: vars(options)[name] for name in ("force", "own_kernels", "recorded")}
    first_page = build.build(settings, options.out, only=only, parameters=parameters, **switches)
    if agreement := comparison.with_record(record.ledger_of(chapters.sources()), ledger.read(first_page.parents[1])):
        print(agreement)
    print(f"Open {first_page.as_uri()}")
    return 0


def _record(options: argparse.Namespace) -> int:
    _require_book_extra()
    from phyip.book import build, chapters

    build.make_record(chapters.sources())
    return 0


def _well(options: argparse.Namespace) -> int:
    given = {"well_path": options.folder, "checkpoints": options.checkpoints, "max_cells": options.max_cells}
    options.p = [*options.p, *((name, json.dumps(value)) for name, value in given.items() if value is not None)]
    settings, parameters = _build_settings(options)
    from phyip import pretrain
    from phyip.book import build, chapters
    from phyip.runs import ledger
    from phyip.runs.scale import plan

    if not options.folder:
        raise InputError("The folder's name is empty. Give the folder that holds The Well's data sets.")
    plan.require(pretrain.fluid_needs(settings, **parameters), settings)
    only = [chapters.find(name) for name in ("three_flows", "probing_fluids")]
    pages = build.build(settings, options.out, only=only, parameters=parameters).parent
    for entry in ledger.read(pages.parent):
        if entry["chapter"]:
            print(f"{entry['id']}: {entry['verdict']}")
    print(f"Open {(pages / 'notebooks' / f'{only[-1].stem}.html').as_uri()}")
    return 0


def _run(options: argparse.Namespace) -> int:
    _require_book_extra()
    from phyip.book import build, chapters, execution

    notebook = chapters.find(options.chapter)
    parameters = _by_name((name, _value(text)) for name, text in options.p)
    if options.sweep:
        return _sweep(notebook, parameters, options)
    output = options.out or build.HOME / "runs" / chapters.run_name(notebook, parameters)
    execution.run(notebook, output, parameters)
    for entry in chapters.claims_in(output):
        print(f"{entry['id']}: {entry['verdict']}")
    print(f"Wrote {output}")
    return 0


def _sweep(notebook: Path, fixed: dict[str, object], options: argparse.Namespace) -> int:
    from phyip.book import sweep

    grid = _by_name((name, list(map(_value, texts))) for name, *texts in options.sweep)
    table, saved = sweep.sweep(notebook, grid, fixed, options.out, force=options.force)
    print(table.drop(columns=["notebook", "error"]).to_string(na_rep="", float_format="{:.4g}".format))
    print(f"Wrote {saved}")
    if failed := table["error"].count():
        raise BuildError(f"{failed} of the points failed. The `error` column of {saved} says why.")
    return 0


def _compare(options: argparse.Namespace) -> int:
    from phyip.runs import comparison, ledger

    first, second = map(ledger.read, options.builds)
    print(comparison.compare(first, second))
    return 0


def _notebooks(options: argparse.Namespace) -> int:
    _require_book_extra()
    from phyip.book import chapters

    print(f"Copied {len(chapters.copy_to(options.folder))} notebooks to {options.folder}")
    return 0


def _row(options: argparse.Namespace) -> int:
    from phyip.audited import recipe

    row, saved = recipe.make(options.recipe, _by_name((name, _value(text)) for name, text in options.p), options.out)
    for split, outcome in row.outcomes.items():
        answers = ", ".join(f"{question.replace('_', ' ')}: {answer}" for question, answer in outcome.answers.items())
        print(f"{split}: {outcome.verdict}, R² {outcome.r2():z.4f} ({answers})")
    if row.examination:
        print(row.examination)
    print(f"Wrote {saved}")
    return 0


def _table(options: argparse.Namespace) -> int:
    from phyip.audited import page
    from phyip.audited.row import Row, shipped

    rows = [*map(Row.load, options.files), *(shipped() if options.shipped or not options.files else [])]
    page.write(rows, options.out, options.title)
    print(f"Open {options.out.resolve().as_uri()}")
    return 0


def _benchmark(options: argparse.Namespace) -> int:
    require_choice("benchmark", options.name, _benchmarks())
    return int(importlib.import_module(f"phyip.benchmarks.{options.name}").main())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    # argparse takes -1e-3 for a flag, unless a space comes first.
    words = [re.sub(f"^(?=-{NUMBER}$)", " ", word) for word in (sys.argv[1:] if arguments is None else arguments)]
    options = _parser().parse_args(words)
    return exit_status(lambda: options.command(options))
