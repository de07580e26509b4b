"""The pieces of an HTML page. All text passes through `tag`, which escapes whatever is not already markup."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from importlib import resources
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from hingeline.plots.style import WIDTH

# The page runs no script and loads nothing, and the browser is told to hold it to that.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_EMPTY_ELEMENTS = ("img", "meta")
_DRAWING: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hingeline",
    "text.usetex": False,
    "text.parse_math": True,
}


class Markup(str):
    """Text that is HTML already."""


def tag(element: str, *children: Any, **attributes: str) -> Markup:
    """An element. In an attribute's name, `class_` stands for `class` and `http_equiv` for `http-equiv`."""
    pairs = (
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(value)}"' for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Markup) else html.escape(str(child)) for child in children)
    closing = "" if element in _EMPTY_ELEMENTS else f"</{element}>"
    return Markup(f"<{element}{''.join(pairs)}>{inner}{closing}")


def document(title: str, *body: Markup) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Markup(resources.files(__package__).joinpath("report.css").read_text("utf-8"))),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', tag('main', *body)), lang='en')}\n"


def cards(figures: dict[str, Any]) -> Markup:
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in figures.items()))


def chips(texts: Iterable[str]) -> Markup:
    return tag("div", *(tag("code", text) for text in texts), class_="chips")


def beside(*columns: Iterable[Markup]) -> Markup:
    return tag("div", *(tag("div", *column) for column in columns), class_="beside")


def section(heading: str, explanation: str, *content: Markup) -> Markup:
    return tag("section", tag("h2", heading), tag("p", explanation), *content)


def table(
    head: Sequence[str], rows: Iterable[Sequence[Any]], style: str = "", shown: int | None = None
) -> Markup:
    """Each row's first cell is its heading. A cell that is markup must be a whole `td`.

    The rows after the first `shown` are folded away.
    """
    lines = [
        tag("tr", tag("th", name), *(cell if isinstance(cell, Markup) else tag("td", cell) for cell in cells))
        for name, *cells in rows
    ]
    heading = tag("thead", tag("tr", *(tag("th", name) for name in head)))

    def part(lines: list[Markup]) -> Markup:
        return tag("div", tag("table", heading, tag("tbody", *lines), class_=style), class_="scroll")

    if shown is None or len(lines) <= shown:
        return part(lines)
    rest = tag("details", tag("summary", f"{len(lines) - shown:,} more"), part(lines[shown:]))
    return tag("div", part(lines[:shown]), rest)


def picture(description: str, draw: Callable[[Figure], Any], height: float = 3.6) -> Markup:
    """What `draw` puts on a new figure, as an embedded SVG image."""
    drawing = io.BytesIO()
    with matplotlib.rc_context(_DRAWING), warnings.catch_warnings():
        # Text stays text, so the browser supplies the scripts that Matplotlib's own font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(WIDTH, height), layout="constrained")
        draw(figure)
        figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
    return tag("img", alt=description, src=source)
