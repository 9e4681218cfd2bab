"""The worlds with different cooling laws, and what the audit says of a model from each."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phyip import style
from phyip.arrays import Array
from phyip.fluids.claims import closest
from phyip.fluids.figures.flows import picture
from phyip.fluids.figures.tables import counted
from phyip.fluids.system.gases import World
from phyip.runs.results import Results

_COLOURS = (style.BLUE, style.GREEN, style.RED, style.GREY)


def cooling_worlds(worlds: Mapping[str, World], changes: Mapping[str, Array]) -> Figure:
    """Each world's cooling curve, and the change of pressure that follows one frame in each of `changes`."""
    figure, [curves, *maps] = plt.subplots(
        1, 1 + len(changes), figsize=(style.WIDTH, 2.6), width_ratios=[1.9, *[1] * len(changes)]
    )
    temperature = np.geomspace(0.25, 4, 200)
    for (name, world), colour in zip(worlds.items(), _COLOURS, strict=False):
        curves.plot(
            temperature, world.curve(temperature), color=colour, ls="-" if name in changes else "--", label=name
        )
    curves.set(xscale="log", xlabel="Temperature T", ylabel="Cooling curve Λ")
    curves.set_xticks([0.25, 0.5, 1, 2, 4], ["¼", "½", "1", "2", "4"])
    curves.minorticks_off()
    reach = max(np.abs(change).max() for change in changes.values())
    for axes, (name, change) in zip(maps, changes.items(), strict=True):
        image = picture(axes, change, cmap="RdBu_r", vmin=-reach, vmax=reach)
        axes.set_title(name.capitalize())
    figure.colorbar(image, ax=maps, label="Change of pressure", shrink=0.7)
    figure.legend(loc="outside lower left", ncols=4)
    return figure


def departures(audits: Results) -> Figure:
    """For each length of context, each model's error against each world's law."""
    contexts = audits.groups("frames")
    figure, [panels] = plt.subplots(1, len(contexts), figsize=(style.WIDTH, 3), sharey=True, squeeze=False)
    for axes, (frames, found) in zip(panels, contexts.items(), strict=True):
        for (world, rows), colour, marker in zip(found.groups("world").items(), _COLOURS, "osD^", strict=False):
            for number, errors in enumerate(rows.values("errors")):
                label = None if number or axes is not panels[0] else f"Trained on: {world}"
                axes.plot(list(errors), list(errors.values()), color=colour, marker=marker, lw=1, label=label)
        axes.set(title=f"Models that see {frames} frame{'s' * (frames > 1)}", xlabel="Compared with the law of")
    panels[0].set(ylabel="Error of the change of pressure (%)", ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=4, columnspacing=1)
    return figure


def naming_table(audits: Results) -> pd.DataFrame:
    """For each context and world of pretraining, what the audit names, counted over the seeds."""
    return pd.DataFrame(
        {
            "Frames seen": frames,
            "Trained on": world,
            "The third rung names": counted(name or "none" for name in rows.values("named")),
            "The forecast is closest to": counted(map(closest, rows)),
        }
        for (frames, world), rows in audits.groups("frames", "world").items()
    )


def naming_summary(audits: Results) -> str:
    """In Markdown, how often the audit is right for each length of context, and what it makes of the stranger."""
    lines = []
    for frames, rows in audits.groups("frames").items():
        listed = [row for row in rows if row["world"] in row["errors"]]
        right, none = sum(row["named"] == row["world"] for row in listed), sum(not row["named"] for row in listed)
        lines.append(
            f"Of the {len(listed)} models that see {frames} frame{'s' * (frames > 1)}, the third rung names the right "
            f"world for {right}, a wrong one for {len(listed) - right - none}, and none for {none}."
        )
    strangers = [row["named"] for row in audits if row["world"] not in row["errors"]]
    return "\n\n".join(
        [*lines, f"Of the {len(strangers)} strangers, it rightly names no world for {strangers.count(None)}."]
    )
