"""What a chapter puts on its page: figures with captions, tables and computed sentences."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure

from phyip.estimate import Estimate
from phyip.runs.ledger import estimate_html

COVER_KEY = "phyip_cover"
RETRY_KEY = "phyip_retry"


def show(figure: Figure, caption: str, *, alt: str, cover: bool = False) -> None:
    """Display a figure with its caption, and with alt text that says what is drawn. Both are plain text.

    With `cover`, the landing page shows it too.
    """
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    plt.close(figure)
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    image = f'<img src="{source}" alt="{escape(alt)}" style="max-width:100%">'
    display(
        HTML(f'<figure class="phyip-figure">{image}<figcaption>{escape(caption)}</figcaption></figure>'),
        metadata={COVER_KEY: True} if cover else {},
    )


def cell_html(value: object, spec: str = ".3g") -> str:
    """One table cell. An interval is set smaller than its value."""
    if isinstance(value, Estimate):
        return estimate_html(value, spec)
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


def say(markdown: str, *, cover: bool = False) -> None:
    """Display a paragraph that was computed from the run. With `cover`, the landing page shows it too."""
    display(Markdown(markdown), metadata={COVER_KEY: True} if cover else {})


def not_run(reason: str) -> None:
    """Say that experiments were left out for a reason that may pass. The next build executes the chapter again."""
    box = f'<div class="admonition warning"><p class="admonition-title">not run</p><p>{escape(reason)}</p></div>'
    display(HTML(box), metadata={RETRY_KEY: True})


def measured(markdown: str) -> None:
    """Display a computed paragraph in a "We measure" box."""
    say(f'<div class="admonition measured">\n<p class="admonition-title">We measure</p>\n\n{markdown}\n\n</div>')
