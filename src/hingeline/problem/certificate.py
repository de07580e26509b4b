"""The best model and the best lower bound found so far, for each block of one problem."""

from typing import NamedTuple

import numpy as np

from hingeline.problem.balance import balancing_factors
from hingeline.problem.columns import EPSILON
from hingeline.problem.dual import dual_bound
from hingeline.problem.outliers import OUTLYING
from hingeline.problem.penalty import Norms, row_norms
from hingeline.problem.problem import Problem
from hingeline.problem.rounding import exact_sizes, plain_doubt
from hingeline.problem.rows import RESCALINGS
from hingeline.problem.separability import refuse_if_bound_too_small, refuse_if_inseparable
from hingeline.problem.sums import Evaluation

_LEAST_GAIN = 1e-11  # of the objective, for a model whose zero loss no rounding can spoil
_FIRST_CANDIDATES = 200  # constraints among which a witness is sought; twice as many each time
_MOST_SAVED = 0.999
_MARGIN_ROUNDING = 1e-13  # relative error of a margin, where the features' sizes are not known


class Bounds(NamedTuple):
    """What one update found for the model and multipliers that it was given, best or not."""

    primal: np.ndarray
    dual: np.ndarray
    At_alpha: np.ndarray


class Certificate:
    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol = problem, tol
        self._candidates = _FIRST_CANDIDATES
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

    @property
    def closed(self) -> bool:
        return self.gap <= self.tol

    def open_blocks(self) -> np.ndarray:
        """The blocks whose own gap is above ``tol``."""
        return self.dual < (1 - self.tol) * self.primal

    def of(self, simpler: Problem) -> "Certificate":
        """For a simpler problem on the same rows, in which the blocks that are closed here need no work."""
        part, closed = Certificate(simpler, self.tol), ~self.open_blocks()
        part.primal[closed] = part.dual[closed] = self.primal[closed]
        return part

    def update(
        self,
        model: np.ndarray,
        blocks: np.ndarray,
        *,
        from_multipliers: bool = False,
        rescaling: bool = False,
        giving: bool = False,
    ) -> Bounds:
        """Evaluate these blocks of ``model``, which must satisfy the norm bound, and the rows' multipliers.

        ``from_multipliers`` says that the weights are ``A' alpha``, freshly summed in float64.
        ``rescaling``, for the soft hinge, also tries multiples of the model, whatever the norm bound.
        With ``giving``, a model that closes the gap is kept, not copied, and ``At_alpha`` may be empty.
        """
        problem, form = self.problem, self.problem.form
        outputs = form.outputs_of(blocks)
        self._round_intercepts(model)
        evaluation = problem.evaluate(model, outputs)
        factors = balancing_factors(form, evaluation.flows, evaluation.pairs)
        primal, scale = self._best_multiple(model, blocks, outputs, evaluation, rescaling)
        better = blocks & (primal <= self.primal * (1 + 8 * EPSILON))  # among equals, the later is more exact
        self.primal[better] = primal[better]
        if giving and from_multipliers and form.coupled and form.bias:  # the model itself is balanced
            self._keep(model, better, scale)
            problem.memory.add_At_alpha(form, outputs, factors - 1, model)
            dual = self._update_dual(blocks, outputs, evaluation, factors, model)
            if not self.closed:
                problem.memory.add_At_alpha(form, outputs, 1 - factors, model)
            return Bounds(primal, dual, model[:0])
        At_alpha = self._balanced_At_alpha(outputs, factors, model if from_multipliers else None)
        dual = self._update_dual(blocks, outputs, evaluation, factors, At_alpha)
        if giving and self.closed and better.all():
            self.model, At_alpha = model, model[:0]
            better = scale != 1  # only these still need a pass
        self._keep(model, better, scale)
        return Bounds(primal, dual, At_alpha)

    def _keep(self, model: np.ndarray, blocks: np.ndarray, scale: np.ndarray) -> None:
        form = self.problem.form
        for k in form.outputs_of(blocks):
            np.multiply(model[k], scale[0 if form.coupled else k], out=self.model[k])

    def _balanced_At_alpha(
        self, outputs: np.ndarray, factors: np.ndarray, known: np.ndarray | None
    ) -> np.ndarray:
        """If it is ``known`` for factors of 1, only the rows whose factor is not the usual one are read."""
        form, rows = self.problem.form, self.problem.rows
        if known is None or rows.in_memory is None:
            return rows.At_alpha(outputs, factors)
        if not form.bias:
            return known
        usual = 1.0 if form.coupled else np.partition(factors, 1)[:, 1:2]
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
            sizes = problem.moments.largest  # solvers/moderation.py keeps outlying rows clear of the margin
            sizes = (
                sizes if problem.outliers is None else np.minimum(sizes, problem.outliers.limit / OUTLYING)
            )
            large = np.flatnonzero(sizes > 1)
            terms = norms.absolute * min(sizes.max(), 1) + np.abs(model[:, -1])
            terms += [
                np.abs(line[large]) @ sizes[large] for line in model
            ]  # the model may be too large to copy
            error = 4 * EPSILON * (margin + form.per_block(terms, np.maximum))
        rescale = form.delta / np.maximum(margin - error, error)
        if problem.outliers:  # new rounding errors in the weights could undo that
            rescale = np.where(margin >= form.delta, 1.0, rescale)
        allowed = rescale * np.sqrt(form.per_block(norms.squared, np.maximum)) <= penalty.max_norm
        value = form.per_block(penalty.value(norms, rescale))
        return rescale, np.where(allowed & (margin > 2 * error), value, np.inf)

    def _update_dual(
        self,
        blocks: np.ndarray,
        outputs: np.ndarray,
        evaluation: Evaluation,
        factors: np.ndarray,
        At_alpha: np.ndarray,
    ) -> np.ndarray:
        problem, form = self.problem, self.problem.form
        alpha_sum = form.dot(evaluation.flows, factors)
        alpha_square_sum = form.dot(evaluation.alpha_square_sum, factors**2)
        unseparated = blocks & (self.primal == np.inf)
        if form.hard and unseparated.any():
            likeliest = np.where(unseparated, evaluation.flows.sum(axis=1)[: len(blocks)], -1.0).argmax()
            block = form.outputs_of(np.arange(len(blocks)) == likeliest)
            refuse_if_inseparable(problem, block, self._candidates)
            self._candidates *= 2

        doubt = plain_doubt(problem, form.per_block(evaluation.flows.sum(axis=1)), self.tol)
        summed = At_alpha[:, doubt.columns]

        def bound(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            At_alpha[:, doubt.columns] = sizes  # for a moment, as a copy could be as large as X
            found = dual_bound(problem, alpha_sum, alpha_square_sum, At_alpha, outputs, doubt.elsewhere)
            At_alpha[:, doubt.columns] = summed
            return found

        dual, multiple = bound(plain := np.abs(summed) + doubt.errors)
        if len(doubt.columns) and dual[blocks].sum() < (1 - self.tol) * self.primal[blocks].sum():
            dual, multiple = bound(np.minimum(plain, exact_sizes(problem, outputs, factors, doubt.columns)))

        if form.hard and problem.penalty.bounded:
            refuse_if_bound_too_small(problem, dual)
        better = blocks & (dual >= self.dual)
        self.dual[better] = dual[better]
        if form.cap < np.inf:
            self.at_bounds[better] = (alpha_square_sum >= (1 - 1e-9) * form.cap * alpha_sum)[better]
        problem.rows.keep_multipliers(form.outputs_of(better), factors * multiple[:, None])
        return dual
