"""Flat views of a model in which its boundaries and margins are exact, however many features it has."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

_POWER_STEPS = 20  # enough for a picture: any direction is valid, the main one is only the most telling
_TRIANGLE = np.array([[-1, 1, 0], [-(3**-0.5), -(3**-0.5), 2 * 3**-0.5]])


class Plane(NamedTuple):
    points: np.ndarray  # where the rows lie
    scores_at: Callable[[np.ndarray], np.ndarray]  # the classes' scores at any points, up to a shift
    x_label: str
    y_label: str


def feature_plane(X: Any, scores_at: Callable[[np.ndarray], np.ndarray], names: list[str]) -> Plane:
    """One or two features as they are. A single one is spread out vertically at random."""
    X = X.toarray() if sparse.issparse(X) else X
    if X.shape[1] == 2:
        return Plane(X, scores_at, names[0], names[1])
    spread = np.random.default_rng(0).random(len(X))
    return Plane(np.column_stack([X, spread]), lambda at: scores_at(at[:, :1]), names[0], "")


def score_plane(X: Any, scores: np.ndarray, labels: list[str]) -> Plane:
    """Two or three classes: the differences between their scores decide everything, and fit in a plane."""
    x_label = f"score of {labels[1]} over {labels[0]}"
    if len(labels) == 3:
        y_label = f"score of {labels[2]} over the other two"
        return Plane(scores @ _TRIANGLE.T, lambda at: at @ np.linalg.pinv(_TRIANGLE).T, x_label, y_label)
    lead = scores[:, 1] - scores[:, 0]
    points = np.column_stack([lead, _remaining_component(X, lead)])
    return Plane(points, lambda at: at[:, :1] * [0, 1], x_label, "main remaining variation")


def most_entangled(scores: np.ndarray, y: np.ndarray, delta: float) -> np.ndarray:
    """The three classes with the most rows inside each other's margins."""
    count = scores.shape[1]
    crowding = np.zeros((count, count))
    np.add.at(crowding, y, scores[np.arange(len(y)), y, np.newaxis] - scores <= delta)
    present = np.bincount(y, minlength=count) > 0
    crowding = crowding + crowding.T + np.outer(present, present)
    np.fill_diagonal(crowding, -np.inf)
    first, second = np.unravel_index(crowding.argmax(), crowding.shape)
    return np.sort([first, second, (crowding[first] + crowding[second]).argmax()])


def _remaining_component(X: Any, known: np.ndarray) -> np.ndarray:
    """The rows' first principal component once ``known`` is regressed out. Sparse X stays sparse."""
    basis, _ = np.linalg.qr(np.column_stack([np.ones(len(known)), known]))
    component = np.random.default_rng(0).normal(size=len(known))
    for _ in range(_POWER_STEPS):
        component = X @ (X.T @ (component - basis @ (basis.T @ component)))
        component -= basis @ (basis.T @ component)
        component /= component.std() or 1.0
    return component
