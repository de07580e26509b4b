"""Minimise ``C * sum u max(z, 0) ** 2 + R(w)`` for independent columns (Keerthi and DeCoste, 2005).

This loss is smooth, and quadratic for as long as no z changes sign, so it needs no multipliers.
On short rows a pass over X also costs less than keeping a working set. See docs/solvers.md.
"""

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.problem.survey import survey
from hingeline.solvers.newton import finite_steps as steps
from hingeline.solvers.newton import line_search
from hingeline.solvers.newton.costs import can_factor, edge_work
from hingeline.solvers.newton.factored import foresee, solve_by_factors
from hingeline.solvers.newton.lasso import lasso_step, unexplained
from hingeline.solvers.newton.precision import float32_allowance
from hingeline.solvers.newton.smooth_penalty import Curvature, parabola
from hingeline.solvers.newton.start import damping

_DEAR_GRAM = 15  # passes over X: from here on, it pays to start on a sample
_ROUGH_TOL = 1e-6  # float32 Gram matrices foresee the gradient well enough for this
_ROWS_PER_WEIGHT = 10  # with fewer, the Gram matrices are too near singular for L1's steps
_OVERSHOOT = 1.2  # the slope's rise over a full step, as a multiple of the decrement
_MOST_STEPS = 25  # nearly separable classes take many more, unless the loss is stiffened gradually


def suits_finite_newton(problem: Problem) -> bool:
    form = problem.form
    smooth = form.squared and not form.coupled and not problem.penalty.bounded
    if problem.penalty.l1 and problem.class_sizes.sum() < _ROWS_PER_WEIGHT * problem.model_shape[1]:
        return False
    short_rows = edge_work(problem) < _DEAR_GRAM * problem.row_work
    return smooth and short_rows and problem.whole is not None and can_factor(problem)


class FiniteNewton:
    """Takes its steps and asks for one certificate. If that leaves a gap, another solver must go on."""

    name = "newton"
    stalled = "iterations"

    def __init__(self, certificate: Certificate, tol: float, start: np.ndarray | None) -> None:
        self.certificate, self.tol = certificate, tol
        self.problem = problem = certificate.problem
        penalised = np.append(np.ones(problem.n_features), 0.0)
        self.ridge, self.box = problem.penalty.l2 * penalised, problem.penalty.l1 * penalised
        self.sigma = np.full(problem.form.n_columns, 2 * problem.form.C)
        self.curvature = Curvature(self.ridge + np.outer(self.sigma, damping(problem)), None)
        self.live, self.steps = np.arange(problem.form.n_columns), 0
        shards, n_classes, work = (
            problem.shards,
            len(problem.class_sizes),
            problem.n_rows * edge_work(problem),
        )
        mild = 2 * problem.form.C * problem.total_weight < float32_allowance(problem)
        self.dtype = np.float32 if mild and tol >= _ROUGH_TOL else np.float64
        if start is None:
            self.model = np.zeros(problem.model_shape)
            self.grams, pull = shards.total(steps.start, n_classes, self.dtype, work=work)
        else:
            self.model = start
            shards.total(survey, start, self.live, n_classes, work=problem.pass_work)
            self.grams, pull = shards.total(steps.restart, self.live, n_classes, work=work)
        self.descent = 2 * problem.form.C * pull - self.ridge * self.model  # of the smooth terms

    def step(self) -> bool:
        """One Newton step in every live column. Returns whether the certificate is due."""
        problem, form, live = self.problem, self.problem.form, self.live
        direction = self._direction()
        lengths = self._search(direction)
        move = lengths[:, None] * direction
        sums = problem.shards.total(
            steps.advance, lengths, live, self.dtype, work=8 * problem.n_rows * len(live)
        )
        self.model += move
        self.descent += 2 * form.C * (sums.pull + foresee(self.grams, move)) - self.ridge * move
        self.grams += sums.grams
        self.live = live[self._is_open(sums.loss)[live]]
        self.steps += 1
        return not len(self.live) or self.steps == _MOST_STEPS

    def certify(self, final: bool) -> None:
        problem, K = self.problem, len(self.model)
        problem.shards.total(steps.commit, np.arange(K), work=2 * problem.n_rows * K)
        self.certificate.update(self.model, np.ones(K, bool))

    def _direction(self) -> np.ndarray:
        problem, live = self.problem, self.live
        if not problem.penalty.l1:
            return solve_by_factors(problem.form, self.grams, self.sigma, self.curvature, self.descent, live)
        direction = np.zeros(self.model.shape)
        for k in live:
            hessian = self.sigma[k] * self.grams[k] + np.diag(self.curvature.diagonal[k])
            direction[k] = lasso_step(hessian, self.descent[k], self.model[k], self.box)
        return direction

    def _search(self, direction: np.ndarray) -> np.ndarray:
        problem, with_ridge = self.problem, parabola(direction**2 @ self.ridge)

        def slopes(lengths: np.ndarray, columns: np.ndarray) -> np.ndarray:
            work = 4 * problem.n_rows * len(columns)
            return with_ridge(lengths, problem.shards.total(steps.slopes, lengths, columns, work=work))

        work = problem.n_rows * problem.row_work * len(self.live)
        at_one = with_ridge(
            np.ones(len(direction)), problem.shards.total(steps.aim, direction, self.live, work=work)
        )
        decrement = np.vecdot(self.descent, direction)
        if not problem.penalty.l1:
            return line_search.search(slopes, at_one, decrement, self.live)
        # Up to the full step, which has the exact zeros, L1 lies below its chord.
        decrement -= (np.abs(self.model + direction) - np.abs(self.model)) @ self.box
        overshooting = self.live[(at_one[0] > _OVERSHOOT * decrement)[self.live]]
        lengths = line_search.search(slopes, at_one, decrement, overshooting)
        lengths[np.setdiff1d(self.live, overshooting, assume_unique=True)] = 1.0
        return lengths

    def _is_open(self, loss: np.ndarray) -> np.ndarray:
        """The gap is what the gradient that is left costs the dual, plus the cost of balancing."""
        form, penalty, model, left = self.problem.form, self.problem.penalty, self.model, self.descent
        objective = form.C * loss + 0.5 * model**2 @ self.ridge
        if penalty.l1:
            left, size = unexplained(left, model, self.box), np.abs(model) @ self.box
            objective += size
        if penalty.l2:
            gap = 0.5 / penalty.l2 * np.vecdot(left[:, :-1], left[:, :-1])
        else:  # the multipliers shrink by this share, to fit L1's box
            excess = np.abs(left[:, :-1]).max(axis=1) / penalty.l1
            gap = excess * (excess * objective + 2 * size)
        return gap + np.abs(left[:, -1]) * (form.delta + np.abs(model[:, -1])) > 0.5 * self.tol * objective
