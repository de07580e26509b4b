"""The boundary between the classes, with its margins and support vectors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length

from hingeline.estimators.parts import Parts
from hingeline.estimators.scoring import linear_scores
from hingeline.estimators.validation import check_features
from hingeline.metrics import leads
from hingeline.plots import planes
from hingeline.plots.style import COLOURS, INK, colour, new_axes, plain, tidy
from hingeline.plots.subject import class_numbers, column_labels, encoded, subject

HEIGHT = 5.6  # inches
MOST_ROWS = 2000
_FEWEST_OF_A_CLASS = 30  # a sample keeps this many, so that rare classes stay visible
_ON_MARGIN = 1.001  # a fit at the default tolerance leaves its margin rows about this close
_GRID, _STRIPS = 400, 20


class _Inputs(NamedTuple):
    """One or two columns that can serve as the axes."""

    points: Any
    names: list[str]
    encode: Callable[[np.ndarray], Any]  # from points to the linear model's features


def boundary(
    model: Any,
    X: Any,
    y: Any,
    *,
    classes: Sequence[Any] | None = None,
    feature_names: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows, the boundary and the margins, and ring the rows on or inside a margin.

    With one or two features the axes are the features. With more they are differences of scores, in which
    the lines between two or three classes are exact: ``classes``, or else the three most entangled.
    A ``Pipeline`` that takes one or two numeric columns is drawn on those, where its boundary may be curved.
    """
    inputs = _inputs(model, X, feature_names)
    whole = subject(model, None if inputs else feature_names)
    estimator = whole.estimator
    X, y = check_features(estimator, encoded(model, X), reset=False), class_numbers(whole, y)
    check_consistent_length(X, y)
    if inputs is None and X.shape[1] <= 2:
        inputs = _Inputs(X, column_labels(whole, range(X.shape[1])), lambda points: points)
    shown = _shown_classes(whole, classes, X, y, is_flat=inputs is not None)
    candidates = np.flatnonzero(np.isin(y, shown))
    if not len(candidates):
        raise ValueError("No row belongs to the classes to be shown.")
    rows = candidates[_sample(y[candidates])]
    ax = new_axes(ax, HEIGHT)
    inputs = inputs and inputs._replace(points=inputs.points[rows])
    title = [_draw(ax, whole, X[rows].astype(np.float64), y[rows], shown, inputs)]
    if len(shown) < len(estimator.classes_):
        title.append(f"{len(shown)} of {len(estimator.classes_)} classes")
    if len(rows) < len(candidates):
        title.append(f"{len(rows):,} of {len(candidates):,} rows")
    tidy(ax, ", ".join(title), ax.get_xlabel(), ax.get_ylabel())
    return ax


def _inputs(model: Any, X: Any, names: Sequence[Any] | None) -> _Inputs | None:
    """A pipeline's own columns, if they are one or two of numbers."""
    if not isinstance(model, Pipeline) or np.shape(X)[1:] not in ((1,), (2,)):
        return None
    if (points := np.asarray(X)).dtype.kind not in "fiu":
        return None
    columns = list(getattr(X, "columns", []))

    def encode(at: np.ndarray) -> Any:
        given = type(X)(dict(zip(columns, at.T, strict=True))) if columns else at
        return check_features(subject(model).estimator, encoded(model, given), reset=False)

    names = columns or [f"x{n}" for n in range(points.shape[1])] if names is None else names
    if len(names) != points.shape[1]:
        raise ValueError(f"X has {points.shape[1]} columns, but feature_names has {len(names)}.")
    return _Inputs(points.astype(np.float64), list(map(plain, names)), encode)


def _draw(ax: Axes, model: Parts, X: Any, y: np.ndarray, shown: np.ndarray, inputs: _Inputs | None) -> str:
    """Draw these rows and classes, and say what the picture holds."""
    estimator, labels = model.estimator, [plain(model.class_names[k]) for k in shown]
    coef, intercept = (part[shown] for part in _one_row_per_class(estimator))
    scores = linear_scores(X, coef, intercept)
    one_vs_rest = estimator.multi_class == "ovr" and len(estimator.classes_) > 2
    if inputs:
        points, names, encode = inputs
        plane = planes.feature_plane(points, lambda at: linear_scores(encode(at), coef, intercept), names)
    else:
        plane = planes.score_plane(X, scores, labels)
    # One-vs-rest margins bound the scores themselves, which a plane of their differences does not hold.
    with_margins = inputs is not None or not one_vs_rest
    _frame(ax, plane, radius=0 if inputs else 1.5 * estimator.delta)
    threshold = getattr(estimator, "threshold_", 0.0)
    _draw_regions(ax, plane, estimator.delta if with_margins else None, one_vs_rest, threshold)
    margins = _smallest_margins(scores, y[:, np.newaxis] == shown, one_vs_rest)
    _draw_rows(ax, plane.points, np.searchsorted(shown, y), margins <= estimator.delta * _ON_MARGIN)
    _legend(ax, labels, with_margins)
    return "Boundary and margins" if with_margins else "Boundary"


