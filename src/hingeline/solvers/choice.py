"""Which solver to start with, and when coordinate ascent should hand over to Newton."""

import math
from collections.abc import Callable

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.solvers.base import Settings, Solver
from hingeline.solvers.coordinate.solver import Coordinate
from hingeline.solvers.newton.costs import STEP_OVERHEAD, block_unknowns, can_factor, edge_work, factoring_work, is_small
from hingeline.solvers.newton.solver import Newton


def choose_solver(
    certificate: Certificate, settings: Settings, start: np.ndarray | None, interrupted: Callable[[], bool]
) -> Solver:
    problem, automatic = certificate.problem, settings.solver == "auto"
    possible = problem.whole is not None and not problem.penalty.bounded
    wanted = possible and (not is_small(problem) and coordinate_work(problem) < newton_work(problem) if automatic else settings.solver == "coordinate")
    if not wanted:
        return Newton(certificate, settings.tol, start, interrupted)
    coordinate = Coordinate(certificate, settings.tol, start, interrupted, settings.seed)
    # Only Newton can prove that no hard margin exists, or be relied on to finish a linear programme.
    return HandOver(coordinate) if automatic or problem.form.hard or problem.penalty.l1 else coordinate


class HandOver:
    """Coordinate ascent for as long as it promises to be the cheaper, then Newton from where it got to."""

    def __init__(self, coordinate: Coordinate) -> None:
        self.current: Coordinate | Newton = coordinate
        self.name = coordinate.name
        self.trail: list[tuple[float, float]] = []

    @property
    def stalled(self) -> str | None:
        return self.current.stalled

    def step(self) -> bool:
        return self.current.step()

    def certify(self, final: bool) -> None:
        current, certificate = self.current, self.current.certificate
        current.certify(final)
        if final or certificate.gap <= current.tol or isinstance(current, Newton):
            return
        self.trail.append((current.work_done, certificate.gap))
        if current.stalled or should_hand_over(certificate.problem, current.tol, self.trail):
            self.current = Newton(certificate, current.tol, certificate.model.copy(), current.interrupted)
            self.name += "+" + self.current.name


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
    sweeps = 15.0 if problem.penalty.l2 else 60.0
    if problem.class_sizes.sum() > problem.n_features:
        if problem.moments is None:
            row_size = float(problem.row_norms().mean())
        else:
            row_size = float(problem.moments.mean_square.sum())
        form = problem.form
        sweeps += 5 * min(form.C * problem.row_weight * row_size / (1 if form.squared else form.delta), 1e6)
        if not problem.dense and not can_factor(problem):
            sweeps = min(sweeps, 50)
    return sweeps * (problem.pass_work + (0 if problem.penalty.l2 else STEP_OVERHEAD))


def should_hand_over(problem: Problem, tol: float, trail: list[tuple[float, float]]) -> bool:
    """Whether, at its recent rate, coordinate ascent needs more than Newton. ``trail`` is work and gap by round."""
    budget, (work, gap) = newton_work(problem), trail[-1]
    if work < 0.2 * budget or len(trail) < 2:
        return False
    earlier_work, earlier_gap = trail[(len(trail) - 1) // 2]
    if not gap < earlier_gap < math.inf or work > 2 * budget:
        return True
    return (work - earlier_work) * math.log(gap / tol) > budget * math.log(min(earlier_gap / gap, 1e3))
