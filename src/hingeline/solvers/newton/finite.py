"""Minimise ``C * sum u max(z, 0) ** 2 + |w| ** 2 / 2`` for independent columns (Keerthi and DeCoste, 2005).

This objective is smooth, and quadratic for as long as no z changes sign, so it needs no multipliers.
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
from hingeline.solvers.newton.precision import float32_allowance
from hingeline.solvers.newton.smooth_penalty import Curvature, QuadraticPenalty
from hingeline.solvers.newton.start import damping

_DEAR_GRAM = 15  # passes over X: from here on, it pays to start on a sample
_ROUGH_TOL = 1e-6  # float32 Gram matrices foresee the gradient well enough for this
_MOST_STEPS = 25  # nearly separable classes take many more, unless the loss is stiffened gradually


def suits_finite_newton(problem: Problem) -> bool:
    form = problem.form
    smooth = form.squared and not form.coupled and problem.penalty.quadratic
    short_rows = edge_work(problem) < _DEAR_GRAM * problem.row_work
    return smooth and short_rows and problem.whole is not None and can_factor(problem)


class FiniteNewton:
    """Takes its steps and asks for one certificate. If that leaves a gap, another solver must go on."""

    name = "newton"
    stalled = "iterations"

    def __init__(self, certificate: Certificate, tol: float, start: np.ndarray | None) -> None:
        self.certificate, self.tol = certificate, tol
        self.problem = problem = certificate.problem
        self.penalty = QuadraticPenalty(problem)
        self.sigma = np.full(problem.form.n_columns, 2 * problem.form.C)
        self.curvature = Curvature(self.penalty.penalised + np.outer(self.sigma, damping(problem)), None)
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
        self.descent = 2 * problem.form.C * pull - self.penalty.gradient(self.model)

    def step(self) -> bool:
        """One Newton step in every live column. Returns whether the certificate is due."""
        problem, form, live = self.problem, self.problem.form, self.live
        direction = solve_by_factors(form, self.grams, self.sigma, self.curvature, self.descent, live)
        lengths = self._search(direction)
        move = lengths[:, None] * direction
        sums = problem.shards.total(
            steps.advance, lengths, live, self.dtype, work=8 * problem.n_rows * len(live)
        )
        self.model += move
        self.descent += 2 * form.C * (sums.pull + foresee(self.grams, move)) - self.penalty.gradient(move)
        self.grams += sums.grams
        self.live = live[self._is_open(sums.loss)[live]]
        self.steps += 1
        return not len(self.live) or self.steps == _MOST_STEPS

    def certify(self, final: bool) -> None:
        problem, K = self.problem, len(self.model)
        problem.shards.total(steps.commit, np.arange(K), work=2 * problem.n_rows * K)
        self.certificate.update(self.model, np.ones(K, bool))

    def _search(self, direction: np.ndarray) -> np.ndarray:
        problem, line = self.problem, self.penalty.along(self.model, direction)

        def slopes(lengths: np.ndarray, columns: np.ndarray) -> np.ndarray:
            work = 4 * problem.n_rows * len(columns)
            return line(lengths, problem.shards.total(steps.slopes, lengths, columns, work=work))

        work = problem.n_rows * problem.row_work * len(self.live)
        at_one = line(
            np.ones(len(direction)), problem.shards.total(steps.aim, direction, self.live, work=work)
        )
        return line_search.search(slopes, at_one, np.vecdot(self.descent, direction), self.live)

    def _is_open(self, loss: np.ndarray) -> np.ndarray:
        """The gap is half the squared gradient, plus what it costs to balance the multipliers."""
        form, weights = self.problem.form, self.descent[:, :-1]
        imbalance = np.abs(self.descent[:, -1]) * (form.delta + np.abs(self.model[:, -1]))
        objective = self.penalty.value(self.model) + form.C * loss
        return 0.5 * np.vecdot(weights, weights) + imbalance > 0.5 * self.tol * objective
