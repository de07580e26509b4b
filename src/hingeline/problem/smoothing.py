"""The penalty as the Newton steps see it: L1 and the norm bound are smoothed by multipliers of their own.

Each weight has a multiplier in ``[-l1, l1]``, like a constraint whose row is a row of the identity. Each row
of W has one for ``(|w|^2 - max_norm^2) / 2 <= 0``.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.problem.problem import Problem
from hingeline.problem.roots import clipped_sum_root

_L1_SHARE = 0.005  # of a feature's sum of squares: the weight of its identity row
_BALL_STIFFNESS = 3.0  # the first multiplier update, relative to the multiplier and the violation
_STIFFEST_BALL = 1e6

# Adds the penalty's share to a table of the rise in slope and the curvature, at the given step lengths.
Line = Callable[[np.ndarray, np.ndarray], np.ndarray]


def parabola(curvature: np.ndarray) -> Line:
    def line(lengths: np.ndarray, found: np.ndarray) -> np.ndarray:
        found[0] += curvature * lengths
        found[1] += curvature
        return found

    return line


class Curvature(NamedTuple):
    """``diag(diagonal)``, plus ``outer(rank_one[k], rank_one[k])`` for each output k."""

    diagonal: np.ndarray
    rank_one: np.ndarray | None


class QuadraticPenalty:
    """Plain L2, which needs no smoothing."""

    def __init__(self, problem: Problem) -> None:
        self.form = problem.form
        self.penalised = np.append(np.ones(problem.n_features), 0.0)
        self._zeros = np.zeros(problem.form.n_blocks)

    def gradient(self, model: np.ndarray) -> np.ndarray:
        return model * self.penalised

    def curvature(self, model: np.ndarray) -> Curvature:
        return Curvature(self.penalised, None)

    def along(self, model: np.ndarray, direction: np.ndarray) -> Line:
        return parabola(self.form.dot(direction[:, :-1], direction[:, :-1]))

    def value(self, model: np.ndarray) -> np.ndarray:
        return 0.5 * self.form.dot(model[:, :-1], model[:, :-1])

    def change(self, model: np.ndarray) -> np.ndarray:
        """The size of the next multiplier update, in units of the objective."""
        return self._zeros

    def mismatch(self, model: np.ndarray, At_alpha: np.ndarray) -> np.ndarray:
        """Roughly what the smoothing adds to the gap."""
        return self._zeros

    def update_multipliers(self, model: np.ndarray, growth: np.ndarray) -> None:
        pass

    def warm_start(self, model: np.ndarray, At_alpha: np.ndarray) -> None:
        """Choose the multipliers that would make a warm start optimal."""

    def best_shift(self, model: np.ndarray) -> None:
        """No score notices a shift common to all coupled outputs, so the penalty alone decides it."""

    def feasible(self, model: np.ndarray) -> np.ndarray:
        """The nearby model with exact zeros, inside the norm bound."""
        return model


class SmoothedPenalty(QuadraticPenalty):
    def __init__(self, problem: Problem, sigma: float, tol: float) -> None:
        super().__init__(problem)
        self.penalty = penalty = problem.penalty
        K = problem.form.n_outputs
        # On wide data the identity rows must together outweigh a row of X, or the zeros would hardly hold.
        weight = _L1_SHARE * problem.total_weight + problem.n_features * problem.row_weight
        feature_sizes = weight * problem.column_moments().mean_square
        feature_sizes = np.append(np.where(feature_sizes > 0, feature_sizes, 1.0), 1.0)
        self.box = penalty.l1 * self.penalised
        self.sigma = np.outer(np.full(K, sigma), feature_sizes)
        self.signs = np.zeros(problem.model_shape)
        # A hard margin rescales the model a little to make it feasible, and that must fit the bound too.
        self.radius = penalty.max_norm * (1 - 1e-3 * tol * problem.form.hard)
        self.ball_multiplier, self.ball_stiffness = np.zeros(K), np.full(K, _BALL_STIFFNESS)

    def gradient(self, model: np.ndarray) -> np.ndarray:
        shrinkage = self.penalty.l2 + self._ball_multiplier(model)[:, None]
        return shrinkage * (model * self.penalised) + self._signs(model)

    def curvature(self, model: np.ndarray) -> Curvature:
        ball_multiplier = self._ball_multiplier(model)
        inside = np.abs(self.signs + self.sigma * model) < self.box
        diagonal = (self.penalty.l2 + ball_multiplier[:, None]) * self.penalised + self.sigma * inside
        if not ball_multiplier.any():
            return Curvature(diagonal, None)
        root = np.sqrt(self._rho() * (ball_multiplier > 0))
        return Curvature(diagonal, root[:, None] * model * self.penalised)

    def along(self, model: np.ndarray, direction: np.ndarray) -> Line:
        start = self.gradient(model)

        def line(lengths: np.ndarray, found: np.ndarray) -> np.ndarray:
            moved = model + lengths[:, None] * direction
            diagonal, rank_one = self.curvature(moved)
            curvature = self.form.dot(diagonal * direction, direction)
            if rank_one is not None:
                curvature = curvature + self.form.per_block(np.vecdot(rank_one, direction) ** 2)
            return np.add(found, [self.form.dot(self.gradient(moved) - start, direction), curvature])

        return line

    def value(self, model: np.ndarray) -> np.ndarray:
        return self.penalty.l2 * super().value(model) + self.form.per_block(np.abs(model) @ self.box)

    def change(self, model: np.ndarray) -> np.ndarray:
        change = ((self._signs(model) - self.signs) ** 2 / self.sigma).sum(axis=1)
        if self.penalty.bounded:
            change += (self._ball_multiplier(model) - self.ball_multiplier) ** 2 / self._rho()
        return self.form.per_block(change)

    def mismatch(self, model: np.ndarray, At_alpha: np.ndarray) -> np.ndarray:
        feasible = self.feasible(model)
        mismatch = np.vecdot(np.abs(At_alpha) + self.box, np.abs(feasible - model))
        if self.penalty.bounded:
            mismatch += self._ball_multiplier(model) * np.abs(self._overshoot(model))
        return self.form.per_block(mismatch)

    def update_multipliers(self, model: np.ndarray, growth: np.ndarray) -> None:
        outputs = self.form.outputs_of(growth > 0)
        growth = self.form.per_output(growth)[outputs]
        self.signs[outputs] = self._signs(model)[outputs]
        self.ball_multiplier[outputs] = self._ball_multiplier(model)[outputs]
        self.sigma[outputs] *= growth[:, None]
        stiffer = self.ball_stiffness[outputs] * np.sqrt(np.maximum(growth, 1.0))
        self.ball_stiffness[outputs] = np.minimum(stiffer, _STIFFEST_BALL)

    def feasible(self, model: np.ndarray) -> np.ndarray:
        # Zero where the multiplier is inside its box; elsewhere the weight already has the multiplier's sign.
        model = np.where(np.abs(self.signs + self.sigma * model) < self.box, 0.0, model)
        if self.penalty.bounded:
            lengths = np.linalg.norm(model[:, :-1], axis=1, keepdims=True)
            limit = self.penalty.max_norm * (1 - 1e-15)
            model[:, :-1] *= limit / np.maximum(lengths, limit)
        return model

    def warm_start(self, model: np.ndarray, At_alpha: np.ndarray) -> None:
        self.signs = np.where(
            model == 0, np.clip(At_alpha, -0.999 * self.box, 0.999 * self.box), self.box * np.sign(model)
        )

    def best_shift(self, model: np.ndarray) -> None:
        penalty = self.penalty
        if not (self.form.coupled and penalty.l1) or self._ball_multiplier(model).any():
            return
        shifted = model.copy() if penalty.bounded else model
        _shift_outputs(shifted, self.signs, self.sigma[0], penalty.l1, penalty.l2, np.empty(len(model)))
        if penalty.bounded and not self._ball_multiplier(shifted).any():  # the shift ignores the bound
            model[:] = shifted

    def _signs(self, model: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(self.signs + self.sigma * model, -self.box), self.box)

    def _overshoot(self, model: np.ndarray) -> np.ndarray:
        return 0.5 * (np.vecdot(model[:, :-1], model[:, :-1]) - self.radius**2)

    def _rho(self) -> np.ndarray:
        scale = self.ball_multiplier + self.penalty.l2 + self.penalty.l1 / self.radius
        return self.ball_stiffness * scale / self.radius**2

    def _ball_multiplier(self, model: np.ndarray) -> np.ndarray:
        if not self.penalty.bounded:
            return self.ball_multiplier
        return np.maximum(self.ball_multiplier + self._rho() * self._overshoot(model), 0.0)


def smoothed_penalty(problem: Problem, sigma: float, tol: float) -> QuadraticPenalty:
    return QuadraticPenalty(problem) if problem.penalty.quadratic else SmoothedPenalty(problem, sigma, tol)


@lean_kernel
def _shift_outputs(
    model: np.ndarray, signs: np.ndarray, sigma: np.ndarray, l1: float, l2: float, values: np.ndarray
) -> None:
    """Shift each feature's weights until the penalty's gradient sums to zero over the classes."""
    K = len(model)
    for j in range(model.shape[1] - 1):
        total = 0.0
        for k in range(K):
            values[k], total = signs[k, j] + sigma[j] * model[k, j] + l1, total + model[k, j]
        tau = clipped_sum_root(values, K, 2 * l1, l2 * K / sigma[j], K * l1 - l2 * total)
        for k in range(K):
            model[k, j] -= tau / sigma[j]
