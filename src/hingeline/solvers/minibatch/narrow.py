"""Steps for batches that touch most columns: rows meet one class at a time, and sum into a full gradient."""

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix.storage import Storage, prefetch_row, row_axpy, row_dot
from hingeline.solvers.minibatch.columns import CENTRE, SPREAD
from hingeline.solvers.minibatch.penalty import step_size
from hingeline.solvers.minibatch.records import Columns, Move, Pace, Rule
from hingeline.solvers.minibatch.slopes import OVERSHOOT, Batch

_STEP, _CENTRE, _PRECISION = -1, -2, -3


def workspace(n_features: int, n_scores: int) -> np.ndarray:
    """A line for each class, which holds its weights and then its gradient, and three for the columns."""
    return np.empty((n_scores + 3, n_features))


@inline
def score_by_class(
    X: Storage, rows: np.ndarray, model: np.ndarray, lines: np.ndarray, out: np.ndarray
) -> None:
    """out[: len(rows)] = X[rows] @ model[:-1] + model[-1]"""
    for k in range(model.shape[1]):
        for j in range(lines.shape[1]):
            lines[k, j] = model[j, k]
    for r, i in enumerate(rows):
        prefetch_row(X, rows[min(r + 2, len(rows) - 1)])
        for k in range(model.shape[1]):
            out[r, k] = row_dot(X, i, lines[k]) + model[-1, k]


@inline
def add_gradient(X: Storage, rows: np.ndarray, slopes: np.ndarray, lines: np.ndarray) -> None:
    """lines[:K] = slopes[: len(rows)].T @ X[rows]"""
    for k in range(slopes.shape[1]):
        gradient = lines[k]
        for j in range(len(gradient)):
            gradient[j] = 0.0
        for r, i in enumerate(rows):
            if slopes[r, k] != 0:
                row_axpy(X, i, slopes[r, k], gradient)


@lean_kernel
def step_together(
    model: np.ndarray,
    totals: np.ndarray,
    lines: np.ndarray,
    columns: Columns,
    rule: Rule,
    pace: Pace,
    batch: Batch,
) -> Move:
    """Move against the gradient in `lines`, less far if the batch's rows together would overshoot."""
    steps, centres, precisions = lines[_STEP], lines[_CENTRE], lines[_PRECISION]
    for j in range(len(steps)):
        spread, centres[j] = columns.frame[j, SPREAD] / columns.weight, columns.frame[j, CENTRE]
        steps[j] = step_size(rule, spread, pace.curvature, pace.caution)
        precisions[j] = 1 / spread if spread > 0 else 0.0
    energy = decrease = 0.0
    for k in range(len(totals)):
        gradient, total = lines[k], totals[k]
        energy += rule.fit_intercept * total**2
        decrease += pace.intercept_step * total**2
        for j in range(len(steps)):
            gradient[j] -= centres[j] * total
            energy += precisions[j] * gradient[j] ** 2
            decrease += steps[j] * gradient[j] ** 2
    damping = OVERSHOOT * batch.loss / decrease if decrease > OVERSHOOT * batch.loss else 1.0
    for k in range(len(totals)):
        gradient, shift = lines[k], pace.intercept_step * totals[k]
        for j in range(len(steps)):
            model[j, k] -= damping * steps[j] * gradient[j]
            shift -= centres[j] * steps[j] * gradient[j]
        model[-1, k] -= damping * shift
    return Move(energy / (columns.live + 1), decrease, damping)
