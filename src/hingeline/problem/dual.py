"""The dual objective, a lower bound on the optimum. ``R*`` is the penalty's conjugate.

D = delta * alpha_sum - softness / 2 * alpha_square_sum - R*(At_alpha)
"""

import numpy as np

from hingeline.problem.penalty import row_norms
from hingeline.problem.problem import Problem

_TINY = float(np.finfo(np.float64).tiny)


def dual_bound(
    problem: Problem,
    alpha_sum: np.ndarray,
    alpha_square_sum: np.ndarray,
    At_alpha: np.ndarray,
    outputs: np.ndarray,
    error: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's bound, at the best multiple of its multipliers that is easily found, and that multiple.

    It holds for any ``At_alpha`` whose lines are within ``error`` of these, in Euclidean length.
    """
    form, penalty = problem.form, problem.penalty
    gain, cost = form.delta * alpha_sum, form.softness * alpha_square_sum
    largest = 1.0 if form.cap < np.inf else np.inf
    excess = (np.sqrt(row_norms(At_alpha, outputs, penalty.l1).squared) + error) ** 2
    value = gain - 0.5 * cost - form.per_block(penalty.conjugate(excess))
    if penalty.l1 and penalty.l2:
        return value, np.ones_like(value)
    with np.errstate(over="ignore", invalid="ignore"):
        if penalty.l2:
            cost = cost + form.per_block(excess)
        else:  # R* is finite only inside a box
            size = form.per_block(np.abs(At_alpha[:, :-1]).max(axis=1) + error, np.maximum)
            largest = np.minimum(largest, penalty.l1 / (size + _TINY))
        multiple = np.minimum(largest, gain / (cost + _TINY))
        scaled = multiple * (gain - 0.5 * multiple * cost)
    better = (scaled > value) & (scaled < np.inf)
    return np.where(better, scaled, value), np.where(better, multiple, 1.0)
