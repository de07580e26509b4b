"""The finite Newton method: minimise ``C * sum u max(z, 0) ** 2 + R(w)`` for independent outputs.

Here ``z = delta - A w`` are the violations, and the *active* constraints those with ``z > 0``. The loss is
quadratic for as long as they stay the same, with the Hessian ``2 C A' diag(u) A`` over them, so it needs no
multipliers. On short rows a pass over X also costs less than keeping a working set. See docs/solvers.md.

Keerthi and DeCoste (2005), A modified finite Newton method for fast solution of large scale linear SVMs.
Lee, Sun and Saunders (2014), Proximal Newton-type methods for minimizing composite functions.
"""

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.problem.smoothing import Curvature, parabola
from hingeline.solvers.base import Settings
from hingeline.solvers.costs import can_factor, gram_row_work
from hingeline.solvers.newton import line_search
from hingeline.solvers.newton.factored import predict, solve_by_factors
from hingeline.solvers.newton.lasso import lasso_step, unexplained
from hingeline.solvers.newton.precision import float32_allowance
from hingeline.solvers.newton.start import damping, sample_strides
from hingeline.solvers.tuning import Tuning


def suits_finite_newton(problem: Problem, tuning: Tuning) -> bool:
    form = problem.form
    smooth = form.squared and not form.coupled and problem.penalty.elastic_net
    if problem.penalty.l1 and problem.class_sizes.sum() < tuning.finite_l1_rows * problem.model_shape[1]:
        return False
    if not (smooth and can_factor(problem, tuning)):
        return False
    # The general method could sum its first Gram matrices on a sample, but has a working set to keep.
    saved = gram_row_work(problem) * (1 - 1 / sample_strides(problem, tuning).max())
    cheaper = saved < tuning.working_set_passes * problem.row_work
    return cheaper and problem.rows.active_set is not None and tuning.finite_newton


class FiniteNewton:
    """Takes its steps and asks for one certificate. If that leaves a gap, another solver must go on."""

    name = "newton"
    stalled = "iterations"

    def __init__(self, certificate: Certificate, settings: Settings, start: np.ndarray | None) -> None:
        self.certificate, self.tol, self.tuning = certificate, settings.tol, settings.tuning
        self.problem = problem = certificate.problem
        assert problem.rows.active_set is not None
        self.active, n_classes = problem.rows.active_set, len(problem.classes)
        penalised = np.append(np.ones(problem.n_features), 0.0)
        self.ridge, self.box = problem.penalty.l2 * penalised, problem.penalty.l1 * penalised
        self.sigma = np.full(problem.form.n_outputs, 2 * problem.form.C)
        self.curvature = Curvature(self.ridge + np.outer(self.sigma, damping(problem, self.tuning)), None)
        self.live, self.steps = np.arange(problem.form.n_outputs), 0
        mild = 2 * problem.form.C * problem.total_weight < float32_allowance(problem, self.tuning)
        self.dtype = np.float32 if mild and self.tol >= self.tuning.finite_float32_tol else np.float64
        if start is None:
            self.model = np.zeros(problem.model_shape)
            self.grams, At_z = self.active.start(n_classes, self.dtype)
        else:
            self.model = start
            problem.evaluate(start, self.live)
            self.grams, At_z = self.active.restart(self.live, n_classes)
        self.descent = 2 * problem.form.C * At_z - self.ridge * self.model  # of the smooth terms

    def step(self) -> bool:
        """One Newton step in every live output. Returns whether the certificate is due."""
        form, live = self.problem.form, self.live
        direction = self._direction()
        lengths = self._line_search(direction)
        move = lengths[:, None] * direction
        sums = self.active.advance(lengths, live, self.dtype)
        self.model += move
        self.descent += 2 * form.C * (sums.At_z + predict(self.grams, move)) - self.ridge * move
        self.grams += sums.grams
        self.live = live[self._is_open(sums.loss)[live]]
        self.steps += 1
        return not len(self.live) or self.steps == self.tuning.finite_steps

    def certify(self, final: bool) -> None:
        self.active.commit(np.arange(len(self.model)))
        self.certificate.update(self.model, self.certificate.open_blocks())

    def _direction(self) -> np.ndarray:
        problem, live = self.problem, self.live
        if not problem.penalty.l1:
            return solve_by_factors(problem.form, self.grams, self.sigma, self.curvature, self.descent, live)
        direction = np.zeros(self.model.shape)
        for k in live:
            hessian = self.sigma[k] * self.grams[k] + np.diag(self.curvature.diagonal[k])
            direction[k] = lasso_step(hessian, self.descent[k], self.model[k], self.box)
        return direction

    def _line_search(self, direction: np.ndarray) -> np.ndarray:
        problem, with_ridge = self.problem, parabola(direction**2 @ self.ridge)

        def slopes(lengths: np.ndarray, outputs: np.ndarray) -> np.ndarray:
            return with_ridge(lengths, self.active.slopes(lengths, outputs))

        at_one = with_ridge(np.ones(len(direction)), self.active.set_direction(direction, self.live))
        decrement = np.vecdot(self.descent, direction)
        if not problem.penalty.l1:
            return line_search.search(slopes, at_one, decrement, self.live)
        # Up to the full step, which has the exact zeros, L1 lies below its chord.
        decrement -= (np.abs(self.model + direction) - np.abs(self.model)) @ self.box
        overshooting = self.live[(at_one[0] > self.tuning.finite_overshoot * decrement)[self.live]]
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
