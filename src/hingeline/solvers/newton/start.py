"""Where the Newton solver starts: its sigma, its damping, and the sample of rows for its first steps."""

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.solvers.costs import block_unknowns
from hingeline.solvers.tuning import Tuning


def first_sigma(problem: Problem, tuning: Tuning) -> float:
    """Half the cap per margin, unless the features are so large that the penalty would vanish beside it."""
    form, penalty = problem.form, problem.penalty
    sizes = problem.column_moments().mean_square
    sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
    median = float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2])
    curvature = max(penalty.l2, penalty.l1 * median**0.5 / form.delta)
    row_curvature = median * min(len(sizes), max(problem.row_length, 1)) * problem.row_weight
    return min(
        0.5 * form.C / (1 if form.squared else form.delta), tuning.first_curvature * curvature / row_curvature
    )


def damping(problem: Problem, tuning: Tuning) -> np.ndarray:
    """What to add to the Hessian's diagonal, per unit of sigma."""
    sizes = np.append(problem.column_moments().mean_square, 1.0)
    return tuning.damping * problem.row_weight * np.where(sizes > 0, sizes, 1.0)


def sample_errors(problem: Problem, stride: float, alpha_sum: np.ndarray) -> list[float]:
    """Roughly how far each block's z is, at the optimum of the sample, from where it will end."""
    form = problem.form
    if form.squared or form.hard or form.shared_cap:
        return [np.inf] * len(alpha_sum)  # their multipliers cannot be guessed from z and the cap
    support_vectors = np.maximum(alpha_sum / (form.cap * stride * problem.row_weight), 1.0)
    return (form.delta * np.sqrt(block_unknowns(problem) / support_vectors)).tolist()


def sample_strides(problem: Problem, tuning: Tuning) -> np.ndarray:
    """For each class, one row in how many to start on. Small classes keep all of theirs."""
    sizes = problem.class_sizes
    wanted = max(tuning.sample_rows_per_feature * problem.model_shape[1], tuning.sample_fewest)
    stride = min(sizes.sum() // wanted, tuning.sample_strides[1])
    cheap = problem.pass_work < 2 * tuning.step_overhead
    if stride < tuning.sample_strides[0] or cheap or not tuning.sample_start:
        return np.ones(len(sizes))
    return np.clip(sizes // (wanted / 2 / len(sizes)), 1, stride)
