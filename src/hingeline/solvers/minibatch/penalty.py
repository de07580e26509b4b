"""The work that touches every weight: the penalty, the norm bound and the average.

It is done once for many steps, so that a step on sparse rows touches only their columns.
"""

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.solvers.minibatch.columns import CENTRE, SPREAD, squared_scale
from hingeline.solvers.minibatch.records import Clock, Columns, Iterate, Rule

_RECENCY = 3  # the average weighs the model at time t by t ** (_RECENCY - 1)
_NORM_ITERATIONS = 8
_NORM_TOLERANCE = 1e-9


@inline
def step_size(rule: Rule, spread: float, curvature: float, caution: float) -> float:
    """A column's step, per row. One that never varies has no gradient, and takes none."""
    if spread == 0:
        return 0.0
    return 1 / (curvature * (spread if rule.batch_norm else 1.0) + caution * spread)


@lean_kernel
def settle(iterate: Iterate, columns: Columns, rule: Rule, clock: Clock, work: np.ndarray) -> None:
    """Take the proximal step that is owed for `clock.pending`, and add the result to the average."""
    current, average = iterate.current, iterate.average
    memory = max(0.0, 1 - clock.pending / clock.time)
    share = 1 - memory**_RECENCY
    bounded = rule.max_norm < np.inf
    move_origin(current, columns, 1.0)
    for j in range(len(current) - 1):
        reach, unit = _reach(columns, rule, clock, j)
        if rule.l1 > 0:
            _threshold(iterate, j, reach * rule.l1 * np.sqrt(unit), memory)
        shrink = 1 / (1 + reach * rule.l2 * unit)
        for k in range(current.shape[1]):
            current[j, k] *= shrink
            if not bounded:
                average[j, k] += share * (current[j, k] - average[j, k])
    if bounded:
        _bound_norms(current, columns, rule, clock, work)
    move_origin(current, columns, -1.0)
    for j in range(0 if bounded else len(current) - 1, len(current)):
        for k in range(current.shape[1]):
            average[j, k] += share * (current[j, k] - average[j, k])


@inline
def _reach(columns: Columns, rule: Rule, clock: Clock, j: int) -> tuple[float, float]:
    """The sum of a column's pending steps, and the squared unit in which its weights are penalised."""
    spread = columns.frame[j, SPREAD] / columns.weight
    step = step_size(rule, spread, clock.curvature / clock.pending, clock.caution / clock.pending)
    return clock.damping * step, squared_scale(columns, j) if rule.batch_norm else 1.0


@inline
def move_origin(model: np.ndarray, columns: Columns, direction: float) -> None:
    """Turn the intercept into the score at the centre, which a change of weights must keep, or back."""
    for j in columns.centred:
        for k in range(model.shape[1]):
            model[-1, k] += direction * columns.frame[j, CENTRE] * model[j, k]


@inline
def _threshold(iterate: Iterate, j: int, amount: float, memory: float) -> None:
    """Cumulative L1 (Tsuruoka, Tsujii and Ananiadou 2009), with a fading memory.

    Penalty that a zero weight did not need is kept, so that one noisy gradient does not revive it.
    """
    allowed = iterate.l1_allowed[j] = memory * iterate.l1_allowed[j] + amount
    for k in range(iterate.current.shape[1]):
        unpenalised = iterate.current[j, k] + memory * iterate.l1_taken[j, k]
        if abs(unpenalised) <= allowed:
            iterate.l1_taken[j, k], iterate.current[j, k] = unpenalised, 0.0
        else:
            iterate.l1_taken[j, k] = allowed if unpenalised > 0 else -allowed
            iterate.current[j, k] = unpenalised - iterate.l1_taken[j, k]


@inline
def _bound_norms(model: np.ndarray, columns: Columns, rule: Rule, clock: Clock, work: np.ndarray) -> None:
    """Project each class onto the ball. Steps differ by column, so rescaling would not reach the optimum.

    The projection is extra L2 of a strength that Newton's method finds, on the reciprocal of the norm.
    """
    strength, squares, slopes = work[0], work[1], work[2]
    for k in range(len(strength)):
        strength[k] = 0.0
    for iteration in range(_NORM_ITERATIONS):
        for k in range(len(strength)):
            squares[k] = slopes[k] = 0.0
        for j in range(len(model) - 1):
            reach, unit = _reach(columns, rule, clock, j)
            for k in range(len(strength)):
                shrink = 1 / (1 + reach * unit * strength[k])
                square = unit * (shrink * model[j, k]) ** 2
                squares[k] += square
                slopes[k] += square * shrink * reach * unit
        outside = False
        for k in range(len(strength)):
            excess = np.sqrt(squares[k]) / rule.max_norm - 1
            if excess > _NORM_TOLERANCE and slopes[k] > 0:
                strength[k] += excess * squares[k] / slopes[k]
                outside = True
        if not outside:
            if iteration == 0:
                return
            break
    for j in range(len(model) - 1):
        reach, unit = _reach(columns, rule, clock, j)
        for k in range(len(strength)):
            model[j, k] /= 1 + reach * unit * strength[k]
