"""The work that touches every weight: the penalty, the norm bound and the average.

It is done once for many steps, so that a step on sparse rows touches only their columns.
"""

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.solvers.minibatch.moments import centre, second_moment, squared_scale
from hingeline.solvers.minibatch.state import WEIGHT, Iterates, Method, StepHistory, StepSizes, StreamStats

_NORM_ITERATIONS = 8
_NORM_TOLERANCE = 1e-9


@inline
def step_size(sizes: StepSizes, variance: float) -> float:
    """A column's step, per row. One that never varies has no gradient, and takes none."""
    return 1 / (sizes.constant + sizes.per_variance * variance) if variance else 0.0


@inline
def average_share(method: Method, history: StepHistory) -> float:
    """The iterate's share in the average, for the pending time."""
    span = history.time - history.average_start
    return 1 - (1 - history.pending / span) ** method.tuning.average_power if span > history.pending else 1.0


@lean_kernel
def proximal_step(
    iterates: Iterates, moments: StreamStats, method: Method, history: StepHistory, work: np.ndarray
) -> None:
    """Take the proximal step that is owed for `history.pending`, and add the result to the average."""
    current, average = iterates.current, iterates.average
    memory = max(0.0, 1 - history.pending / history.time)
    share = average_share(method, history)
    bounded = method.penalty.max_norm < np.inf
    move_origin(current, moments, method, 1.0)
    for j in range(len(current) - 1):
        if moments.columns[j, WEIGHT] == 0:
            continue
        step, unit = _pending_step(moments, method, history, j)
        if method.penalty.l1 > 0:
            _threshold(iterates, j, step * method.penalty.l1 * np.sqrt(unit), memory)
        shrink = 1 / (1 + step * method.penalty.l2 * unit)
        for k in range(current.shape[1]):
            current[j, k] *= shrink
            if not bounded:
                average[j, k] += share * (current[j, k] - average[j, k])
    if bounded:
        _bound_norms(current, moments, method, history, work)
    move_origin(current, moments, method, -1.0)
    for j in range(0 if bounded else len(current) - 1, len(current)):
        for k in range(current.shape[1]):
            average[j, k] += share * (current[j, k] - average[j, k])


@inline
def _pending_step(moments: StreamStats, method: Method, history: StepHistory, j: int) -> tuple[float, float]:
    """The sum of a column's pending steps, and the squared unit in which its weights are penalised."""
    sizes = StepSizes(history.constant / history.pending, history.per_variance / history.pending, 0.0)
    step = step_size(sizes, second_moment(moments, method, j))
    return history.damping * step, squared_scale(moments, j) if method.batch_norm else 1.0


@inline
def move_origin(model: np.ndarray, moments: StreamStats, method: Method, direction: float) -> None:
    """Turn the intercept into the score at the centre, which a change of weights must keep, or back."""
    for j in moments.centred:
        for k in range(model.shape[1]):
            model[-1, k] += direction * centre(moments, method, j) * model[j, k]


@inline
def _threshold(iterates: Iterates, j: int, amount: float, memory: float) -> None:
    """Cumulative L1 (Tsuruoka, Tsujii and Ananiadou 2009), with a fading memory.

    Penalty that a zero weight did not need is kept, so that one noisy gradient does not revive it.
    """
    allowed = iterates.l1_allowed[j] = memory * iterates.l1_allowed[j] + amount
    for k in range(iterates.current.shape[1]):
        unpenalised = iterates.current[j, k] + memory * iterates.l1_taken[j, k]
        if abs(unpenalised) <= allowed:
            iterates.l1_taken[j, k], iterates.current[j, k] = unpenalised, 0.0
        else:
            iterates.l1_taken[j, k] = allowed if unpenalised > 0 else -allowed
            iterates.current[j, k] = unpenalised - iterates.l1_taken[j, k]


@inline
def _bound_norms(
    model: np.ndarray, moments: StreamStats, method: Method, history: StepHistory, work: np.ndarray
) -> None:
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
            step, unit = _pending_step(moments, method, history, j)
            for k in range(len(strength)):
                shrink = 1 / (1 + step * unit * strength[k])
                square = unit * (shrink * model[j, k]) ** 2
                squares[k] += square
                slopes[k] += square * shrink * step * unit
        outside = False
        for k in range(len(strength)):
            excess = np.sqrt(squares[k]) / method.penalty.max_norm - 1
            if excess > _NORM_TOLERANCE and slopes[k] > 0:
                strength[k] += excess * squares[k] / slopes[k]
                outside = True
        if not outside:
            if iteration == 0:
                return
            break
    for j in range(len(model) - 1):
        step, unit = _pending_step(moments, method, history, j)
        for k in range(len(strength)):
            model[j, k] /= 1 + step * unit * strength[k]
