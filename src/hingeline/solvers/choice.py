"""Which solver to start with, and when coordinate ascent should hand over to Newton."""

import math

from hingeline.problem.problem import Problem
from hingeline.solvers.newton.costs import STEP_OVERHEAD, block_unknowns, can_factor, edge_work, factoring_work


def allows_coordinate(problem: Problem) -> bool:
    return problem.whole is not None and problem.penalty.quadratic


def prefers_coordinate(problem: Problem) -> bool:
    return coordinate_work(problem) < newton_work(problem)


def newton_work(problem: Problem) -> float:
    """A rough cost of a whole fit, which hardly depends on how the data are scaled."""
    steps = 10 if problem.form.squared else 30
    grams = 0.5 * problem.pass_work * edge_work(problem) / problem.row_work
    n_constraints = problem.n_rows * problem.form.n_columns / problem.form.n_blocks
    if can_factor(problem) or problem.n_features**2 * problem.form.n_columns < 2**23:
        factoring = factoring_work(problem) if can_factor(problem) else 5 * problem.pass_work
        return 10 * problem.pass_work + grams + steps * (STEP_OVERHEAD + factoring)
    model_work = 20 * problem.form.n_blocks * block_unknowns(problem)
    return steps * (STEP_OVERHEAD + min(10, 1 + n_constraints / 100) * (problem.pass_work + model_work))


def coordinate_work(problem: Problem) -> float:
    """With more rows than features, the sweeps needed grow with ``C u |x|^2``."""
    sweeps = 15.0
    if problem.class_sizes.sum() > problem.n_features:
        if problem.moments is None:
            row_size = float(problem.row_norms().mean())
        else:
            centred = problem.dense and problem.form.bias
            row_size = float((problem.moments.variance if centred else problem.moments.mean_square).sum())
        form = problem.form
        sweeps += 5 * min(form.C * problem.row_weight * row_size / (1 if form.squared else form.delta), 1e6)
        if not problem.dense and not can_factor(problem):
            sweeps = min(sweeps, 50)
    return sweeps * problem.pass_work


def should_hand_over(problem: Problem, tol: float, trail: list[tuple[float, float]]) -> bool:
    """Whether, at its recent rate, coordinate ascent needs more than Newton. ``trail`` is work and gap by round."""
    budget, (work, gap) = newton_work(problem), trail[-1]
    if work < 0.2 * budget or len(trail) < 2:
        return False
    earlier_work, earlier_gap = trail[(len(trail) - 1) // 2]
    if not gap < earlier_gap or work > 2 * budget:
        return True
    return (work - earlier_work) * math.log(gap / tol) > budget * math.log(min(earlier_gap / gap, 1e3))
