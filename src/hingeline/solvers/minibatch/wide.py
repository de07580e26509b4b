"""Steps for batches that touch few columns: each row changes its own columns, for all classes at once.

Such rows hardly overlap, so each one's effect is measured alone.
"""

import numpy as np

from hingeline.jit import inline
from hingeline.matrix.entries import Storage, column, entry, span
from hingeline.matrix.storage import prefetch_row, row_dot
from hingeline.solvers.minibatch.moments import centre, second_moment
from hingeline.solvers.minibatch.proximal import move_origin, step_size
from hingeline.solvers.minibatch.state import BatchSums, Method, StepResult, StepSizes, StreamStats


@inline
def score_by_entry(X: Storage, rows: np.ndarray, model: np.ndarray, out: np.ndarray) -> None:
    """out[: len(rows)] = X[rows] @ model[:-1] + model[-1]"""
    for r, i in enumerate(rows):
        prefetch_row(X, rows[min(r + 1, len(rows) - 1)])
        scores = out[r]
        for k in range(len(scores)):
            scores[k] = model[-1, k]
        if len(scores) == 1:
            scores[0] += row_dot(X, i, model.reshape(model.size))
            continue
        start, stop = span(X, i)
        for p in range(start, stop):
            value, line = entry(X, i, p), model[column(X, p)]
            for k in range(len(scores)):
                scores[k] += value * line[k]


@inline
def step_apart(
    X: Storage,
    rows: np.ndarray,
    model: np.ndarray,
    slopes: np.ndarray,
    moments: StreamStats,
    method: Method,
    sizes: StepSizes,
    batch: BatchSums,
) -> StepResult:
    """model -= steps * (X1[rows] - centre).T @ slopes, with the centre's part taken once for all rows."""
    totals, decrease = slopes[-1], 0.0
    move_origin(model, moments, method, 1.0)
    _subtract(model[-1], sizes.intercept, totals)
    for j in moments.centred:
        step = step_size(sizes, second_moment(moments, method, j))
        _subtract(model[j], -step * centre(moments, method, j), totals)
    for r, i in enumerate(rows):
        square = 0.0
        for slope in slopes[r]:
            square += slope * slope
        if square > 0:
            decrease += square * (sizes.intercept + _step_row(X, i, model, slopes[r], moments, method, sizes))
    move_origin(model, moments, method, -1.0)
    return StepResult(batch.squared_slopes, decrease, 1.0)


@inline
def _step_row(
    X: Storage,
    i: int,
    model: np.ndarray,
    slopes: np.ndarray,
    moments: StreamStats,
    method: Method,
    sizes: StepSizes,
) -> float:
    """Move the weights of one row's entries. Returns what these add to the row's leverage."""
    first, leverage = slopes[0], 0.0
    start, stop = span(X, i)
    for p in range(start, stop):
        j, value = column(X, p), entry(X, i, p)
        step = step_size(sizes, second_moment(moments, method, j))
        leverage += step * (value - centre(moments, method, j)) ** 2
        if len(slopes) == 1:
            model[j, 0] -= step * value * first
        else:
            _subtract(model[j], step * value, slopes)
    return leverage


@inline
def _subtract(line: np.ndarray, amount: float, slopes: np.ndarray) -> None:
    for k in range(len(slopes)):
        line[k] -= amount * slopes[k]
