"""Gradient steps on the loss. Column j moves by its batch's summed gradient times

    1 / (curvature + caution * variance_j),    curvature = l2 t / 2,    caution ~ sqrt(d * energy * t)

at time t: the step that strong convexity allows, or AdaGrad's on standardised columns, whichever is shorter.
"""

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix.storage import Storage
from hingeline.solvers.minibatch.narrow import add_gradient, score_by_class, step_together
from hingeline.solvers.minibatch.penalty import settle
from hingeline.solvers.minibatch.records import Clock, Columns, Iterate, Move, Pace, Rule
from hingeline.solvers.minibatch.slopes import Batch, to_slopes
from hingeline.solvers.minibatch.wide import score_by_entry, step_apart

_TRAVEL = 2.0  # the scores' standard deviation that steps are sized for, in margins
_INTERCEPT_COLUMNS = 100  # the intercept moves as if there were no more columns than this
_ENTRIES_PER_SETTLING = 8  # per column, so that settling costs less than the steps


@lean_kernel
def descend(
    X: Storage,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    iterate: Iterate,
    columns: Columns,
    rule: Rule,
    clock: Clock,
    slopes: np.ndarray,
    lines: np.ndarray | None,
) -> tuple[float, ...]:
    """One step for each batch of `rows`. `slopes` and `lines` are workspace; wide data has no `lines`."""
    model, row_length = iterate.current, max(columns.entries, 1.0) / columns.rows
    first_leverage = _TRAVEL * rule.learning_rate * (1.0 if rule.squared else rule.delta)
    for first in range(0, len(rows), rule.batch_size):
        part = rows[first : first + rule.batch_size]
        if lines is None:
            score_by_entry(X, part, model, slopes)
        else:
            score_by_class(X, part, model, lines, slopes)
        batch = to_slopes(slopes, part, labels, weights, clock.leverage or first_leverage, rule)
        if lines is None:
            pace = _pace(columns, rule, clock, batch, len(part) * row_length)
            move = step_apart(X, part, model, slopes, columns, rule, pace, batch)
        else:
            pace = _pace(columns, rule, clock, batch, 0.0)
            add_gradient(X, part, slopes, lines)
            move = step_together(model, slopes[-1], lines, columns, rule, pace, batch)
        clock = _advance(clock, batch, pace, move, model.shape[1])
        if clock.pending * row_length >= _ENTRIES_PER_SETTLING * len(columns.frame):
            settle(iterate, columns, rule, clock, slopes)
            clock = Clock(clock.time, clock.energy, clock.leverage, 0.0, 0.0, 0.0, 0.0)
    return clock[:]  # a plain tuple: Numba crashes if Ctrl-C arrives while it builds a named one


@inline
def _pace(columns: Columns, rule: Rule, clock: Clock, batch: Batch, unwatched_entries: float) -> Pace:
    """The first steps are short enough to be safe even if the `unwatched_entries` all pull one way."""
    time, width = clock.time + batch.size, columns.live + 1
    at_start = (max(width, unwatched_entries) * (rule.delta if rule.squared else 1.0)) ** 2
    caution = np.sqrt(width * clock.energy * time + at_start) / (_TRAVEL * rule.delta * rule.learning_rate)
    intercept_step = rule.fit_intercept * np.sqrt(max(1.0, width / _INTERCEPT_COLUMNS)) / caution
    return Pace(rule.l2 * time / 2, caution, intercept_step)


@inline
def _advance(clock: Clock, batch: Batch, pace: Pace, move: Move, n_scores: int) -> Clock:
    time = clock.time + batch.size
    recent = min(1.0, 2 * batch.size / time)  # weighs time t by t, which forgets the large first gradients
    return Clock(
        time,
        clock.energy + recent * (move.energy / (batch.size * n_scores) - clock.energy),
        move.decrease / batch.squared_slopes if batch.squared_slopes > 0 else clock.leverage,
        clock.pending + batch.size,
        clock.damping + batch.damped_size * move.damping,
        clock.curvature + batch.size * pace.curvature,
        clock.caution + batch.size * pace.caution,
    )
