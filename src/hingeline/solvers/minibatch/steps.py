"""The main loop: score a batch, find its gradient, step, and now and then take the proximal step."""

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix.entries import Storage
from hingeline.solvers.minibatch.drift import has_drifted
from hingeline.solvers.minibatch.gradient import to_slopes
from hingeline.solvers.minibatch.narrow import add_gradient, score_by_class, step_together
from hingeline.solvers.minibatch.proximal import proximal_step
from hingeline.solvers.minibatch.state import (
    BatchSums,
    Iterates,
    Method,
    StepHistory,
    StepResult,
    StepSizes,
    StreamStats,
)
from hingeline.solvers.minibatch.wide import score_by_entry, step_apart


@lean_kernel
def descend(
    X: Storage,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    iterates: Iterates,
    moments: StreamStats,
    method: Method,
    history: StepHistory,
    drift_test: np.ndarray,
    class_shares: np.ndarray,
    slopes: np.ndarray,
    lines: np.ndarray | None,
) -> tuple[float, ...]:
    """One step for each batch of `rows`. `slopes` and `lines` are workspace; wide data has no `lines`.

    Only a stream has `class_shares`, and is tested for drift.
    """
    model, form, tuning = iterates.current, method.form, method.tuning
    row_length = max(moments.entries, 1.0) / moments.rows
    first_leverage = tuning.score_scale * method.learning_rate * (1.0 if form.squared else form.delta)
    for first in range(0, len(rows), method.batch_size):
        part = rows[first : first + method.batch_size]
        if lines is None:
            score_by_entry(X, part, model, slopes)
        else:
            score_by_class(X, part, model, lines, slopes)
        if len(class_shares) and has_drifted(
            X, part, labels, weights, slopes, iterates, method, history, drift_test, class_shares
        ):
            time = max(history.pending, history.time / tuning.drift_rewind)
            history = StepHistory(time, *history[1:7], time)
        batch = to_slopes(slopes, part, labels, weights, history.leverage or first_leverage, method)
        if lines is None:
            sizes = _step_sizes(moments, method, history, batch.size, len(part) * row_length)
            result = step_apart(X, part, model, slopes, moments, method, sizes, batch)
        else:
            sizes = _step_sizes(moments, method, history, batch.size, 0.0)
            add_gradient(X, part, slopes, lines)
            result = step_together(model, slopes[-1], lines, moments, method, sizes, batch)
        history = _advance(history, batch, sizes, result, model.shape[1])
        if history.pending * row_length >= tuning.proximal_entries * len(moments.columns):
            proximal_step(iterates, moments, method, history, slopes)
            history = StepHistory(*history[:3], 0.0, 0.0, 0.0, 0.0, history.average_start)
    return history[:]  # a plain tuple: Numba crashes if Ctrl-C arrives while it builds a named one


@inline
def _step_sizes(
    moments: StreamStats, method: Method, history: StepHistory, size: float, entries: float
) -> StepSizes:
    """The first steps are short enough to be safe even if the gradients of so many `entries` all agree."""
    form, tuning, time, width = method.form, method.tuning, history.time + size, moments.live + 1
    at_start = (max(width, entries) * (form.delta if form.squared else 1.0)) ** 2
    radius = tuning.score_scale * form.delta * method.learning_rate
    adagrad = np.sqrt(width * history.squared_gradient * time + at_start) / radius
    pegasos = method.penalty.l2 * time / 2
    intercept = form.bias * np.sqrt(max(1.0, width / tuning.intercept_columns)) / adagrad
    if method.batch_norm:  # the penalty is on the standardised weights
        return StepSizes(0.0, pegasos + adagrad, intercept)
    return StepSizes(pegasos, adagrad, intercept)


@inline
def _advance(
    old: StepHistory, batch: BatchSums, sizes: StepSizes, step: StepResult, n_outputs: int
) -> StepHistory:
    time, squared_gradient = old.time + batch.size, step.squared_gradient / (batch.size * n_outputs)
    recent = min(1.0, 2 * batch.size / time)  # weighs time t by t, which forgets the large first gradients
    return StepHistory(
        time,
        old.squared_gradient + recent * (squared_gradient - old.squared_gradient),
        step.decrease / batch.squared_slopes if batch.squared_slopes > 0 else old.leverage,
        old.pending + batch.size,
        old.damping + batch.damped_size * step.damping,
        old.constant + batch.size * sizes.constant,
        old.per_variance + batch.size * sizes.per_variance,
        old.average_start,
    )
