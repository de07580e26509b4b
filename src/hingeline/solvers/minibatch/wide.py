"""Steps for batches that touch few columns: each row changes its own columns, for all classes at once.

Such rows hardly overlap, so each one's effect is measured alone.
"""

import numpy as np

from hingeline.jit import inline
from hingeline.matrix.storage import Storage, column, entry, prefetch_row, row_dot, span
from hingeline.solvers.minibatch.columns import CENTRE, SPREAD
from hingeline.solvers.minibatch.penalty import move_origin, step_size
from hingeline.solvers.minibatch.records import Columns, Move, Pace, Rule
from hingeline.solvers.minibatch.slopes import Batch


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
    columns: Columns,
    rule: Rule,
    pace: Pace,
    batch: Batch,
) -> Move:
    """model -= steps * (X1[rows] - centre).T @ slopes, with the centre's part taken once for all rows."""
    totals, decrease = slopes[-1], 0.0
    move_origin(model, columns, 1.0)
    _subtract(model[-1], pace.intercept_step, totals)
    for j in columns.centred:
        step = step_size(rule, columns.frame[j, SPREAD] / columns.weight, pace.curvature, pace.caution)
        _subtract(model[j], -step * columns.frame[j, CENTRE], totals)
    for r, i in enumerate(rows):
        square = 0.0
        for slope in slopes[r]:
            square += slope * slope
        if square > 0:
            decrease += square * (
                pace.intercept_step + _step_row(X, i, model, slopes[r], columns, rule, pace)
            )
    move_origin(model, columns, -1.0)
    return Move(batch.squared_slopes, decrease, 1.0)


@inline
def _step_row(
    X: Storage, i: int, model: np.ndarray, slopes: np.ndarray, columns: Columns, rule: Rule, pace: Pace
) -> float:
    """Move the weights of one row's entries. Returns what these add to the row's leverage."""
    per_weight, first, leverage = 1 / columns.weight, slopes[0], 0.0
    start, stop = span(X, i)
    for p in range(start, stop):
        j, value = column(X, p), entry(X, i, p)
        step = step_size(rule, columns.frame[j, SPREAD] * per_weight, pace.curvature, pace.caution)
        leverage += step * (value - columns.frame[j, CENTRE]) ** 2
        if len(slopes) == 1:
            model[j, 0] -= step * value * first
        else:
            _subtract(model[j], step * value, slopes)
    return leverage


@inline
def _subtract(line: np.ndarray, amount: float, slopes: np.ndarray) -> None:
    for k in range(len(slopes)):
        line[k] -= amount * slopes[k]
