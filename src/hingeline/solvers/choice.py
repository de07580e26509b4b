"""Which solver to start with, and when it should hand over to Newton.

Both decisions count work rather than seconds, so that a fit repeats exactly.
"""

import math
from dataclasses import replace

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.solvers import costs
from hingeline.solvers.base import Settings, Solver
from hingeline.solvers.coordinate.solver import Coordinate
from hingeline.solvers.newton.finite import FiniteNewton, suits_finite_newton
from hingeline.solvers.newton.solver import Newton
from hingeline.solvers.polish import EXACT
from hingeline.solvers.tuning import Tuning


def choose_solver(certificate: Certificate, settings: Settings, start: np.ndarray | None) -> Solver:
    problem, tuning = certificate.problem, settings.tuning
    if starts_with_coordinate(problem, settings):
        coordinate = Coordinate(certificate, settings, start)
        # Only Newton can be relied on to finish a hard margin or a linear programme.
        may_fail = settings.solver == "auto" or problem.form.hard or problem.penalty.l1
        return HandOver(coordinate, certificate, settings) if may_fail and tuning.hand_over else coordinate
    if suits_finite_newton(problem, tuning):
        exact = replace(settings, tol=EXACT) if costs.is_small(problem, tuning) else settings
        finite = FiniteNewton(certificate, exact, start)
        return HandOver(finite, certificate, settings) if tuning.hand_over else finite
    return Newton(certificate, settings, start)


def starts_with_coordinate(problem: Problem, settings: Settings) -> bool:
    if problem.rows.in_memory is None or not problem.penalty.elastic_net:
        return False
    automatic = settings.solver == "auto"
    return (
        _coordinate_looks_cheaper(problem, settings.tuning) if automatic else settings.solver == "coordinate"
    )


class HandOver:
    """One solver for as long as it promises to be the cheaper, then Newton, warm if that got anywhere."""

    def __init__(self, first: Solver, certificate: Certificate, settings: Settings) -> None:
        self.current, self.certificate, self.settings = first, certificate, settings
        self.tol, self.tuning = settings.tol, settings.tuning
        self.trail: list[tuple[float, float]] = []  # coordinate ascent's work, and the odds of its gap

    @property
    def name(self) -> str:
        return self.current.name

    @property
    def stalled(self) -> str | None:
        return self.current.stalled

    def step(self) -> bool:
        return self.current.step()

    def certify(self, final: bool) -> None:
        current, certificate = self.current, self.certificate
        current.certify(final)
        if final or certificate.closed or isinstance(current, Newton):
            return
        if isinstance(current, Coordinate):
            self.trail.append((float(current.work.sum()), _odds(certificate.gap)))
            if not (
                current.stalled or self._too_slow(self.tol, costs.fit_work(certificate.problem, self.tuning))
            ):
                return
        else:
            certificate.problem.rows.reset_multipliers(1.0)
        start = certificate.model.copy() if certificate.gap < self.tuning.useless_gap else None
        if start is None:
            certificate.problem.rows.reset_multipliers(0.0)
        self.current = Newton(certificate, self.settings, start)

    def _too_slow(self, tol: float, newton_work: float) -> bool:
        """Whether, at the rate of its later half, coordinate ascent has more work ahead than Newton."""
        (work, gap), (earlier_work, earlier_gap) = self.trail[-1], self.trail[(len(self.trail) - 1) // 2]
        if work < self.tuning.shortest_trial * newton_work or len(self.trail) < 2:
            return False
        if work > self.tuning.longest_trial * newton_work or not gap < earlier_gap < math.inf:
            return True
        return (work - earlier_work) * math.log(gap / tol) > newton_work * math.log(earlier_gap / gap)


def _odds(gap: float) -> float:
    """The gap as a share of the lower bound. Unlike the gap, it shows progress far from the optimum."""
    return gap / (1 - gap) if gap < 1 else math.inf


def _coordinate_looks_cheaper(problem: Problem, tuning: Tuning) -> bool:
    if costs.is_small(problem, tuning):
        return False
    form, pure_l1 = problem.form, not problem.penalty.l2
    sweeps = tuning.expected_l1_sweeps if pure_l1 else tuning.expected_sweeps
    # With many classes most constraints are far from their margin and drop out, given a way to shift scores.
    thinning = form.n_outputs > tuning.listed_rivals and bool(form.coupled or form.bias)
    # Up to this many rows are likely to be separable (Cover, 1965).
    separable = 2 * math.prod(problem.model_shape) if thinning else costs.block_unknowns(problem)
    if problem.class_sizes.sum() > separable and (problem.dense or costs.can_factor(problem, tuning)):
        # Where classes overlap, the sweeps needed grow with C u |x|^2.
        row_size = float(np.delete(problem.column_moments().mean_square, problem.heavy).sum())
        sweeps += (
            tuning.overlap_sweeps
            * form.C
            * problem.row_weight
            * row_size
            / (1 if form.squared else form.delta)
        )
    if thinning:
        sweeps *= tuning.listed_rivals / form.n_outputs
    return sweeps * (problem.pass_work + pure_l1 * tuning.step_overhead) < costs.fit_work(problem, tuning)
