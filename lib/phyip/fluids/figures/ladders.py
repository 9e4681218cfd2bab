"""The audit's ladder on the quantities in each patch of a flow."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from phyip import style
from phyip.fluids.figures.tables import counted
from phyip.fluids.system.cases import SEEN, Case
from phyip.runs.results import Results

RUNGS = ("decodable", "beyond_controls", "specific", "used", "obeyed")
QUANTITIES = {
    "cooling": "Cooling rate",
    "work": "Pressure work",
    "flux": "Kinetic-energy flux",
    "increment": "Change of energy",
}
_MARKS = style.ANSWERS | {"not asked": {"marker": ".", "ms": 2, "mfc": style.INK}}
_LEARNED, _OTHER = "#B5E3D3", "#ECECEC"


def local_ladders(ladders: Results, cases: Mapping[str, Case]) -> Figure:
    """A cell for each quantity and flow, with each seed's answers in distribution."""
    seen = ladders.where(split=SEEN)
    quantities, columns = seen.levels("quantity"), seen.levels("case")
    figure, axes = plt.subplots(figsize=(style.WIDTH, 1.1 + 0.62 * len(quantities)))
    for (quantity, flow), cell in seen.groups("quantity", "case").items():
        x, top = columns.index(flow), quantities.index(quantity) - 0.42
        for number, row in enumerate(cell):
            height, shade = 0.84 / len(cell), _LEARNED if row["verdict"] == "learned" else _OTHER
            axes.add_patch(Rectangle((x - 0.46, top + number * height), 0.92, height, color=shade, lw=0))
            for place, rung in enumerate(RUNGS):
                marks: dict[str, Any] = {"color": style.INK, "ms": 5, "mew": 0.8} | _MARKS[row[rung]]
                axes.plot(x + 0.17 * (place - 2), top + (number + 0.5) * height, **marks)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(quantities) - 0.5, -0.5))
    axes.set_xticks(range(len(columns)), [cases[flow].title for flow in columns])
    axes.set_yticks(range(len(quantities)), [QUANTITIES.get(name, name) for name in quantities])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    places = [x + 0.17 * (place - 2) for x in range(len(columns)) for place in range(len(RUNGS))]
    rungs = axes.secondary_xaxis("bottom")
    rungs.set_xticks(places, list("12345") * len(columns))
    rungs.set_xlabel("Rung")
    rungs.tick_params(length=0)
    rungs.spines[:].set_visible(False)
    axes.spines[:].set_visible(False)
    keys = [Line2D([], [], ls="", color=style.INK, label=name, **mark) for name, mark in _MARKS.items()]
    shades = [Patch(color=_LEARNED, label="Verdict: learned")] * ("learned" in seen.values("verdict"))
    figure.legend(handles=[*shades, *keys], loc="outside lower center", ncols=5)
    return figure


def local_ladder_table(ladders: Results, cases: Mapping[str, Case]) -> pd.DataFrame:
    """For each flow and quantity, three methods' R² in distribution, and the verdicts in each split."""
    table = []
    for (flow, quantity), rows in ladders.groups("case", "quantity").items():
        row = {"Flow": cases[flow].title, "Quantity": QUANTITIES.get(quantity, quantity)}
        scores = {style.LABELS[m]: rows.mean(m, split=SEEN).value for m in ("probe", "raw_input", "random_weights")}
        verdicts = {
            "Verdicts" if split == SEEN else f"{split} verdicts": counted(own.values("verdict"))
            for split, own in rows.groups("split").items()
        }
        table.append(row | scores | verdicts)
    frame = pd.DataFrame(table).fillna("")
    return frame.assign(Flow=frame["Flow"].mask(frame["Flow"].duplicated(), ""))


def local_ladder_summary(ladders: Results) -> str:
    """In Markdown, the verdicts on each quantity, and the answers on the higher rungs."""
    seen = ladders.where(split=SEEN)
    lines = [
        f"- {QUANTITIES.get(name, name)}: {counted(rows.values('verdict'))}."
        for name, rows in seen.groups("quantity").items()
    ]
    laws, obeyed = seen.values("law"), [answer for answer in seen.values("obeyed") if answer != "not asked"]
    return (
        "In distribution, the verdicts over the flows and seeds are these.\n\n" + "\n".join(lines) + "\n\n"
        f"The third rung names the target in {laws.count('target')} audits, and its rival in "
        f"{sum(law not in ('target', None) for law in laws)}. The forecast states the change of energy to within a "
        f"tenth of its spread in {obeyed.count('yes')} of {len(obeyed)}."
    )
