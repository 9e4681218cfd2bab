"""The one plot style. Each method keeps its colour and its name throughout."""

from typing import Any

import matplotlib as mpl
from cycler import cycler

# Okabe and Ito's palette, with three of Tol's colours, both made for colour-blind readers.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INDIGO, WINE, OLIVE, GREY, INK = "#332288", "#882255", "#999933", "#999999", "#222222"

_METHODS = {
    "truth": ("Truth", INK),
    "probe": ("Frozen probe", BLUE),
    "time_dependent_probe": ("Time-dependent probe", SKY),
    "mlp_probe": ("MLP probe", INDIGO),
    "constant": ("Constant", GREY),
    "raw_input": ("Raw input", ORANGE),
    "raw_history": ("Raw input, 3 steps", "#8F6200"),
    "probe_few": ("Probe, 80 labels", "#003F63"),
    "log_probe": ("Log probe", "#2FB5C9"),
    "mlp_raw_input": ("MLP on raw input", "#A67300"),
    "random_weights": ("Random weights", PURPLE),
    "untrained": ("Untrained model", PURPLE),
    "shuffled": ("Shuffled", "#555555"),
    "time_only": ("Time alone", "#777777"),
    "persistence": ("Persistence", OLIVE),
    "reference": ("Reference model", WINE),
    "implied": ("The model's output", GREEN),
    "oracle": ("Oracle, given the state", GREEN),
    "last_layer": ("Last-layer fine-tune", WINE),
    "full": ("Full fine-tune", RED),
    "scratch": ("From scratch", "#444444"),
    "probe_then_tune": ("Probe, then tune", GREEN),
    "protected": ("Protected fine-tune", "#44AA99"),
}
LABELS = {method: label for method, (label, _) in _METHODS.items()}
COLOURS = {method: colour for method, (_, colour) in _METHODS.items()}
MARKERS = dict.fromkeys(_METHODS, "o") | {
    "full": "s",
    "random_weights": "^",
    "untrained": "^",
    "raw_input": "D",
    "raw_history": "d",
    "mlp_probe": "p",
    "last_layer": "v",
    "probe_then_tune": "P",
    "scratch": "X",
    "persistence": "x",
    "time_dependent_probe": ">",
    "time_only": "+",
}
ANSWERS: dict[str, dict[str, Any]] = {  # on a rung of the audit's ladder
    "yes": {"marker": "o", "mfc": INK},
    "unclear": {"marker": "o", "mfc": "white"},
    "no": {"marker": "x"},
}

WIDTH = 7.6  # inches: a figure this wide fills the page's column at the style's font size

RC: dict[Any, Any] = {
    "figure.figsize": (WIDTH, 3.2),
    "figure.constrained_layout.use": True,
    "figure.facecolor": "white",
    "savefig.dpi": 160,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY]),
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "image.cmap": "viridis",
}


def use() -> None:
    """Make this style matplotlib's default."""
    mpl.rcParams.update(RC)
