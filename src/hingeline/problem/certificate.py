"""The best model and the best lower bound found so far, for each block of one problem."""

from typing import NamedTuple

import numpy as np

from hingeline.problem import survey as steps
from hingeline.problem.balance import balancing_factors
from hingeline.problem.columns import EPSILON
from hingeline.problem.dual import dual_bound, without_rounding
from hingeline.problem.penalty import Norms, row_norms
from hingeline.problem.problem import Problem
from hingeline.problem.separability import refuse_if_bound_too_small, refuse_if_inseparable
from hingeline.problem.stretch import STRETCHES, savings

_WORTH_SAFETY = 1e-11  # of the objective, for a model whose zero loss no rounding can spoil
_MOST_SAVED = 0.999
_MARGIN_ROUNDING = 1e-13  # relative error of a margin, where the columns' sizes are not known


class Bounds(NamedTuple):
    """What one update found for the model and multipliers that it was given, best or not."""

    primal: np.ndarray
    dual: np.ndarray
    pull: np.ndarray


class Certificate:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.model = self._own_model = np.zeros(problem.model_shape)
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
        self, model: np.ndarray, blocks: np.ndarray, *, is_pull: bool = False, stretching: bool = False
    ) -> Bounds:
        """Judge these blocks of ``model`` and of the shards' multipliers, and record their violations.

        The model must satisfy the norm bound. ``is_pull`` says that its weights are ``A' alpha``, which
        spares most of a pass over X. With ``stretching``, longer copies of the model are tried too, whatever
        the norm bound. Call ``release`` before changing the model again.
        """
        problem = self.problem
        columns = problem.form.columns_of(blocks)
        self.release()
        self._round_intercepts(model)
        survey = problem.shards.total(
            steps.survey, model, columns, len(problem.class_sizes), work=problem.pass_work
        )
        primal = self._update_primal(model, blocks, columns, survey, stretching)
        factors = balancing_factors(problem.form, survey.flows)
        if is_pull:
            pulled = steps.rescaled_pull(problem.whole, model, columns, factors)
        else:
            pulled = problem.shards.total(steps.pull, columns, factors)
        dual = self._update_dual(model, blocks, columns, survey, factors, pulled)
        return Bounds(primal, dual, pulled)

    def release(self) -> None:
        """Hand the solver's model back. Until then it may be ``self.model``: the last needs no copy."""
        if self.model is not self._own_model:
            self._own_model[:] = self.model
            self.model = self._own_model

    def _round_intercepts(self, model: np.ndarray) -> None:
        """Make the intercepts those that the user will get, so that the objective is theirs too."""
        offsets = self.problem.units.offsets(model)
        intercepts = model[:, -1] - offsets
        if self.problem.form.coupled:
            intercepts -= intercepts.mean()
        model[:, -1] = intercepts + offsets

    def _update_primal(
        self,
        model: np.ndarray,
        blocks: np.ndarray,
        columns: np.ndarray,
        survey: steps.Survey,
        stretching: bool,
    ) -> np.ndarray:
        form, penalty = self.problem.form, self.problem.penalty
        norms = row_norms(model, columns)
        primal, scale = np.full(len(blocks), np.inf), np.ones(len(blocks))
        if not form.hard:
            primal = form.per_block(penalty.value(norms) + form.C * survey.loss)
        if stretching and not (form.hard or form.squared):
            primal, scale = self._stretched(columns, norms, primal)
        margin = form.delta - form.per_block(survey.worst.values, np.maximum)
        separated = blocks & (margin > 0)
        if separated.any():
            stretch, value = self._without_loss(model, norms, np.where(separated, margin, form.delta))
            use = separated & (value < primal * (1 + _WORTH_SAFETY))
            primal, scale = np.where(use, value, primal), np.where(use, stretch, scale)
        # Among equals the later model is the more exact.
        better = blocks & (primal <= self.primal * (1 + 8 * EPSILON))
        self.primal[better] = primal[better]
        if better.all() and (scale == 1).all():
            self.model = model
            return primal
        for k in form.columns_of(better):
            np.multiply(model[k], scale[0 if form.coupled else k], out=self.model[k])
        return primal

    def _stretched(self, columns: np.ndarray, norms: Norms, primal: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each block's objective at the best multiple of its model, and that multiple."""
        problem, form, penalty = self.problem, self.problem.form, self.problem.penalty
        saved = problem.shards.total(savings, columns, work=4 * problem.n_rows * len(columns))
        cost = penalty.value(norms, 1 + STRETCHES[:, None]) - penalty.value(norms)
        gains = form.per_block(form.C * saved - cost.T)
        gain = gains.max(axis=1)
        # Subtracting nearly all of the objective would leave its rounding error.
        use = (gain > _WORTH_SAFETY * primal) & (gain < _MOST_SAVED * primal)
        return np.where(use, primal - gain, primal), np.where(use, 1 + STRETCHES[gains.argmax(axis=1)], 1.0)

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
        stretch = form.delta / np.maximum(margin - error, error)
        allowed = stretch * np.sqrt(form.per_block(norms.squared, np.maximum)) <= penalty.max_norm
        value = form.per_block(penalty.value(norms, stretch))
        return stretch, np.where(allowed & (margin > 2 * error), value, np.inf)

    def _update_dual(
        self,
        model: np.ndarray,
        blocks: np.ndarray,
        columns: np.ndarray,
        survey: steps.Survey,
        factors: np.ndarray,
        pull: np.ndarray,
    ) -> np.ndarray:
        problem, form = self.problem, self.problem.form
        mass, squares = form.dot(survey.flows, factors), form.dot(survey.squares, factors**2)
        if form.hard:
            refuse_if_inseparable(problem, mass, pull, factors)
        pull, allowance = without_rounding(problem, squares, pull, model)
        dual, multiple = dual_bound(problem, mass, squares, pull, columns)
        dual = dual - multiple * allowance
        if form.hard and problem.penalty.bounded:
            refuse_if_bound_too_small(problem, dual)
        better = blocks & (dual >= self.dual)
        self.dual[better] = dual[better]
        if form.cap < np.inf:
            self.at_bounds[better] = (squares >= (1 - 1e-9) * form.cap * mass)[better]
        kept = form.columns_of(better)
        work = problem.n_rows * len(kept)
        problem.shards.total(steps.keep_multipliers, kept, factors * multiple[:, None], work=work)
        return dual
