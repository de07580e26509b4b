"""Which solver to start with, and when it should hand over to Newton.

Both decisions count work rather than seconds, so that a fit repeats exactly.
"""

import math
from collections.abc import Callable

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.problem.warm_start import restore_certified, start_afresh
from hingeline.solvers.base import Settings, Solver
from hingeline.solvers.coordinate.solver import Coordinate
from hingeline.solvers.newton import costs
from hingeline.solvers.newton.finite import FiniteNewton, suits_finite_newton
from hingeline.solvers.newton.solver import Newton
from hingeline.solvers.polish import EXACT

_FAIR_TRIAL, _LONGEST_TRIAL = 0.2, 2.0  # coordinate ascent's work, as shares of Newton's
_FEW_CLASSES = 10  # a row stays listed for about this many classes, however many there are
_NOWHERE = 0.999  # a model with this gap is a worse start for Newton than zero is


def choose_solver(
    certificate: Certificate, settings: Settings, start: np.ndarray | None, interrupted: Callable[[], bool]
) -> Solver:
    problem, automatic = certificate.problem, settings.solver == "auto"
    possible = problem.whole is not None and not problem.penalty.bounded
    if possible and (_coordinate_looks_cheaper(problem) if automatic else settings.solver == "coordinate"):
        coordinate = Coordinate(certificate, settings, start, interrupted)
        # Only Newton can prove that no hard margin exists, or be relied on to finish a linear programme.
        may_fail = automatic or problem.form.hard or problem.penalty.l1
        return HandOver(coordinate, certificate, settings.tol, interrupted) if may_fail else coordinate
    if suits_finite_newton(problem):
        finite = FiniteNewton(certificate, EXACT if costs.is_small(problem) else settings.tol, start)
        return HandOver(finite, certificate, settings.tol, interrupted)
    return Newton(certificate, settings.tol, start, interrupted)


class HandOver:
    """One solver for as long as it promises to be the cheaper, then Newton, warm if that got anywhere."""

    def __init__(
        self, first: Solver, certificate: Certificate, tol: float, interrupted: Callable[[], bool]
    ) -> None:
        self.current, self.name = first, first.name
        self.certificate, self.tol, self.interrupted = certificate, tol, interrupted
        self.trail: list[tuple[float, float]] = []  # coordinate ascent's work, and the odds of its gap

    @property
    def stalled(self) -> str | None:
        return self.current.stalled

    def step(self) -> bool:
        return self.current.step()

    def certify(self, final: bool) -> None:
        current, certificate = self.current, self.certificate
        current.certify(final)
        if final or certificate.gap <= self.tol or isinstance(current, Newton):
            return
        if isinstance(current, Coordinate):
            self.trail.append((float(current.work.sum()), _odds(certificate.gap)))
            if not (current.stalled or self._too_slow(self.tol, costs.fit_work(certificate.problem))):
                return
            self.name += "+" + Newton.name
        else:
            restore_certified(certificate.problem)
        start = certificate.model.copy() if certificate.gap < _NOWHERE else None
        if start is None:
            start_afresh(certificate.problem)
        self.current = Newton(certificate, self.tol, start, self.interrupted)

    def _too_slow(self, tol: float, newton_work: float) -> bool:
        """Whether, at the rate of its later half, coordinate ascent has more work ahead than Newton."""
        (work, gap), (earlier_work, earlier_gap) = self.trail[-1], self.trail[(len(self.trail) - 1) // 2]
        if work < _FAIR_TRIAL * newton_work or len(self.trail) < 2:
            return False
        if work > _LONGEST_TRIAL * newton_work or not gap < earlier_gap < math.inf:
            return True
        return (work - earlier_work) * math.log(gap / tol) > newton_work * math.log(earlier_gap / gap)


def _odds(gap: float) -> float:
    """The gap as a share of the lower bound. Unlike the gap, it shows progress far from the optimum."""
    return gap / (1 - gap) if gap < 1 else math.inf


def _coordinate_looks_cheaper(problem: Problem) -> bool:
    if costs.is_small(problem):
        return False
    form, pure_l1 = problem.form, not problem.penalty.l2
    sweeps = 60.0 if pure_l1 else 15.0
    # With many classes most constraints are far from their margin and drop out, given a way to shift scores.
    thinning = form.n_columns > _FEW_CLASSES and bool(form.coupled or form.bias)
    # Up to this many rows are likely to be separable (Cover, 1965).
    separable = 2 * math.prod(problem.model_shape) if thinning else costs.block_unknowns(problem)
    if problem.class_sizes.sum() > separable and (problem.dense or costs.can_factor(problem)):
        # Where classes overlap, the sweeps needed grow with C u |x|^2.
        row_size = float(problem.column_moments().mean_square.sum())
        sweeps += 5 * form.C * problem.row_weight * row_size / (1 if form.squared else form.delta)
    if thinning:
        sweeps *= _FEW_CLASSES / form.n_columns
    return sweeps * (problem.pass_work + pure_l1 * costs.STEP_OVERHEAD) < costs.fit_work(problem)
