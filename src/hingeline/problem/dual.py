"""The dual objective, a lower bound on the optimum. ``R*`` is the penalty's conjugate.

D = delta * alpha_sum - softness / 2 * alpha_square_sum - R*(At_alpha)
"""

import numpy as np

from hingeline.problem.columns import EPSILON
from hingeline.problem.penalty import row_norms, soft_threshold
from hingeline.problem.problem import Problem

_TINY = float(np.finfo(np.float64).tiny)


def dual_bound(
    problem: Problem,
    alpha_sum: np.ndarray,
    alpha_square_sum: np.ndarray,
    At_alpha: np.ndarray,
    outputs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's bound, at the best multiple of its multipliers that is easily found, and that multiple."""
    form, penalty = problem.form, problem.penalty
    gain, cost = form.delta * alpha_sum, form.softness * alpha_square_sum
    largest = 1.0 if form.cap < np.inf else np.inf
    excess = row_norms(At_alpha, outputs, penalty.l1).squared
    value = gain - 0.5 * cost - form.per_block(penalty.conjugate(excess))
    if penalty.l1 and penalty.l2:
        return value, np.ones_like(value)
    with np.errstate(over="ignore", invalid="ignore"):
        if penalty.l2:
            cost = cost + form.per_block(excess)
        else:  # R* is finite only inside a box
            size = form.per_block(np.abs(At_alpha[:, :-1]).max(axis=1), np.maximum)
            largest = np.minimum(largest, penalty.l1 / (size + _TINY))
        multiple = np.minimum(largest, gain / (cost + _TINY))
        scaled = multiple * (gain - 0.5 * multiple * cost)
    better = (scaled > value) & (scaled < np.inf)
    return np.where(better, scaled, value), np.where(better, multiple, 1.0)


def term_sizes(problem: Problem, alpha_square_sum: np.ndarray) -> np.ndarray:
    """A bound on ``sum |alpha x|`` for each block and feature: the size of the terms in ``At_alpha``."""
    return np.sqrt(np.outer(alpha_square_sum * problem.total_weight, problem.column_moments().mean_square))


def without_rounding(
    problem: Problem, alpha_square_sum: np.ndarray, At_alpha: np.ndarray, model: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """``At_alpha`` less its own rounding error, and what to take off each block's bound for that.

    On a feature of size 1e9 the error alone can exceed L1's box. Leaving it out bounds the problem on data
    that differ in their last digit, and the second result takes that difference off again.
    """
    if problem.moments is None:
        return At_alpha, np.zeros(len(alpha_square_sum))
    cleaned = At_alpha.copy()
    noise = EPSILON * term_sizes(problem, alpha_square_sum)
    cleaned[:, :-1] = soft_threshold(At_alpha[:, :-1], noise)
    return cleaned, problem.form.dot(np.abs(model[:, :-1]), noise)
