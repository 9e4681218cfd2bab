"""What a chapter puts on its page: still and live figures, tables and computed sentences."""

import base64
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure

from phyip.estimate import Estimate

ANSWER_KEY = "phyip_answer"
COVER_KEY = "phyip_cover"
RETRY_KEY = "phyip_retry"
CONTROLS = Path(__file__).with_name("live.js")


def _figure_html(figure: Figure, caption: str, alt: str, after: str = "") -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    plt.close(figure)
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    image = f'<img src="{source}" alt="{escape(alt)}" style="max-width:100%">'
    return f'<figure class="phyip-figure">{image}<figcaption>{escape(caption)}</figcaption>{after}</figure>'


def show(figure: Figure, caption: str, *, alt: str) -> None:
    """Display a figure with its caption, and with alt text that says what is drawn. Both are plain text."""
    display(HTML(_figure_html(figure, caption, alt)))


@dataclass(frozen=True)
class Live:
    """A figure that moves in the browser, with no kernel.

    Attributes:
        scripts: JavaScript files, one of which defines `start(stage, data)`. They may call the functions of `live.js`.
            What `start` returns becomes the figure's property `live`, for tests.
        data: What `start` is given: anything that JSON holds.
        still: Is shown where scripts do not run.
        styles: CSS files.
    """

    scripts: Sequence[Path]
    data: Mapping[str, object]
    still: Figure
    styles: Sequence[Path] = ()

    def html(self, caption: str = "", alt: str = "") -> str:
        """The figure with all that it needs."""
        code = "\n".join(file.read_text(encoding="utf-8") for file in (CONTROLS, *self.scripts))
        rules = "".join(file.read_text(encoding="utf-8") for file in (CONTROLS.with_suffix(".css"), *self.styles))
        data = json.dumps(self.data, separators=(",", ":")).replace("<", "\\u003c")
        script = f"(() => {{\n{code}\nmount(document.currentScript.parentElement, start, {data});\n}})();"
        return _figure_html(self.still, caption, alt, f"<style>{rules}</style><script>{script}</script>")


def live(figure: Live, caption: str, *, alt: str, cover: bool = False) -> None:
    """`show`, for a live figure. `alt` describes its still picture. With `cover`, the landing page opens with it."""
    display(HTML(figure.html(caption, alt)), metadata={COVER_KEY: True} if cover else {})


def cell_html(value: object, spec: str = ".3g") -> str:
    """One table cell. An interval is set smaller than its value."""
    if isinstance(value, Estimate):
        number, _, interval = format(value, spec).partition(" ")
        return f"{number} <small>{interval}</small>".replace("nan", "n/a")
    return format(value, spec).replace("nan", "n/a") if isinstance(value, float) else escape(str(value))


def table_html(head: Sequence[str], rows: Iterable[Sequence[str]], kind: str) -> str:
    """A table of cells that are HTML already, with the CSS class `phyip-KIND`."""
    top = f"<thead><tr>{''.join(f'<th>{name}</th>' for name in head)}</tr></thead>"
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="phyip-table phyip-{kind}"><table>{top}<tbody>{body}</tbody></table></div>'


def table(frame: pd.DataFrame, caption: str, *, formats: str | dict[str, str] = ".3g") -> None:
    """Display a table of text, numbers and estimates, without its index.

    `formats` is one format specification for all numbers, or one for each column that it names.
    """
    specs = [formats if isinstance(formats, str) else formats.get(name, ".3g") for name in frame.columns]
    rows = [list(map(cell_html, row, specs)) for row in frame.itertuples(index=False)]
    html = table_html([escape(str(name)) for name in frame.columns], rows, "results")
    display(HTML(f'{html}<p class="phyip-caption">{escape(caption)}</p>'))


def say(markdown: str) -> None:
    """Display a paragraph that was computed from the run."""
    display(Markdown(markdown))


def answer(markdown: str) -> None:
    """Display the chapter's answer to its question, in two sentences. The book repeats it at the top of the page."""
    display(Markdown(f'<div class="phyip-answer">\n\n{markdown}\n\n</div>'), metadata={ANSWER_KEY: True})


def not_run(reason: str) -> None:
    """Say that experiments were left out for a reason that may pass. The next build executes the chapter again."""
    box = f'<div class="admonition warning"><p class="admonition-title">not run</p><p>{escape(reason)}</p></div>'
    display(HTML(box), metadata={RETRY_KEY: True})


def measured(markdown: str) -> None:
    """Display a computed paragraph in a "We measure" box."""
    say(f'<div class="admonition measured">\n<p class="admonition-title">We measure</p>\n\n{markdown}\n\n</div>')
