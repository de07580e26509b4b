"""The dual objective ``D = delta * mass - softness / 2 * squares - R*(pull)``, a lower bound on the optimum.

``mass`` and ``squares`` are the weighted sums of the multipliers and their squares; ``pull`` is ``A' alpha``.
"""

import numpy as np

from hingeline.problem.columns import EPSILON
from hingeline.problem.penalty import row_norms, soft_threshold
from hingeline.problem.problem import Problem

_TINY = float(np.finfo(np.float64).tiny)


def dual_bound(
    problem: Problem, mass: np.ndarray, squares: np.ndarray, pull: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's bound, at the best multiple of its multipliers that is easily found, and that multiple."""
    form, penalty = problem.form, problem.penalty
    gain, cost = form.delta * mass, form.softness * squares
    largest = 1.0 if form.cap < np.inf else np.inf
    excess = row_norms(pull, columns, penalty.l1).squared
    value = gain - 0.5 * cost - form.per_block(penalty.conjugate(excess))
    if penalty.l1 and penalty.l2:
        return value, np.ones_like(value)
    with np.errstate(over="ignore", invalid="ignore"):
        if penalty.l2:
            cost = cost + form.per_block(excess)
        else:  # R* is finite only inside a box
            size = form.per_block(np.abs(pull[:, :-1]).max(axis=1), np.maximum)
            largest = np.minimum(largest, penalty.l1 / (size + _TINY))
        multiple = np.minimum(largest, gain / (cost + _TINY))
        scaled = multiple * (gain - 0.5 * multiple * cost)
    better = (scaled > value) & (scaled < np.inf)
    return np.where(better, scaled, value), np.where(better, multiple, 1.0)


def pull_scale(problem: Problem, squares: np.ndarray) -> np.ndarray:
    """A bound on ``sum |alpha x|`` for each block and feature: the size of the terms in ``pull``."""
    return np.sqrt(np.outer(squares * problem.total_weight, problem.column_moments().mean_square))


def without_rounding(
    problem: Problem, squares: np.ndarray, pull: np.ndarray, model: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """``pull`` less its own rounding error, and what that is worth to each block's bound.

    On a column of size 1e9 the error alone can exceed L1's box. Leaving it out bounds the problem on data
    that differ in their last digit, and the second result takes that difference off again.
    """
    if problem.moments is None:
        return pull, np.zeros(len(squares))
    cleaned = pull.copy()
    noise = EPSILON * pull_scale(problem, squares)
    cleaned[:, :-1] = soft_threshold(pull[:, :-1], noise)
    return cleaned, problem.form.dot(np.abs(model[:, :-1]), noise)
