"""What a table model has learnt: each column's effect on the scores, in the column's own units."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from hingeline.io.names import listing
from hingeline.plots.style import COLOURS, FAINT, GREY, NEGATIVE, POSITIVE, colour, grid, plain, tidy
from hingeline.plots.subject import class_numbers, subject

_ALL_CLASSES, _SOME_CLASSES = 4, 3  # a panel shows all of up to 4 classes, and of more the 3 that move most
_MOST_LEVELS = 8
_MOST_TICKS = 7


class _Panel(NamedTuple):
    title: str
    values: Any
    scores: np.ndarray  # values by rows of ``coef_``
    empty: np.ndarray | None  # the scores of an empty cell, if training had any
    has_bars: bool


def effects(
    model: Any,
    columns: Sequence[str] | None = None,
    *,
    top: int = 12,
    classes: Sequence[Any] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw what a ``TableSVM``'s columns add to the score: those named, or the ``top`` strongest.

    A number or date gives a curve, and a category a bar for each of its strongest levels. With many classes
    a panel shows ``classes``, or else the three that the column moves most.
    """
    whole = subject(model)
    if whole.encoder is None:
        raise ValueError("Only a TableSVM has columns. Use plots.features for other models.")
    names = [column.name for column in whole.encoder.columns]
    if unknown := [name for name in columns or () if name not in names]:
        raise ValueError(f"The model uses no column {unknown[0]!r}, only {listing(names)}.")
    chosen = with_curves(model)[:top] if columns is None else columns
    if not (panels := [panel for name in chosen for panel in _panels(model, names.index(name))]):
        raise ValueError("Texts and embeddings have no curves. Use plots.features.")
    n_outputs, labels = len(whole.estimator.intercept_), list(map(plain, whole.class_names))
    fixed = np.arange(n_outputs) if n_outputs <= _ALL_CLASSES else None
    fixed = fixed if classes is None or n_outputs == 1 else class_numbers(whole, classes)
    figure = figure or pyplot.figure()
    axes, scales = grid(figure, len(panels), 3, 3.5, 2.9 if fixed is None else 2.4), []
    for ax, panel in zip(axes, panels, strict=True):
        shown = np.sort(np.argsort(-np.ptp(panel.scores, axis=0))[:_SOME_CLASSES]) if fixed is None else fixed
        numbers = shown if n_outputs <= COLOURS else range(len(shown))
        tints = [POSITIVE] if n_outputs == 1 else list(map(colour, numbers))
        (_draw_levels if panel.has_bars else _draw_curve)(ax, panel.values, panel.scores[:, shown], tints)
        for score, tint in zip(() if panel.empty is None else panel.empty[shown], tints, strict=False):
            ax.axhline(score, color=tint, linestyle=":", linewidth=1.4)
        tidy(ax, plain(panel.title, 24))
        scales.append(ax.get_xlim() if panel.has_bars else ax.get_ylim())
        key = [Line2D([], [], color=tint, linewidth=4) for tint in tints], [labels[k] for k in shown]
        if fixed is None:
            ax.legend(*key, frameon=False, fontsize=8.5, loc="upper left", bbox_to_anchor=(0, -0.13))
    for ax, panel in zip(axes, panels, strict=True):  # on one scale, so that a weak effect looks weak
        (ax.set_xlim if panel.has_bars else ax.set_ylim)(np.min(scales), np.max(scales))
    if fixed is not None and n_outputs > 1:
        figure.legend(*key, frameon=False, loc="outside upper center", ncols=min(len(fixed), 4))
    caption = f"added to the score: positive for {labels[1]}, negative for {labels[0]}"
    caption = caption if n_outputs == 1 else "added to each class's score"
    caption += "; dotted: an empty cell" * any(panel.empty is not None for panel in panels)
    figure.supxlabel(caption, fontsize=10, color=GREY)
    return figure


def with_curves(model: Any) -> list[str]:
    """The columns that have an effect to draw, the strongest first."""
    columns = [model.encoder_.columns[n] for n in np.argsort(-strengths(model).sum(axis=1), kind="stable")]
    return [column.name for column in columns if column.kind not in ("text", "embedding")]


