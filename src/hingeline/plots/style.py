"""The look that all plots share, and their handling of users' text."""

import math
from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, GREY, FAINT = "#1c2430", "#6b7686", "#e6e9ee"
# Neighbours differ in lightness as well as in hue, for readers who do not tell red from green.
_COLOURS = (
    "#e08a2e",
    "#1769d2",
    "#1a9e77",
    "#c2408f",
    "#7a5fd0",
    "#8c6239",
    "#3fb6dc",
    "#a3a619",
    "#d8433b",
    GREY,
)
NEGATIVE, POSITIVE = _COLOURS[:2]
COLOURS = len(_COLOURS)
WIDTH = 8.0  # inches


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def plain(value: Any, longest: int = 32) -> str:
    """A user's label as Matplotlib must get it to print it literally, on one short line."""
    text = "".join(character if character.isprintable() else " " for character in str(value))
    if len(text) > longest:
        text = text[: longest - 1] + "…"
    return text.replace("$", r"\$")


def new_axes(ax: Axes | None, height: float = 4.0) -> Axes:
    """The caller's axes, or new ones that ``pyplot.show`` and notebooks display."""
    return ax or pyplot.figure(figsize=(WIDTH, height), layout="constrained").add_subplot()


def grid(figure: Figure, count: int, most_across: int, width: float, height: float) -> list[Axes]:
    """Axes for ``count`` panels of about this size in inches, in rows that are as even as can be."""
    down = math.ceil(count / most_across)
    across = math.ceil(count / down)
    figure.set_size_inches(max(WIDTH, across * width), down * height + 0.35)
    figure.set_layout_engine("constrained", h_pad=0.08, w_pad=0.08)
    return [figure.add_subplot(down, across, number + 1) for number in range(count)]


def tidy(axes: Axes, title: str, x_label: str = "", y_label: str = "", align: Any = "left") -> None:
    axes.set_title(title, loc=align, color=INK, fontsize=11, fontweight="bold")
    axes.set_xlabel(x_label, color=INK)
    axes.set_ylabel(y_label, color=INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#c3c9d3")
    axes.tick_params(which="both", color="#c3c9d3", labelcolor=INK, labelsize=9)
    axes.set_axisbelow(True)
