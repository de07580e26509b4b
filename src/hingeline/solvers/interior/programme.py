"""Some blocks of a problem as one quadratic programme, on a copy of the weighted rows and the used columns.

Arrays over the constraints have a column for each row, and a line for each output or, where the outputs are
coupled, for each of the row's rivals. Here ``alpha`` includes the row's weight.
"""

from typing import Any

import numpy as np
from scipy import sparse

from hingeline.matrix.compression import without_empty_columns
from hingeline.problem.problem import Problem
from hingeline.problem.sums import RowCopy
from hingeline.solvers.interior.elimination import NO_THETA
from hingeline.solvers.interior.system import System, wide_order

_DENSE_SHARE = 0.1  # of the entries: with more, BLAS multiplies the rows sooner than SciPy does


class Programme:
    def __init__(self, problem: Problem, outputs: np.ndarray) -> None:
        self.problem, self.outputs, self.penalty = problem, outputs, problem.penalty
        self.form = form = problem.form
        self.rows, labels, self.weights, X = _joined(problem.rows.copies())
        self.cost = form.C * self.weights
        self.softness = 0.5 / self.cost if form.squared else 0.0  # z per unit of alpha
        self._lay_out(X)
        self.lengths = _outlying_lengths(problem, self.rows, X) if len(problem.outlying_rows) else 1.0
        n, K = len(labels), len(outputs)
        self.model_shape, self.shape = (K, len(self.columns)), (K - form.coupled, n)
        self.l2 = np.zeros(self.model_shape)
        self.l2[:, : self.n_weights] = self.penalty.l2
        if form.coupled:
            others = np.arange(K - 1)[:, None]
            self.constrained = others + (others >= labels)  # each constraint's output
            self.own, self.rivals = labels * n + np.arange(n), self.constrained * n + np.arange(n)
        else:
            self.constrained = outputs[:, None]
            self.signs = np.where(labels == self.constrained + form.first_class, 1.0, -1.0)

    def _lay_out(self, X: Any) -> None:
        """The used columns: those that the system eliminates, its border, and the intercept's."""
        (n, width), bias = X.shape, int(self.form.bias)
        used, sizes, X = _used_columns(X)
        split, rest = 0, None
        if len(used) > n:
            order, split = wide_order(sizes, n)
            if split < len(used):
                used, sizes, X = used[order], sizes[order], X[:, order]
            rest, X = (X[:, :split], X[:, split:]) if split < len(used) else (X, np.empty((n, 0)))
        border = np.ones((len(used) - split + bias, n))
        border[: len(used) - split] = X.T if isinstance(X, np.ndarray) else X.toarray().T
        self.columns = np.concatenate([used, [width]]) if bias else used
        self.sizes, self.n_weights = sizes, len(used)
        self.system = System(border, rest, self.form.coupled, not self.penalty.l1)

    def violations(self, W: np.ndarray) -> np.ndarray:
        return self.form.delta - self.margins(W)

    def margins(self, W: np.ndarray) -> np.ndarray:
        """``A W``"""
        scores = self.system.scores(W)
        return scores.take(self.own) - scores.take(self.rivals) if self.form.coupled else self.signs * scores

    def At(self, alpha: np.ndarray) -> np.ndarray:
        """``A' alpha``"""
        if self.form.coupled:
            return self.system.combine(self._by_output(-alpha, np.add.reduce(alpha)))
        return self.system.combine(self.signs * alpha)

    def held(self, alpha: np.ndarray) -> np.ndarray:
        """What counts against each cap."""
        return np.add.reduce(alpha, keepdims=True) if self.form.shared_cap else alpha

    def factor(self, curvature: np.ndarray, theta: np.ndarray, cap_theta: Any) -> None:
        """Of the equations ``curvature * dW - A' dalpha = force`` and
        ``A dW + theta * dalpha + cap_theta * held(dalpha) = shortfall``."""
        if self.form.shared_cap:
            theta = self._by_output(theta, cap_theta + NO_THETA)
            self.freest = theta.argmin(axis=0), np.arange(theta.shape[1])
        elif self.form.coupled:
            theta = self._by_output(theta + cap_theta, NO_THETA)
        else:
            theta = theta + cap_theta
        self.system.factor(curvature + NO_THETA if self.form.coupled else curvature, theta)

    def solve(
        self, At_alpha: np.ndarray, gradient: np.ndarray, shortfall: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """``dW``, ``dalpha`` and ``held(dalpha)``, where the force is ``At_alpha - gradient``."""
        if not self.form.coupled:
            step, beta = self.system.solve(At_alpha - gradient, self.signs * shortfall, None)
            beta *= self.signs
            return step, beta, beta
        shortfall, common = self._by_output(-shortfall, 0.0), -np.add.reduce(gradient)
        if self.form.shared_cap:  # only differences count, and a row's loss would drown them
            shortfall -= shortfall[self.freest]
        step, beta = self.system.solve(At_alpha - gradient, shortfall, common)
        change = -beta.take(self.rivals)
        return step, change, beta.take(self.own) if self.form.shared_cap else change

    def _by_output(self, rivals: np.ndarray, own: Any) -> np.ndarray:
        spread = np.empty(self.rivals.size + self.own.size)
        spread[self.rivals], spread[self.own] = rivals, own
        return spread.reshape(len(self.outputs), -1)

    def read(self, model: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """This model and the rows' multipliers, in the programme's terms."""
        alpha = np.hstack(self.problem.rows.multipliers_of(self.rows))
        own = alpha.take(self.rivals) if self.form.coupled else alpha[self.outputs]
        return model[self.outputs][:, self.columns], own * self.weights

    def widened(self, W: np.ndarray) -> np.ndarray:
        """In the problem's terms."""
        model = np.zeros(self.problem.model_shape)
        model[self.outputs[:, None], self.columns] = W
        return model

    def write(self, W: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """Give the rows the nearest feasible multipliers, and return the nearest feasible model."""
        form, model = self.form, self.widened(W)
        alpha = np.maximum(alpha / self.weights, 0.0)
        if form.cap < np.inf:
            if form.shared_cap:
                alpha *= form.cap / np.maximum(self.held(alpha), form.cap)
            alpha = np.minimum(alpha, form.cap)
        everywhere = np.zeros(alpha.shape, np.intp)
        self.problem.rows.set_multipliers(self.constrained + everywhere, self.rows + everywhere, alpha)
        if self.penalty.bounded:
            lengths, radius = np.linalg.norm(model[:, :-1], axis=1, keepdims=True), self.penalty.max_norm
            model[:, :-1] *= radius / np.maximum(lengths * (1 + 1e-15), radius)
        return model


def _used_columns(X: Any) -> tuple[np.ndarray, np.ndarray, Any]:
    """The columns that are not all 0, their largest sizes, and X in them. At least one is kept."""
    if not isinstance(X, np.ndarray):
        used, X = without_empty_columns(X)
        sizes = np.zeros(len(used))
        np.maximum.at(sizes, X.indices, np.abs(X.data))
        dense = X.nnz > _DENSE_SHARE * X.shape[0] * len(used)
        return used, np.where(sizes, sizes, 1.0), X.toarray() if dense else X
    sizes = np.maximum.reduce(np.abs(X))
    if not len(used := sizes.nonzero()[0]):
        return np.arange(1), np.ones(1), X[:, :1]
    return (used, sizes, X) if len(used) == len(sizes) else (used, sizes[used], X.take(used, 1))


def _outlying_lengths(problem: Problem, rows: np.ndarray, X: Any) -> np.ndarray:
    """How many times as long as usual each row is, and so how much smaller its multipliers will be."""
    lengths, outlying = np.ones(len(rows)), rows.searchsorted(problem.outlying_rows)
    usual = np.sqrt(problem.column_moments().mean_square)
    relative = sparse.csr_array(X[outlying]) * (1 / np.where(usual > 0, usual, 1.0))
    lengths[outlying] = np.maximum(abs(relative).max(axis=1).toarray().ravel(), 1.0)
    return lengths


def _joined(parts: list[RowCopy]) -> RowCopy:
    if len(parts) == 1:
        return parts[0]
    *vectors, X = zip(*parts, strict=True)
    stacked = sparse.vstack([*map(sparse.csr_array, X)]) if any(map(sparse.issparse, X)) else np.vstack(X)
    return RowCopy._make([*map(np.concatenate, vectors), stacked])