def strengths(model: Any) -> np.ndarray:
    """How far each column moves each score over the training rows, as columns by rows of ``coef_``."""
    if "spreads" in model.summary_:
        return np.asarray(model.summary_["spreads"])
    encoder = model.encoder_  # the rows were not at hand, so go by the size of the weights
    weights = (encoder.weights(index, model.coef_) for index in range(len(encoder.columns)))
    return np.array([np.sqrt((each**2).mean(axis=0)) for each in weights])


def strongest_words(model: Any, count: int) -> list[list[str]] | None:
    """For each class, the words of the text columns that speak for it most. None if there is no text."""
    encoder = model.encoder_
    texts = {index: column.words for index, column in enumerate(encoder.columns) if column.kind == "text"}
    if not texts:
        return None
    words = [word for each in texts.values() for word in each]
    weights = np.concatenate(
        [encoder.weights(index, model.coef_)[: len(each)] for index, each in texts.items()]
    )
    by_class = weights.T if weights.shape[1] > 1 else [-weights[:, 0], weights[:, 0]]
    return [list(dict.fromkeys(words[n] for n in np.argsort(-row)[:count] if row[n] > 0)) for row in by_class]


def _panels(model: Any, index: int) -> Iterator[_Panel]:
    """A date has several: its trend, and its hour, weekday and month."""
    column, found = model.encoder_.columns[index], model.encoder_.effects(index, model.coef_)
    is_whole = "means" in model.summary_ and not getattr(column, "cycles", ())
    mean = model.summary_["means"][index] if is_whole else 0.0  # so that the curve agrees with `explain`
    empty = found.pop().scores[0] - mean if len(found) > 1 and len(found[-1].values) == 1 else None
    for title, values, scores in found:
        if column.kind == "number":
            values, scores = _without_tails(column, values, scores)
        yield _Panel(title, values, scores - mean, empty, column.kind == "category")
        empty = None


def _without_tails(column: Any, values: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curve where most rows lie, which a few far values would squeeze into a corner."""
    low, high = column.mean + np.array([-3, 3]) * column.scale
    if len(values) > 4:
        low, high = np.clip(values[[1, -2]] + np.array([-0.5, 0.5]) * (values[-2] - values[1]), low, high)
    elif np.allclose(values, values.round()):  # a rare count or flag still has a step of 1
        low, high = np.floor(low), np.ceil(high)
    inside = np.unique(np.clip(values, low, high))
    return inside, np.column_stack([np.interp(inside, values, line) for line in scores.T])


def _draw_curve(ax: Axes, values: Any, scores: np.ndarray, tints: list[str]) -> None:
    places = np.arange(len(values)) if isinstance(values, list | tuple) else values
    ax.axhline(0, color=GREY, linewidth=0.7)
    for line, tint in zip(scores.T, tints, strict=True):
        ax.plot(places, line, color=tint, linewidth=1.8)
    ax.locator_params(axis="y", nbins=5)
    ax.grid(color=FAINT, linewidth=0.7)
    if places is not values:
        step = -(-len(values) // _MOST_TICKS)
        ax.set_xticks(places[::step], [plain(value) for value in values[::step]])
    elif places.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=5)
        if places.dtype.kind == "f" and np.ptp(places) >= 10_000:
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_levels(ax: Axes, levels: list[str], scores: np.ndarray, tints: list[str]) -> None:
    kept = np.argsort(-np.abs(scores).max(axis=1), kind="stable")[:_MOST_LEVELS]
    kept = kept[np.argsort(-scores[kept, 0], kind="stable")]
    height = 0.75 / len(tints)
    for n, (bars, tint) in enumerate(zip(scores[kept].T, tints, strict=True)):
        shades = tint if len(tints) > 1 else [POSITIVE if bar > 0 else NEGATIVE for bar in bars]
        ax.barh(np.arange(len(kept)) + (n - (len(tints) - 1) / 2) * height, bars, height, color=shades)
    ax.axvline(0, color=GREY, linewidth=0.7)
    ax.set_yticks(range(len(kept)), [plain(levels[n], 18) for n in kept])
    ax.set_ylim(max(len(kept), 3) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    if len(kept) < len(levels):
        ax.set_title(f"{len(kept)} of {len(levels):,}", loc="right", fontsize=8.5, color=GREY)
