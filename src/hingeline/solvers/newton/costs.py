"""What the parts of a Newton step cost, in the problem's units of work."""

from hingeline.problem.problem import Problem

STEP_OVERHEAD = 600_000  # the Python around one step
VECTOR_WORK = 20  # per weight, in one iteration of conjugate gradients
_POORLY_PRECONDITIONED = 20  # times the iterations, on sparse data with coupled classes or without L2
BLAS_ADVANTAGE = 5  # multiplications in a matrix product, per unit of work


def matrix_budget(problem: Problem) -> int:
    """How many numbers the square matrices of one kind may hold: 64 MB, or two for each constraint."""
    return max(2**23, 2 * problem.n_rows * problem.form.n_columns * (problem.whole is not None))


def block_unknowns(problem: Problem) -> int:
    K, width = problem.model_shape
    return K * width // problem.form.n_blocks


def cholesky_work(size: float) -> float:
    return size**3 / (6 * BLAS_ADVANTAGE) + size**2


def factoring_work(problem: Problem) -> float:
    return problem.form.n_blocks * cholesky_work(block_unknowns(problem))


def edge_work(problem: Problem) -> float:
    """Adding one row to a Gram matrix."""
    share = 0.5 / BLAS_ADVANTAGE if problem.dense else 0.5
    return problem.row_work * (1 + share * problem.row_length)


def pair_work(problem: Problem) -> float:
    """One entry of a matrix of inner products between rows. Sparse rows share few of their columns."""
    return problem.row_work / (2 * BLAS_ADVANTAGE) if problem.dense else problem.row_work / 4


def can_factor(problem: Problem) -> bool:
    """Whether whole Hessians fit in the workspace, and cost no more than the iterations that they replace."""
    fits = problem.form.n_blocks * block_unknowns(problem) ** 2 <= matrix_budget(problem)
    return fits and factoring_work(problem) < 20 * (problem.pass_work + STEP_OVERHEAD)


def is_small(problem: Problem) -> bool:
    """Whether a step costs less than the Python around it."""
    return problem.pass_work + factoring_work(problem) < STEP_OVERHEAD / 2


def fit_work(problem: Problem) -> float:
    """A rough cost of a whole fit, which hardly depends on how the data are scaled."""
    steps = 10 if problem.form.squared else 30
    if can_factor(problem):
        grams = 0.5 * edge_work(problem) / problem.row_work
        return (10 + grams) * problem.pass_work + steps * (STEP_OVERHEAD + factoring_work(problem))
    iterations = min(10, 1 + problem.n_rows / 100)  # each priced as a pass, though it reads fewer rows
    if not problem.dense and (problem.form.coupled or not problem.penalty.l2):
        iterations *= _POORLY_PRECONDITIONED
    model_work = VECTOR_WORK * problem.form.n_blocks * block_unknowns(problem)
    return steps * (STEP_OVERHEAD + iterations * (problem.pass_work + model_work))


def fewest_constraints(problem: Problem) -> float:
    """A block's working set need not shrink below what is free to visit, or what pins its weights down."""
    return max(0.2 * STEP_OVERHEAD / problem.row_work / problem.form.n_blocks, 3 * block_unknowns(problem))
