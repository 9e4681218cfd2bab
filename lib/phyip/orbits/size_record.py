"""The record of the size series: a JSON line for each model, with its hardware, its code's digest and its tables."""

import json
from pathlib import Path
from typing import Any

from phyip.files import DamagedFileError, atomic, locked, require_format
from phyip.runs.results import Results

RECORD = Path(__file__).with_name("sizes.jsonl")
RECORD_FORMAT = 1
LABELS = ("device", "blocks", "width", "parameters", "backbone")
DIGITS = 4


def models(path: Path = RECORD) -> list[dict[str, Any]]:
    """Each model's entry, in the order in which they finished. A file that does not exist has none."""
    if not path.exists():
        return []
    try:
        found = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        formats = [entry["format"] for entry in found if entry["tables"]]
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFileError(f"{path} is not a record of the size series ({error}). Name another file.") from error
    for version in formats:
        require_format(path, version, RECORD_FORMAT)
    return found


def add(path: Path, entry: dict[str, Any]) -> None:
    """Add one model, with its numbers rounded. Several processes may add to one record."""
    rounded = json.loads(json.dumps(entry), parse_float=lambda text: float(f"{float(text):.{DIGITS}g}"))
    with locked(path), atomic(path) as unfinished:
        entries = [*models(path), {"format": RECORD_FORMAT} | rounded]
        unfinished.write_text("".join(f"{json.dumps(each)}\n" for each in entries), encoding="utf-8")


def table(name: str, path: Path = RECORD) -> Results:
    """One table of every model, from the smallest up. Each row also has the model's `LABELS`.

    Args:
        name: One of the following.

            - `gate`: each `quantity` of the book's gate, with its `value`, `low` and `high`.
            - `scores`: `rho` and `mape` for each `method`, under each reading's `target`, `test` and `pooling`. The
              methods are `probe`, `untrained`, `raw_input` and, after so many `steps`, `full`, `full_low_rate`
              and `fresh_probe`.
            - `by_block`: `rho` and `mape` of the `probe` and the `mlp_probe` on each `layer`, by the closest reading.
            - `tuning`: the last training `loss` of each fine-tune, as a share of its labels' variance.
            - `drift`: for each `layer`, after so many `steps`, its `cka` and `weight_change`, and the change in its
              neurons' ρ with `speed`, `radius` and `mass`.
            - `maps`: `rho` of the force on a `layer`'s PaCMAP map, after so many `steps`.
        path: By default, the record that the book shows.
    """
    entries = sorted(models(path), key=lambda entry: (entry["parameters"], entry["backbone"]))
    return Results(
        [{label: entry[label] for label in LABELS} | row for entry in entries for row in entry["tables"][name]]
    )


def longest_fine_tune(name: str, blocks: int, path: Path = RECORD) -> Results:
    """A `table` of the widest model with so many blocks, before and after its longest fine-tune."""
    deep = table(name, path).where(blocks=blocks)
    widest = deep.where(width=max(deep.levels("width")))
    rows = widest.where(device=widest.levels("device")[-1])
    longest = max(row.get("steps", 0) for row in rows)
    return Results([row for row in rows if row.get("steps", 0) in (0, longest)])
