"""Where the Newton solver starts: its first stiffness, and the sample of rows for its first steps."""

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.solvers.newton.costs import STEP_OVERHEAD, edge_work
from hingeline.solvers.newton.schedule import E

_LARGEST_STRIDE = 32


def first_sigma(problem: Problem) -> float:
    """Half the cap per margin, unless the columns are so large that the penalty would vanish beside it."""
    form, penalty = problem.form, problem.penalty
    sizes = problem.column_moments().mean_square
    sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
    typical = float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2])
    curvature = max(penalty.l2, penalty.l1 * np.sqrt(typical) / form.delta)
    balanced = E("SS", 30) * curvature / (typical * min(len(sizes), max(problem.row_length, 1)) * problem.row_weight)
    return float(min(E("S0", 0.5) * form.C / (1 if form.squared else form.delta), balanced))


def sample_strides(problem: Problem) -> np.ndarray:
    """For each class, one row in how many to start on. Small classes keep all of theirs."""
    sizes = problem.class_sizes
    wanted = max(E("SAMPLE", 15) * problem.model_shape[1], 1500)
    stride = min(sizes.sum() // wanted, _LARGEST_STRIDE)
    if problem.form.squared and not problem.form.coupled and edge_work(problem) < E("SG", 15) * problem.row_work:
        stride = 1
    if stride < 4 or problem.pass_work < E("SMIN", 2) * STEP_OVERHEAD:
        return np.ones(len(sizes))
    return np.clip(sizes // (wanted / 2 / len(sizes)), 1, stride)
