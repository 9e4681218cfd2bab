"""Two sliders that show how little Pearson's ρ says about a force law. They work with no kernel."""

from pathlib import Path

import anywidget
import ipywidgets
import traitlets

from phyip import style


class _Picture(anywidget.AnyWidget):
    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    eccentricity = traitlets.Float(0.1).tag(sync=True)
    exponent = traitlets.Float(1.0).tag(sync=True)
    colour = traitlets.Unicode(style.COLOURS["raw_input"]).tag(sync=True)


def rival_law() -> ipywidgets.VBox:
    """An orbit with gravity and a rival power law drawn on it, and the correlation of the two."""
    picture = _Picture()
    sliders = {
        "exponent": ipywidgets.FloatSlider(picture.exponent, min=-3, max=2, step=0.1),
        "eccentricity": ipywidgets.FloatSlider(picture.eccentricity, min=0, max=0.5, step=0.01),
    }
    for name, slider in sliders.items():
        slider.description = name
        ipywidgets.jslink((slider, "value"), (picture, name))
    return ipywidgets.VBox([*sliders.values(), picture])
