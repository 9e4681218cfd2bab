"""The `phyip` command."""

import argparse
import importlib
import importlib.util
import json
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

from phyip import benchmarks
from phyip.errors import BuildError, InputError, require_choice


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="phyip", description="Did this neural world model learn the physics?")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    book = commands.add_parser("book", help="execute every chapter and render the book")
    book.add_argument("--profile", default="laptop", help="smoke, laptop (default) or paper")
    book.add_argument("--retrain", action="store_true", help="pretrain the backbones instead of loading them")
    book.add_argument("--device", default="auto", help="auto (default), cpu or cuda")
    book.add_argument("--out", type=Path, default=Path("_build"), metavar="DIR", help="default: _build")
    book.add_argument("--only", nargs="*", metavar="CHAPTER", help="execute just these; keep the rest's last outputs")
    book.set_defaults(command=_book)

    run = commands.add_parser("run", help="execute one chapter through papermill")
    run.add_argument("chapter", help="its number, its name, or the path of a notebook")
    run.add_argument("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter")
    run.add_argument("--out", type=Path, metavar="FILE", help="default: a file in _build/runs for these parameters")
    run.set_defaults(command=_run)

    benchmark = commands.add_parser("benchmark", help="measure one part of the library")
    benchmark.add_argument("name", help=", ".join(_benchmarks()))
    benchmark.set_defaults(command=_benchmark)
    return parser


def _benchmarks() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]


def _require_book_extra() -> None:
    if not all(map(importlib.util.find_spec, ("papermill", "jupyter_book"))):
        raise InputError('This command needs the book extra. In a clone of phyip, run: pip install ".[book]"')


def _book(options: argparse.Namespace) -> int:
    _require_book_extra()
    from phyip.book import build, chapters
    from phyip.runs.settings import Settings

    settings = Settings(options.profile, device=options.device, retrain=options.retrain)
    only = None if options.only is None else [chapters.find(name).resolve() for name in options.only]
    print(f"Open {build.build(settings, options.out.resolve(), only=only).as_uri()}")
    return 0


def _value(text: str) -> object:
    """Numbers, booleans and JSON lists as themselves, and anything else as text."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except json.JSONDecodeError:
        return text


def _run(options: argparse.Namespace) -> int:
    _require_book_extra()
    from phyip.book import chapters
    from phyip.runs.files import digest
    from phyip.runs.settings import Settings

    notebook = chapters.find(options.chapter)
    parameters = {name: _value(text) for name, text in options.p}
    # Checked here as well, so that a slip fails before a kernel starts.
    Settings(**{name: value for name, value in parameters.items() if name in Settings.__annotations__})  # type: ignore[arg-type]
    output = options.out or Path("_build", "runs", f"{notebook.stem}-{digest(parameters)[:8]}.ipynb")
    chapters.execute(notebook, output, parameters)
    for entry in chapters.recorded_claims(output):
        print(f"{entry['id']}: {entry['verdict']}")
    print(f"Wrote {output}")
    return 0


def _benchmark(options: argparse.Namespace) -> int:
    require_choice("benchmark", options.name, _benchmarks())
    return int(importlib.import_module(f"phyip.benchmarks.{options.name}").main())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. The exit status is 2 for bad input and 1 for a failed build."""
    options = _parser().parse_args(arguments)
    try:
        return int(options.command(options))
    except (InputError, BuildError, OSError) as error:
        print(f"phyip: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
