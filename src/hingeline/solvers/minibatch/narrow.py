"""Steps for batches that touch most columns: rows meet one class at a time, and sum into a full gradient."""

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix.entries import Storage
from hingeline.matrix.storage import prefetch_row, row_axpy, row_dot
from hingeline.solvers.minibatch.moments import centre, second_moment
from hingeline.solvers.minibatch.proximal import step_size
from hingeline.solvers.minibatch.state import BatchSums, Method, StepResult, StepSizes, StreamStats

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
    moments: StreamStats,
    method: Method,
    sizes: StepSizes,
    batch: BatchSums,
) -> StepResult:
    """Move against the gradient in `lines`, less far if the batch's rows together would overshoot."""
    steps, centres, precisions = lines[_STEP], lines[_CENTRE], lines[_PRECISION]
    for j in range(len(steps)):
        variance, centres[j] = second_moment(moments, method, j), centre(moments, method, j)
        steps[j] = step_size(sizes, variance)
        precisions[j] = 1 / variance if variance > 0 else 0.0
    squared_gradient = decrease = 0.0
    for k in range(len(totals)):
        gradient, total = lines[k], totals[k]
        squared_gradient += method.form.bias * total**2
        decrease += sizes.intercept * total**2
        for j in range(len(steps)):
            gradient[j] -= centres[j] * total
            squared_gradient += precisions[j] * gradient[j] ** 2
            decrease += steps[j] * gradient[j] ** 2
    longest = method.tuning.overshoot * batch.loss
    damping = longest / decrease if decrease > longest else 1.0
    for k in range(len(totals)):
        gradient, shift = lines[k], sizes.intercept * totals[k]
        for j in range(len(steps)):
            model[j, k] -= damping * steps[j] * gradient[j]
            shift -= centres[j] * steps[j] * gradient[j]
        model[-1, k] -= damping * shift
    return StepResult(squared_gradient / (moments.live + 1), decrease, damping)
