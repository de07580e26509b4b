"""The best model and the best lower bound found so far, for each block of one problem."""

from typing import NamedTuple

import numpy as np

from hingeline.problem.balance import balancing_factors
from hingeline.problem.columns import EPSILON
from hingeline.problem.dual import dual_bound, without_rounding
from hingeline.problem.penalty import Norms, row_norms
from hingeline.problem.problem import Problem
from hingeline.problem.rows import RESCALINGS
from hingeline.problem.separability import refuse_if_bound_too_small, refuse_if_inseparable
from hingeline.problem.sums import Evaluation

_LEAST_GAIN = 1e-11  # of the objective, for a model whose zero loss no rounding can spoil
_MOST_SAVED = 0.999
_MARGIN_ROUNDING = 1e-13  # relative error of a margin, where the features' sizes are not known


class Bounds(NamedTuple):
    """What one update found for the model and multipliers that it was given, best or not."""

    primal: np.ndarray
    dual: np.ndarray
    At_alpha: np.ndarray


class Certificate:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.model = np.zeros(problem.model_shape)
        self.primal = np.full(problem.form.n_blocks, np.inf)
        self.dual = np.zeros(problem.form.n_blocks)
        self.at_bounds = np.zeros(problem.form.n_blocks, bool)  # whether every multiplier is 0 or C

    @property
    def gap(self) -> float:
        primal = float(self.primal.sum())
        if primal in (0.0, np.inf):
            return primal
        return max(0.0, 1 - float(self.dual.sum()) / primal)

    def open_blocks(self, tol: float) -> np.ndarray:
        """The blocks whose own gap is above ``tol``."""
        return self.dual < (1 - tol) * self.primal

    def update(
        self,
        model: np.ndarray,
        blocks: np.ndarray,
        *,
        from_multipliers: bool = False,
        rescaling: bool = False,
        final_gap: float = -1.0,
    ) -> Bounds:
        """Evaluate these blocks of ``model``, which must satisfy the norm bound, and the rows' multipliers.

        ``from_multipliers`` says that the weights are ``A' alpha``, which spares most of a pass over X.
        ``rescaling``, for the soft hinge, also tries multiples of the model, whatever the norm bound.
        A caller that stops at ``final_gap`` gives its model away on reaching it, which spares a copy.
        """
        problem, form = self.problem, self.problem.form
        outputs = form.outputs_of(blocks)
        self._round_intercepts(model)
        evaluation = problem.evaluate(model, outputs)
        factors = balancing_factors(form, evaluation.flows)
        At_alpha = self._balanced_At_alpha(outputs, factors, model if from_multipliers else None)
        dual = self._update_dual(model, blocks, outputs, evaluation, factors, At_alpha)
        primal, scale = self._best_multiple(model, blocks, outputs, evaluation, rescaling)
        better = blocks & (primal <= self.primal * (1 + 8 * EPSILON))  # among equals, the later is more exact
        self.primal[better] = primal[better]
        if self.gap <= final_gap and better.all() and (scale == 1).all():
            self.model = model
        else:
            for k in form.outputs_of(better):
                np.multiply(model[k], scale[0 if form.coupled else k], out=self.model[k])
        return Bounds(primal, dual, At_alpha)

    def _balanced_At_alpha(
        self, outputs: np.ndarray, factors: np.ndarray, known: np.ndarray | None
    ) -> np.ndarray:
        """If it is ``known`` for factors of 1, only the rows whose factor is not the usual one are read."""
        form, rows = self.problem.form, self.problem.rows
        if known is None or rows.in_memory is None:
            return rows.At_alpha(outputs, factors)
        if not form.bias:
            return known
        usual = np.ones((len(factors), 1)) if form.coupled else np.partition(factors, 1)[:, 1:2]
        total = usual * known
        rows.in_memory.add_At_alpha(form, outputs, factors - usual, total)
        return total

    def _round_intercepts(self, model: np.ndarray) -> None:
        """Make the intercepts those that the user will get, so that the objective is theirs too."""
        offsets = self.problem.units.offsets(model)
        intercepts = model[:, -1] - offsets
        if self.problem.form.coupled:
            intercepts -= intercepts.mean()
        model[:, -1] = intercepts + offsets

    def _best_multiple(
        self,
        model: np.ndarray,
        blocks: np.ndarray,
        outputs: np.ndarray,
        evaluation: Evaluation,
        rescaling: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each block's objective at the best multiple of its model that was tried, and that multiple."""
        form, penalty = self.problem.form, self.problem.penalty
        norms = row_norms(model, outputs)
        primal, scale = np.full(len(blocks), np.inf), np.ones(len(blocks))
        if not form.hard:
            primal = form.per_block(penalty.value(norms) + form.C * evaluation.loss)
        if rescaling:
            primal, scale = self._rescaled(outputs, norms, primal)
        margin = form.delta - form.per_block(evaluation.worst.values, np.maximum)
        separated = blocks & (margin > 0)
        if separated.any():
            rescale, value = self._without_loss(model, norms, np.where(separated, margin, form.delta))
            use = separated & (value < primal * (1 + _LEAST_GAIN))
            primal, scale = np.where(use, value, primal), np.where(use, rescale, scale)
        return primal, scale

    def _rescaled(self, outputs: np.ndarray, norms: Norms, primal: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each block's objective at the best multiple of its model, and that multiple."""
        problem, form, penalty = self.problem, self.problem.form, self.problem.penalty
        saved = problem.rows.rescaling_savings(outputs)
        cost = penalty.value(norms, 1 + RESCALINGS[:, None]) - penalty.value(norms)
        gains = form.per_block(form.C * saved - cost.T)
        gain = gains.max(axis=1)
        # Subtracting nearly all of the objective would leave its rounding error.
        use = (gain > _LEAST_GAIN * primal) & (gain < _MOST_SAVED * primal)
        return np.where(use, primal - gain, primal), np.where(use, 1 + RESCALINGS[gains.argmax(axis=1)], 1.0)

    def _without_loss(self, model: np.ndarray, norms: Norms, margin: np.ndarray) -> tuple[np.ndarray, ...]:
        """The multiple of a separating model that puts its tightest row on the margin, and its objective."""
        problem = self.problem
        form, penalty = problem.form, problem.penalty
        # Aim past the margin by its rounding error, which C might make outweigh a tiny optimum.
        error: np.ndarray = _MARGIN_ROUNDING * margin
        if problem.moments is not None:
            sizes = np.sqrt(problem.moments.mean_square * problem.n_rows)
            sizes = sizes if problem.units.shift is None else sizes + np.abs(problem.units.scaled_shift)
            terms = np.abs(model[:, :-1]) @ sizes + np.abs(model[:, -1])
            error = 4 * EPSILON * (margin + form.per_block(terms, np.maximum))
        rescale = form.delta / np.maximum(margin - error, error)
        allowed = rescale * np.sqrt(form.per_block(norms.squared, np.maximum)) <= penalty.max_norm
        value = form.per_block(penalty.value(norms, rescale))
        return rescale, np.where(allowed & (margin > 2 * error), value, np.inf)

    def _update_dual(
        self,
        model: np.ndarray,
        blocks: np.ndarray,
        outputs: np.ndarray,
        evaluation: Evaluation,
        factors: np.ndarray,
        At_alpha: np.ndarray,
    ) -> np.ndarray:
        problem, form = self.problem, self.problem.form
        alpha_sum = form.dot(evaluation.flows, factors)
        alpha_square_sum = form.dot(evaluation.alpha_square_sum, factors**2)
        if form.hard:
            refuse_if_inseparable(problem, alpha_sum, At_alpha, factors)
        At_alpha, allowance = without_rounding(problem, alpha_square_sum, At_alpha, model)
        dual, multiple = dual_bound(problem, alpha_sum, alpha_square_sum, At_alpha, outputs)
        dual = dual - multiple * allowance
        if form.hard and problem.penalty.bounded:
            refuse_if_bound_too_small(problem, dual)
        better = blocks & (dual >= self.dual)
        self.dual[better] = dual[better]
        if form.cap < np.inf:
            self.at_bounds[better] = (alpha_square_sum >= (1 - 1e-9) * form.cap * alpha_sum)[better]
        kept = form.outputs_of(better)
        problem.rows.keep_multipliers(kept, factors * multiple[:, None])
        return dual
