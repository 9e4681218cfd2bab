"""A report's file. Format 2 adds the ladder, the predictions and the bootstrap replicates to format 1."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phyip.estimate import Estimate
from phyip.files import atomic, require_format
from phyip.probing.probes.ridge import Probe
from phyip.probing.reporting.predictions import ScalarProbe, packed, unpacked

REPORT_FORMAT = 2
TABLES = ("scores", "draws", "evidence", "loss")
EVIDENCE = ["split", "question", "answer", "measure", "value", "low", "high", "threshold", "layer", "against", "reason"]
TEXT_COLUMNS = (
    "split",
    "method",
    "layer",
    "kind",
    "chosen",
    "question",
    "answer",
    "measure",
    "against",
    "reason",
    "loss",
)


def write(path: Path, content: dict[str, Any]) -> None:
    """Save a report's fields."""
    for name in TABLES:
        content[name] = content[name].astype(object).where(content[name].notna(), None).to_dict("list")
    content["lead"] = {split: [lead.value, lead.low, lead.high] for split, lead in content["lead"].items()}
    probe = content["probe"]
    content["probe"] = {name: np.asarray(getattr(probe, name)).tolist() for name in ("weight", "bias", "alpha")}
    content["probe"]["scalar"] = isinstance(probe, ScalarProbe)
    content["values"] = {
        split: {n: packed(x) for n, x in values.items()} for split, values in content["values"].items()
    }
    content["replicates"] = {split: packed(values) for split, values in content["replicates"].items()}
    with atomic(path) as scratch:
        scratch.write_text(json.dumps({"format": REPORT_FORMAT, **content}, indent=1), encoding="utf-8")


def read(path: Path) -> dict[str, Any]:
    """A saved report's fields."""
    content: dict[str, Any] = json.loads(path.read_bytes())
    if content["format"] == 1:
        content = _from_format_1(content)
    require_format(path, content["format"], REPORT_FORMAT)
    for name in TABLES:
        table = pd.DataFrame(content[name])
        content[name] = table.astype({column: float for column in table if column not in TEXT_COLUMNS})
    content["lead"] = {split: Estimate(*numbers) for split, numbers in content["lead"].items()}
    probe = content["probe"]
    kind = ScalarProbe if probe["scalar"] else Probe
    content["probe"] = kind(np.array(probe["weight"]), np.array(probe["bias"]), probe["alpha"])
    content["values"] = {
        split: {n: unpacked(x) for n, x in values.items()} for split, values in content["values"].items()
    }
    content["replicates"] = {split: unpacked(values) for split, values in content["replicates"].items()}
    return content


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Its verdict answered the first two questions, by the margin in R² alone. The others were not asked."""
    answers = {"learned": ("yes", "yes"), "trivial": ("yes", "no"), "absent": ("no", "unclear")}
    rows = []
    for split, verdict in content["verdict"].items():
        decodable, beyond = answers.get(verdict, ("unclear", "unclear"))
        lead = dict(zip(("value", "low", "high"), content["lead"].get(split, ()), strict=False))
        rungs: dict[str, dict[str, Any]] = {
            "decodable": {"answer": decodable, "reason": content["explanation"][split]},
            "beyond_controls": {"answer": beyond, "measure": "lead in R²", **lead},
            **{question: {"answer": "not asked"} for question in ("specific", "used", "obeyed")},
        }
        rows += [{"split": split, "question": question, **rung} for question, rung in rungs.items()]
    evidence = {name: [row.get(name, "" if name in TEXT_COLUMNS else None) for row in rows] for name in EVIDENCE}
    added = {"evidence": evidence, "law": dict.fromkeys(content["verdict"]), "loss": {}, "values": {}, "replicates": {}}
    return content | added | {"format": 2, "probe": content["probe"] | {"scalar": False}}
