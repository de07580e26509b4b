"""Which solver to start with, and when it should hand over to another.

Both decisions count work rather than seconds, so that a fit repeats exactly.
"""

import math
from dataclasses import replace

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.problem.repair import certify_repaired
from hingeline.solvers import costs
from hingeline.solvers.base import Settings, Solver
from hingeline.solvers.coordinate.solver import Coordinate
from hingeline.solvers.interior.solver import Interior
from hingeline.solvers.newton.finite import FiniteNewton, suits_finite_newton
from hingeline.solvers.newton.solver import Newton
from hingeline.solvers.tuning import Tuning


def choose_solver(certificate: Certificate, settings: Settings, start: np.ndarray | None) -> Solver:
    problem, tuning = certificate.problem, settings.tuning
    first: Solver
    if starts_with_interior(problem, settings):
        problem.keep_all_constraints()
        first = Interior(certificate, settings, start)
    elif starts_with_coordinate(problem, settings):
        first = Coordinate(certificate, settings, start)
        # It cannot be relied on to finish a hard margin or a linear programme.
        if not (settings.solver == "auto" or problem.form.hard or problem.penalty.l1):
            return first
    else:
        problem.keep_all_constraints()
        first = (FiniteNewton if suits_finite_newton(problem, tuning) else Newton)(
            certificate, settings, start
        )
    return HandOver(first, certificate, settings) if tuning.hand_over else first


def starts_with_interior(problem: Problem, settings: Settings) -> bool:
    return settings.solver == "auto" and costs.interior_is_quick(problem, settings.tuning)


def preferring_interior(solved: Problem, settings: Settings) -> Settings:
    """Once one stage of a fit has needed it, the later stages start with it, unless they are far larger."""
    tuning = settings.tuning
    limit = max(tuning.quick_interior_step, tuning.later_interior * costs.interior_step_work(solved, tuning))
    return replace(settings, tuning=replace(tuning, quick_interior_step=limit))


def starts_with_coordinate(problem: Problem, settings: Settings) -> bool:
    if problem.rows.in_memory is None or not problem.penalty.elastic_net:
        return False
    automatic = settings.solver == "auto"
    return (
        _coordinate_looks_cheaper(problem, settings.tuning) if automatic else settings.solver == "coordinate"
    )


class HandOver:
    """One solver for as long as it promises to be the cheapest, then the next. Newton is the last resort."""

    def __init__(self, first: Solver, certificate: Certificate, settings: Settings) -> None:
        self.current, self.certificate, self.settings = first, certificate, settings
        self.tol, self.tuning = settings.tol, settings.tuning
        self.interior_tried = False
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
        if current.stalled and isinstance(current, Interior) and not certificate.closed:
            certify_repaired(certificate)
        if final or certificate.closed:
            return
        if isinstance(current, Coordinate):
            self.trail.append((float(current.work.sum()), _odds(certificate.gap)))
            newton_work = costs.fit_work(certificate.problem, self.tuning)
            if current.stalled or self._too_slow(self.tol, newton_work):
                certificate.problem.keep_all_constraints()
                self._to_interior() if self._interior_beats(newton_work) else self._to_newton()
        elif isinstance(current, Newton):
            if self._interior_beats(math.inf if current.stalled else current.work):
                self._to_interior()
        elif current.stalled or isinstance(current, FiniteNewton):
            certificate.problem.rows.reset_multipliers(1.0)
            self._to_newton()

    def _interior_beats(self, newton_work: float) -> bool:
        problem, tuning = self.certificate.problem, self.tuning
        if self.settings.solver != "auto" or problem.rows.in_memory is None or self.interior_tried:
            return False
        if (problem.penalty.l1 or problem.form.hard) and not costs.can_factor(problem, tuning):
            newton_work *= tuning.newton_overrun
        return costs.interior_work(problem, tuning) < newton_work and tuning.interior

    def _to_interior(self) -> None:
        self.current = Interior(self.certificate, self.settings, None)

    def _to_newton(self) -> None:
        """Warm, if the earlier solver got anywhere."""
        certificate = self.certificate
        self.interior_tried |= isinstance(self.current, Interior)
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
    if problem.memory.matrix.columns is not None:
        sweeps *= tuning.scattered_sweep
    if thinning:
        sweeps *= tuning.listed_rivals / form.n_outputs
    return sweeps * (problem.pass_work + pure_l1 * tuning.step_overhead) < costs.fit_work(problem, tuning)
