"""The one function that judges every contender. It shares no code with the package."""

from typing import Any

import numpy as np


def objective(
    X: Any,
    y: np.ndarray,
    coef: np.ndarray,
    intercept: Any = 0.0,
    sample_weight: Any = 1.0,
    *,
    C: float = 1.0,
    loss: str = "hinge",
    multi_class: str = "weston_watkins",
    delta: float = 1.0,
    penalty: str = "l2",
    l1_ratio: float = 0.5,
    max_norm: float | None = None,
    scale: Any = 1.0,
    **_how_to_solve: Any,
) -> float:
    """P(W, b) in float64. Options are named as in `LinearSVM`; rows of `coef` follow the sorted labels.

    A model outside the feasible set is first scaled into it, where that is possible: down to `max_norm`,
    or, under the hard margin, until its tightest row lies on the margin. The penalty is on `coef * scale`.
    """
    coef = np.atleast_2d(np.asarray(coef, dtype=np.float64))
    if max_norm is not None:
        coef = coef * (max_norm / np.maximum(np.linalg.norm(coef * scale, axis=1, keepdims=True), max_norm))
    y, scores = np.unique(y, return_inverse=True)[1], X @ coef.T + intercept
    if len(coef) > 1 and multi_class != "ovr":  # only differences count, and a huge score would drown them
        for i in np.flatnonzero(np.abs(scores).max(axis=1) > 1e6 * delta):
            scores[i] = X[[i]] @ (coef - coef[y[i]]).T + intercept
    margins = _margins(scores, y, multi_class)
    share = {"l2": 0.0, "l1": 1.0, "elasticnet": l1_ratio}[penalty]
    if float(C) == np.inf:
        return _penalty(coef * scale * (delta / margins.min()), share) if margins.min() > 0 else np.inf
    losses = np.maximum(0.0, delta - margins) ** {"hinge": 1, "squared_hinge": 2}[loss]
    return float(C * np.sum(sample_weight * losses.sum(axis=1))) + _penalty(coef * scale, share)


def _margins(scores: np.ndarray, y: np.ndarray, multi_class: str) -> np.ndarray:
    """For each row, the quantities that should each be at least delta."""
    if scores.shape[1] == 1:
        return np.where(y[:, None] == 1, scores, -scores)
    own = y[:, None] == np.arange(scores.shape[1])
    if multi_class == "ovr":
        return np.where(own, scores, -scores)
    leads = np.where(own, np.inf, scores[own][:, None] - scores)
    return {"weston_watkins": leads, "crammer_singer": leads.min(axis=1, keepdims=True)}[multi_class]


def _penalty(coef: np.ndarray, l1_share: float) -> float:
    return float(l1_share * np.abs(coef).sum() + (1 - l1_share) / 2 * np.square(coef).sum())
