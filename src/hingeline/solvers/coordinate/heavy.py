"""Heavy columns, such as a year or a price beside text, are swept in the way that the intercept is.

Read as they are, they would make all rows nearly parallel. So the sweeps skip them, and read instead a
whitened copy ``H @ T`` that is about as small as the intercept's feature. Its weights ``theta``, with
``w = T @ theta``, stand before the intercept in the model. T also makes the L2 penalty diagonal, and so
small that a proximal term must make up the rest. L1 adds a multiplier for each column.
"""

from typing import Any, NamedTuple

import numpy as np

from hingeline.jit import inline
from hingeline.matrix.simd import greater, lesser, load, store, zeros_for
from hingeline.matrix.storage import row_dot_shrunk
from hingeline.problem.form import Examples, Form, add_row, score

_COLLINEAR = 1e-14  # the least eigenvalue of the columns' correlations
_MOST_LEVERAGE = 100  # mean squares: a row with a larger value counts for less, so it cannot set the scale
_L1_PASSES = 4


class HeavyColumns(NamedTuple):
    columns: np.ndarray
    whitened: np.ndarray  # (rows, columns)
    size: float  # of the intercept's feature
    proximal: np.ndarray  # for each of them: the share of its curvature that is not the penalty's
    normals: np.ndarray  # T's lines, of length 1
    box: np.ndarray  # for L1's multiplier along each of those

    @classmethod
    def none(cls, size: float) -> "HeavyColumns":
        """The intercept alone."""
        return cls(np.empty(0, np.intp), np.empty((0, 0)), size, np.ones(1), np.empty((0, 0)), np.empty(0))


def whitening(
    H: np.ndarray, weights: np.ndarray, mean_square: np.ndarray, centred: bool
) -> tuple[np.ndarray, ...]:
    """The mean to take off, and a T with orthogonal columns that gives the rest unit covariance."""
    weights = weights / np.maximum((H**2 / mean_square).max(axis=1) / _MOST_LEVERAGE, 1.0)
    mean = centred * (weights @ H) / weights.sum()
    covariance = ((H - mean).T * weights) @ (H - mean) / weights.sum()
    deviations = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1.0))[:, None]
    variances, directions = np.linalg.eigh(covariance / deviations / deviations.T)
    T = directions / np.sqrt(np.maximum(variances, _COLLINEAR)) / deviations
    return mean, T @ np.linalg.svd(T)[2].T


@inline
def swept_score(
    data: Examples, form: Form, heavy: HeavyColumns, i: int, w: np.ndarray, threshold: float
) -> Any:
    """Row i's score, with the weights of X's own columns soft-thresholded."""
    if threshold == 0:
        total = score(data, form, i, w)
    else:
        total = row_dot_shrunk(data.X, i, w, threshold) + form.bias * load(w, len(w) - 1)
    first = len(w) - len(heavy.proximal)
    for j in range(len(heavy.columns)):
        total = total + heavy.whitened[i, j] * load(w, first + j)
    return total


@inline
def add_swept_row(
    data: Examples, form: Form, heavy: HeavyColumns, i: int, amount: Any, w: np.ndarray
) -> None:
    """The heavy columns' own weights stay 0, which is how a score skips them."""
    add_row(data, form, i, amount, w)
    first = len(w) - len(heavy.proximal)
    for j in range(len(heavy.columns)):
        store(w, heavy.columns[j], zeros_for(w))
        store(w, first + j, load(w, first + j) + amount * heavy.whitened[i, j])


@inline
def update_l1_multipliers(heavy: HeavyColumns, w: np.ndarray, multipliers: np.ndarray) -> None:
    """Each is the multiplier of a constraint ``w_j = 0``, within a box, and is swept like a row's."""
    first, count = len(w) - len(heavy.proximal), len(heavy.box)
    for step in range(_L1_PASSES * count):
        j, weight = step % count, zeros_for(w)
        for m in range(count):
            weight = weight + heavy.normals[j, m] * load(w, first + m)
        old = load(multipliers, j)
        new = lesser(greater(old + weight, -heavy.box[j]), heavy.box[j])
        store(multipliers, j, new)
        for m in range(count):
            store(w, first + m, load(w, first + m) - heavy.normals[j, m] * (new - old))
