"""What a model has learnt: its strongest features for each class, as bars or as images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from hingeline.estimators.parts import Parts
from hingeline.estimators.validation import check_features
from hingeline.plots.style import GREY, INK, NEGATIVE, POSITIVE, grid, plain, tidy
from hingeline.plots.subject import class_numbers, column_labels, encoded, subject

Panels = list[tuple[str, np.ndarray]]  # a title and weights for each

MOST_CLASSES = 30  # panels drawn unless classes are named
_SIGNED = LinearSegmentedColormap.from_list("signed", ["#9c4f00", NEGATIVE, "white", POSITIVE, "#0a3470"])
_SIDES, _PROBED_ROWS = range(8, 257), 200
_PIXEL_CORRELATION = 0.1  # how much more alike neighbours must be than distant pixels


def features(
    model: Any,
    X: Any = None,
    *,
    top: int = 10,
    classes: Sequence[Any] | None = None,
    feature_names: Sequence[Any] | None = None,
    image_shape: tuple[int, int] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw one panel for each class: its ``top`` strongest weights, or all of them as an image.

    With ``X``, each bar is multiplied by its column's standard deviation, so that units do not decide the
    ranking, and square images are recognised without ``image_shape``. A given ``figure`` is resized to suit.
    """
    whole = subject(model, feature_names, multilabel=True)
    count, width = whole.estimator.coef_.shape
    if top < 1:
        raise ValueError(f"top must be at least 1, not {top}.")
    if image_shape and (len(image_shape) != 2 or math.prod(image_shape) != width):
        raise ValueError(
            f"image_shape must be a height and a width that hold {width} pixels, not {image_shape}."
        )
    X = None if X is None else check_features(whole.estimator, encoded(model, X), reset=False)
    image_shape = image_shape or (None if X is None else _square_image(X))
    panels = _panels(whole, classes)
    figure = figure or pyplot.figure()
    caption = _images(figure, panels, image_shape) if image_shape else _bars(figure, panels, whole, X, top)
    if classes is None and len(panels) < count:
        caption += f" (the first {len(panels)} of {count} classes)"
    figure.supxlabel(caption, fontsize=10, color=GREY)
    return figure


def _panels(model: Parts, classes: Sequence[Any] | None) -> Panels:
    coef, names = model.estimator.coef_, model.class_names
    chosen = np.arange(min(len(names), MOST_CLASSES)) if classes is None else class_numbers(model, classes)
    if not len(chosen):
        raise ValueError("Name at least one class.")
    if coef.shape[0] < len(names):
        return [(f"{plain(names[1])} against {plain(names[0])}", coef[0])]
    lines = coef[chosen].toarray() if sparse.issparse(coef) else coef[chosen]
    return [(plain(names[k]), line) for k, line in zip(chosen, lines, strict=True)]


def _images(figure: Figure, panels: Panels, shape: tuple[int, int]) -> str:
    side = max(1.7, 3.5 / len(panels))
    for ax, (title, weights) in zip(grid(figure, len(panels), 5, side, side + 0.25), panels, strict=True):
        _draw_image(ax, title, weights.reshape(shape))
    return "weight of each pixel: blue for the class, orange against"


def _bars(figure: Figure, panels: Panels, model: Parts, X: Any, top: int) -> str:
    spread = 1.0 if X is None else np.sqrt(StandardScaler(with_mean=False).fit(X).var_)
    # A long title needs the room above the features' names too.
    align = "right" if len(panels) > 1 and any(len(title) > 16 for title, _ in panels) else "left"
    height = 0.75 + 0.2 * min(top, model.estimator.coef_.shape[1])
    for ax, (title, weights) in zip(grid(figure, len(panels), 3, 3.6, height), panels, strict=True):
        strengths = weights * spread
        columns = _strongest(strengths, top)
        _draw_bars(ax, title, strengths[columns], column_labels(model, columns), align)
    return f"change in score when a feature grows by {'1' if X is None else 'one standard deviation'}"


def _strongest(strengths: np.ndarray, top: int) -> np.ndarray:
    """The columns of the largest non-zero magnitudes, largest first."""
    sizes = np.abs(strengths)
    columns = np.argpartition(-sizes, min(top, len(sizes)) - 1)[:top]
    columns = columns[np.argsort(-sizes[columns], kind="stable")]
    return columns[sizes[columns] > 0]


def _draw_bars(ax: Axes, title: str, strengths: np.ndarray, names: list[str], align: str) -> None:
    lines = np.arange(len(names))
    ax.barh(lines, strengths, height=0.7, color=[POSITIVE if value > 0 else NEGATIVE for value in strengths])
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_yticks(lines, names)
    ax.invert_yaxis()
    ax.locator_params(axis="x", nbins=4)
    tidy(ax, title if len(names) else f"{title}: all weights are 0", align=align)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)


def _draw_image(ax: Axes, title: str, weights: np.ndarray) -> None:
    # A few border pixels that are rarely lit get huge weights, which would wash out the picture.
    extent = np.quantile(np.abs(weights), 0.99) or np.abs(weights).max() or 1.0
    ax.imshow(weights, cmap=_SIGNED, vmin=-extent, vmax=extent, interpolation="none")
    ax.set_title(title, color=INK, fontsize=10, fontweight="bold")
    ax.set_axis_off()


def _square_image(X: Any) -> tuple[int, int] | None:
    """The shape, if the columns fill a square in which neighbours, across and down, vary together."""
    side = math.isqrt(X.shape[1])
    if side not in _SIDES or side * side != X.shape[1]:
        return None
    rows = X[:: max(1, X.shape[0] // _PROBED_ROWS)]
    rows = rows.toarray() if sparse.issparse(rows) else rows
    rows = rows - rows.mean(axis=0)
    # In a spectrum, or a table with one common factor, half a line away is at least as alike as a whole one.
    across, down, apart = ((rows[:, lag:] * rows[:, :-lag]).mean() for lag in (1, side, side // 2))
    return (side, side) if min(across, down) - max(apart, 0) > _PIXEL_CORRELATION * rows.var() else None
