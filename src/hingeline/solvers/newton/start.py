"""Where the Newton solver starts: its stiffness, its damping, and the sample of rows for its first steps."""

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.solvers.newton.costs import STEP_OVERHEAD, block_unknowns

_STIFFEST_ROW = 30  # one row's curvature, as a multiple of the penalty's
_ROWS_PER_FEATURE, _FEWEST_ROWS = 15, 1500  # in the sample
_STRIDES = 4, 32  # a denser sample saves too little; a sparser one predicts too poorly
_DAMPING = 1e-9  # of one row's curvature: enough for a singular Hessian, too little to slow the steps


def first_sigma(problem: Problem) -> float:
    """Half the cap per margin, unless the columns are so large that the penalty would vanish beside it."""
    form, penalty = problem.form, problem.penalty
    sizes = problem.column_moments().mean_square
    sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
    median = float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2])
    curvature = max(penalty.l2, penalty.l1 * median**0.5 / form.delta)
    row_curvature = median * min(len(sizes), max(problem.row_length, 1)) * problem.row_weight
    return min(0.5 * form.C / (1 if form.squared else form.delta), _STIFFEST_ROW * curvature / row_curvature)


def damping(problem: Problem) -> np.ndarray:
    """What to add to the Hessian's diagonal, per unit of sigma."""
    sizes = np.append(problem.column_moments().mean_square, 1.0)
    return _DAMPING * problem.row_weight * np.where(sizes > 0, sizes, 1.0)


def sample_errors(problem: Problem, stride: float, mass: np.ndarray) -> list[float]:
    """Roughly how far each block's z is, at the optimum of the sample, from where it will end."""
    form = problem.form
    if form.squared or form.hard or form.shared_cap:
        return [np.inf] * len(mass)  # their multipliers cannot be guessed from z and the cap
    support_vectors = np.maximum(mass / (form.cap * stride * problem.row_weight), 1.0)
    return (form.delta * np.sqrt(block_unknowns(problem) / support_vectors)).tolist()


def sample_strides(problem: Problem) -> np.ndarray:
    """For each class, one row in how many to start on. Small classes keep all of theirs."""
    sizes = problem.class_sizes
    wanted = max(_ROWS_PER_FEATURE * problem.model_shape[1], _FEWEST_ROWS)
    stride = min(sizes.sum() // wanted, _STRIDES[1])
    if stride < _STRIDES[0] or problem.pass_work < 2 * STEP_OVERHEAD:
        return np.ones(len(sizes))
    return np.clip(sizes // (wanted / 2 / len(sizes)), 1, stride)