def _one_row_per_class(estimator: Any) -> tuple[np.ndarray, np.ndarray]:
    """A two-class score is the lead of the second class over a first that always scores 0."""
    if len(estimator.coef_) > 1:
        return estimator.coef_, estimator.intercept_
    return np.pad(estimator.coef_, ((1, 0), (0, 0))), np.pad(estimator.intercept_, (1, 0))


def _shown_classes(model: Parts, classes: Any, X: Any, y: np.ndarray, is_flat: bool) -> np.ndarray:
    estimator = model.estimator
    if classes is not None:
        shown = np.unique(class_numbers(model, classes))
        if len(shown) < 2 or (len(shown) > 3 and not is_flat):
            raise ValueError(
                f"Name two or three classes, not {len(shown)}: a plane holds the boundaries of no more."
            )
        return shown
    if len(estimator.classes_) <= (COLOURS if is_flat else 3):
        return np.arange(len(estimator.classes_))
    rows = _sample(y)
    scores = linear_scores(X[rows], estimator.coef_, estimator.intercept_)
    return planes.most_entangled(scores, y[rows], estimator.delta)


def _sample(y: np.ndarray) -> np.ndarray:
    """About ``MOST_ROWS`` row numbers, shuffled so that no class is painted over another."""
    random, sizes = np.random.default_rng(0), np.bincount(y)
    fewest = min(_FEWEST_OF_A_CLASS, MOST_ROWS / np.count_nonzero(sizes))
    chance = np.maximum(MOST_ROWS / len(y), fewest / sizes[y])
    return random.permutation(np.flatnonzero(random.random(len(y)) < chance))


def _smallest_margins(scores: np.ndarray, own: np.ndarray, one_vs_rest: bool) -> np.ndarray:
    return np.where(own, scores, -scores).min(axis=1) if one_vs_rest else leads(scores)[own]


def _frame(ax: Axes, plane: planes.Plane, radius: float) -> None:
    """Show the rows and at least ``radius`` around the origin, but let no far outlier squeeze the rest."""
    for values, limits in zip(plane.points.T, ("xlim", "ylim"), strict=True):
        low, high = np.quantile(values, [0.05, 0.95])
        fence = (high - low) / 2 or np.inf
        low, high = max(values.min(), low - fence), min(values.max(), high + fence)
        if radius:
            low, high = min(low, -radius), max(high, radius)
        border = (high - low) / 20 or 1.0
        ax.set(**{limits: (low - border, high + border)})
    ax.set(xlabel=plane.x_label, ylabel=plane.y_label)
    if not plane.y_label:
        ax.set_yticks([])


def _draw_regions(
    ax: Axes, plane: planes.Plane, delta: float | None, one_vs_rest: bool, threshold: float
) -> None:
    grid = np.meshgrid(np.linspace(*ax.get_xlim(), _GRID), np.linspace(*ax.get_ylim(), _GRID))
    strips = np.array_split(np.dstack(grid).reshape(-1, 2), _STRIPS)  # a pipeline may make many features
    scores = np.concatenate(list(map(plane.scores_at, strips))).reshape(_GRID, _GRID, -1)
    heights = scores if one_vs_rest else leads(scores)
    ahead = leads(scores - [0, threshold] if threshold else scores)
    for k in np.flatnonzero(ahead.max(axis=(0, 1)) > 0).tolist():
        tint = colour(k)
        ax.contourf(*grid, ahead[..., k], [0, np.inf], colors=[tint], alpha=0.05)
        ax.contour(*grid, ahead[..., k], [0], colors=[INK], linewidths=1.3, zorder=3)
        if delta:
            clear = np.minimum(heights[..., k] - delta, ahead[..., k])
            ax.contourf(*grid, clear, [0, np.inf], colors=[tint], alpha=0.1)
            ax.contour(*grid, heights[..., k], [delta], colors=[tint], linewidths=1.1, linestyles="dashed")


def _draw_rows(ax: Axes, points: np.ndarray, places: np.ndarray, ringed: np.ndarray) -> None:
    area = float(np.clip(700 / np.sqrt(len(points)), 12, 42))
    colours = np.array([colour(k) for k in places])
    x, y = points.T
    ax.scatter(x[~ringed], y[~ringed], area * 0.7, colours[~ringed], alpha=0.65, linewidths=0)
    ax.scatter(x[ringed], y[ringed], area, colours[ringed], edgecolors=INK, linewidths=area / 35, zorder=2)


def _legend(ax: Axes, labels: list[str], with_margins: bool) -> None:
    entries = [(Line2D([], [], ls="", marker="o", color=colour(k)), label) for k, label in enumerate(labels)]
    entries.append((Line2D([], [], ls="", marker="o", color=INK, fillstyle="none"), "on or inside a margin"))
    entries += [(Line2D([], [], ls="--", lw=1.1, color=INK), "margin")] * with_margins
    handles, texts = zip(*entries, strict=True)
    across = 5 if max(map(len, labels)) <= 14 else 2
    below: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.11)}
    ax.legend(handles, texts, **below, ncols=across, frameon=False, fontsize=9)
