"""Move the multipliers that change most together, by a quadratic programme in which the others hold still.

Two rows that are nearly equal but differ in class undo each other's steps. Their multipliers must rise
together, often by a million times the step that either can take alone.
"""

import numpy as np
from scipy import sparse

from hingeline.problem.problem import Problem
from hingeline.solvers.coordinate.box_qp import USUAL_ITERATIONS, minimise_in_box
from hingeline.solvers.coordinate.state import DualState
from hingeline.solvers.costs import cholesky_work, pair_work
from hingeline.solvers.tuning import Tuning

_FARTHEST = 1e9  # times a lone step across the margin: under a hard margin there may be no maximum
_OUTPUTS = 16  # at a time, so that a large model is not copied
_NO_ROOM = 1e-9  # in the same unit: the width given to a box that has none, so that it has an inside


def joint_work(problem: Problem, size: int) -> float:
    return USUAL_ITERATIONS * cholesky_work(size) + size**2 * pair_work(problem)


def affordable_size(problem: Problem, tuning: Tuning, work: float) -> int:
    """How many constraints can be solved for this much work."""
    for size in tuning.joint_sizes:
        if joint_work(problem, size) <= work and size * problem.row_length <= tuning.joint_entries:
            return size
    return 0


def solve_jointly(state: DualState, outputs: np.ndarray, before: np.ndarray, size: int) -> None:
    """``before`` holds these outputs' multipliers at the start of the round."""
    memory, form = state.rows, state.form
    rows, k = _farthest_moved(state, outputs, before, size)
    if not len(rows):
        return
    u, X = memory.weights[rows], state.take(rows)
    # Constraint r, times its weight, is signs[r] (x) X[r].
    own = memory.labels[rows, None] == outputs + form.first_class
    rival = k[:, None] == outputs
    signs = u[:, None] * (own.view(np.int8) - rival if form.coupled else rival * (2 * own - 1))
    # Under Crammer-Singer, a row's constraints share their softness, and get equal parts of its spare cap.
    together = rows[:, None] == rows if form.shared_cap else np.eye(len(rows), dtype=bool)
    old = memory.alpha[k, rows]
    held = memory.alpha[:, rows].sum(axis=0) if form.shared_cap else old

    kernel = X @ X.T
    Q = state.gain * (kernel.toarray() if sparse.issparse(kernel) else kernel) * (signs @ signs.T)
    np.fill_diagonal(Q, np.maximum(Q.diagonal(), u**2 * state.norms[rows]))  # a row may be empty
    Q += form.softness * u * together
    slope = u * (form.delta - form.softness * held)
    parts = [np.s_[first : first + _OUTPUTS] for first in range(0, len(outputs), _OUTPUTS)]
    slope -= sum(np.vecdot(X @ state.thresholded(outputs[part]).T, signs[:, part]) for part in parts)
    step = _best_step(Q, slope, -old, (form.cap - held) / together.sum(axis=1), form.delta * u)

    if slope @ step > 0.5 * step @ Q @ step:
        memory.set_multipliers(k, rows, new := np.clip(old + step, 0.0, form.cap))
        signs *= state.gain * (new - old)[:, None]
        for part in parts:
            state.model[outputs[part]] += (X.T @ signs[:, part]).T


def _farthest_moved(
    state: DualState, outputs: np.ndarray, before: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The constraints that changed the model most, if they stand out: their rows and their outputs."""
    memory = state.rows
    moved = sparse.coo_array(memory.alpha[outputs] - before)
    k, rows = outputs[moved.row], moved.col.astype(np.intp)
    squares = (moved.data * memory.weights[rows]) ** 2 * state.norms[rows]
    chosen = np.argpartition(squares, -size)[-size:] if len(rows) > size else np.arange(len(rows))
    if squares[chosen].sum() < state.tuning.joint_prominence * squares.sum():
        chosen = chosen[:0]
    return rows[chosen], k[chosen]


def _best_step(
    Q: np.ndarray, slope: np.ndarray, low: np.ndarray, high: np.ndarray, margins: np.ndarray
) -> np.ndarray:
    """Solve in units in which Q's diagonal is 1, as is a typical lone step across the margin."""
    scale = Q.diagonal() ** -0.5
    typical = np.median(margins * scale)
    unit = typical * scale
    least, most = low / unit, np.minimum(high / unit, _FARTHEST)
    x = minimise_in_box(
        Q * scale * scale[:, None], slope * scale / typical, least, np.maximum(most, least + _NO_ROOM)
    )
    return np.where(x == least, low, np.minimum(x * unit, high))
