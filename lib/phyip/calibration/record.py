"""The stored record of a calibration: when, where and on which code it ran, and a row for each audit."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from phyip.files import atomic, require_format

RECORD_FORMAT = 1
PUBLISHED = Path(__file__).with_name("record.json")


@dataclass(frozen=True, eq=False)
class Record:
    """What `phyip benchmark calibration` measured.

    Attributes:
        about: The `date`, the `hardware`, the digest of the `code`, the `families` and the `seed`.
        rows: Those of `trials`.
    """

    about: dict[str, Any]
    rows: pd.DataFrame

    @property
    def size(self) -> str:
        """How many audits and networks it covers, in words."""
        networks = self.rows.drop_duplicates(["kind", "index"])
        return f"{len(self.rows):,} audits of {len(networks)} small networks of {networks['kind'].nunique()} kinds"

    def save(self, path: Path) -> None:
        """Write JSON, with a line for each audit."""
        table = self.rows.to_dict("split")
        head = json.dumps({"format": RECORD_FORMAT, "about": self.about, "columns": table["columns"]})
        lines = ",\n".join(json.dumps(row, separators=(",", ":")) for row in table["data"])
        with atomic(path) as scratch:
            scratch.write_text(f'{head[:-1]}, "rows": [\n{lines}\n]}}\n', encoding="utf-8")

    @classmethod
    def load(cls, path: Path = PUBLISHED) -> Self:
        """By default, the record that ships with the package."""
        content = json.loads(path.read_bytes())
        require_format(path, content["format"], RECORD_FORMAT)
        return cls(content["about"], pd.DataFrame(content["rows"], columns=content["columns"]))
