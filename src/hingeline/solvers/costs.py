"""What the solvers' operations cost, in the problem's units of work."""

import math

from hingeline.problem.problem import Problem
from hingeline.solvers.tuning import Tuning

VECTOR_WORK = 20  # per weight, in one iteration of conjugate gradients
BLAS_ADVANTAGE = 5  # multiplications in a matrix product, per unit of work


def matrix_budget(problem: Problem, tuning: Tuning) -> int:
    """How many numbers the square matrices of one kind may hold: in memory, at least two per constraint."""
    return max(
        tuning.matrix_budget,
        2 * problem.n_rows * problem.form.n_outputs * (problem.rows.in_memory is not None),
    )


def block_unknowns(problem: Problem) -> int:
    K, width = problem.model_shape
    return K * width // problem.form.n_blocks


def cholesky_work(size: float) -> float:
    return size**3 / (6 * BLAS_ADVANTAGE) + size**2


def factoring_work(problem: Problem) -> float:
    return problem.form.n_blocks * cholesky_work(block_unknowns(problem))


def gram_row_work(problem: Problem) -> float:
    """Adding one row to a Gram matrix."""
    share = 0.5 / BLAS_ADVANTAGE if problem.dense else 0.5
    return problem.row_work * (1 + share * problem.row_length)


def pair_work(problem: Problem) -> float:
    """One entry of a matrix of inner products between rows. Sparse rows share few of their features."""
    return problem.row_work / (2 * BLAS_ADVANTAGE) if problem.dense else problem.row_work / 4


def can_factor(problem: Problem, tuning: Tuning) -> bool:
    """Whether whole Hessians fit in the workspace, and cost no more than the iterations that they replace."""
    fits = problem.form.n_blocks * block_unknowns(problem) ** 2 <= matrix_budget(problem, tuning)
    return (
        fits and factoring_work(problem) < 20 * (problem.pass_work + tuning.step_overhead) and tuning.cholesky
    )


def interior_step_work(problem: Problem, tuning: Tuning) -> float:
    """The arithmetic in one step of the interior-point method; infinite where it cannot be used."""
    form, n = problem.form, int(problem.class_sizes.sum())
    K, width = form.n_outputs, min(problem.n_features, problem.n_entries) + 1
    lines = K - form.coupled
    if width <= n + 1:
        size, copied = K * width // form.n_blocks, n * width
        grams = (K * lines / 2 if form.shared_cap else lines) * n * width**2 / (2 * BLAS_ADVANTAGE)
    else:
        size, copied = lines * n // form.n_blocks, problem.n_entries
        grams = VECTOR_WORK / 2 * form.n_blocks * size**2
        grams += (K if problem.penalty.l1 else 0.1) * n * n * pair_work(problem)
    if max(form.n_blocks * size**2, copied) > tuning.interior_budget or not problem.penalty.standard:
        return math.inf
    vectors = lines * n * (1 + form.coupled * K / 10) + K * width * (1 if problem.penalty.l1 else 0.2)
    return form.n_blocks * cholesky_work(size) + grams + 6 * K * copied + 8 * VECTOR_WORK * vectors


def interior_work(problem: Problem, tuning: Tuning) -> float:
    """Of a whole fit. The number of steps hardly depends on the data."""
    return tuning.usual_interior_steps * (tuning.step_overhead + interior_step_work(problem, tuning))


def interior_is_quick(problem: Problem, tuning: Tuning) -> bool:
    """Whether it is done before another solver could have gained much."""
    # On few features the others spend their time in Python, and more so with each block.
    blocks = problem.form.n_blocks if problem.n_features < problem.n_rows else 1
    return interior_step_work(problem, tuning) < tuning.quick_interior_step * blocks**0.5 and tuning.interior


def fit_work(problem: Problem, tuning: Tuning) -> float:
    """A rough cost of a whole fit, which hardly depends on how the data are scaled."""
    steps = 10 if problem.form.squared else 30
    if can_factor(problem, tuning):
        grams = 0.5 * gram_row_work(problem) / problem.row_work
        return (10 + grams) * problem.pass_work + steps * (tuning.step_overhead + factoring_work(problem))
    iterations = min(10, 1 + problem.n_rows / 100)  # each priced as a pass, though it reads fewer rows
    if not problem.dense and (problem.form.coupled or not problem.penalty.l2):
        iterations *= tuning.poor_preconditioning
    model_work = VECTOR_WORK * problem.form.n_blocks * block_unknowns(problem)
    return steps * (tuning.step_overhead + iterations * (problem.pass_work + model_work))


def fewest_constraints(problem: Problem, tuning: Tuning) -> float:
    """A block's working set need not shrink below what is free to visit, or what pins its weights down."""
    return max(
        0.2 * tuning.step_overhead / problem.row_work / problem.form.n_blocks, 3 * block_unknowns(problem)
    )
