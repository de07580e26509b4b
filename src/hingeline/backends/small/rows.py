"""The operations that every fit needs, in NumPy on a float64 copy of X.

The rest is inherited, and compiles only if the interior-point method has to hand over.
"""

from typing import Any

import numpy as np
from scipy import sparse

from hingeline.backends.cpu.memory import MemoryRows
from hingeline.backends.small import columns
from hingeline.matrix import Matrix
from hingeline.problem.form import Form
from hingeline.problem.sums import ColumnSums, Evaluation, ExactSums, Peak, RowCopy
from hingeline.threads import Team


class SmallRows(MemoryRows):
    def __init__(
        self, form: Form, X: Any, matrix: Matrix, labels: np.ndarray, weights: np.ndarray, team: Team
    ) -> None:
        super().__init__(form, matrix, labels, weights, team)
        self.stored, self._read = X, (matrix, X)
        self.real = weights.nonzero()[0]
        self.all_real = len(self.real) == len(weights)
        self.own = labels == np.arange(form.first_class, form.first_class + form.n_outputs)[:, None]
        self.signs = np.where(self.own, 1.0, -1.0)

    @property
    def X(self) -> Any:
        """As the kernels would read it."""
        if self._read[0] is not self.matrix:
            self._read = self.matrix, columns.read(self.stored, self.matrix.storage)
        return self._read[1]

    def column_sums(self) -> ColumnSums:
        return columns.sums(self.X, self.weights, self.all_real)

    def squared_norms(self) -> np.ndarray:
        return columns.squared_norms(self.X)

    def copies(self) -> list[RowCopy]:
        if self.all_real:
            return [RowCopy(self.real, self.labels, self.weights, self.X)]
        return [RowCopy(self.real, self.labels[self.real], self.weights[self.real], self.X[self.real])]

    def evaluate(self, model: np.ndarray, outputs: np.ndarray, n_classes: int) -> Evaluation:
        form, weights, alpha = self._first.form, self.weights, self.alpha
        z = self._violations(model)
        if not self.all_real:
            z[:, weights == 0] = -np.inf
        self.violations[outputs] = z[outputs]
        worst, excess = np.maximum.reduce(z, axis=1), np.maximum(z, 0.0)
        flow, members = weights * alpha, (self.labels == np.arange(n_classes)[:, None]).T.astype(float)
        flows, squares = _exact_product(flow, members), (flow * alpha).dot(members)
        if form.shared_cap:
            excess[0], excess[1:] = np.maximum.reduce(excess), 0.0
            squares[:] = 0.0  # on the diagonal no repair scales it down, which errs on the safe side
            squares[0, 0] = weights.dot(np.add.reduce(alpha) ** 2)
        loss = (excess * excess if form.squared else excess).dot(weights)
        if len(outputs) < len(model):
            others = np.delete(np.arange(len(model)), outputs)
            loss[others], worst[others], flows[others], squares[others] = 0.0, -np.inf, 0.0, 0.0
        return Evaluation(loss, Peak(worst), flows, squares)

    def _violations(self, model: np.ndarray) -> np.ndarray:
        form, X, labels, outlying = self._first.form, self.X, self.labels, self._first.outlying
        scores = columns.scores(X, model[:, :-1]) + model[:, -1:]
        if not form.coupled:
            return form.delta - self.signs * scores
        scores -= scores[labels, np.arange(len(labels))]
        for row in outlying:  # equal weights for a huge cell would drown the rest of both scores
            rivals = model - model[labels[row]]
            scores[:, row] = columns.scores(X[row : row + 1], rivals[:, :-1])[:, 0] + rivals[:, -1]
        return np.where(self.own, -np.inf, form.delta + scores)

    def At_alpha(self, outputs: np.ndarray, factors: np.ndarray) -> np.ndarray:
        signed = self._signed(outputs, factors)
        total = np.empty((len(signed), self.stored.shape[1] + 1))
        total[:, :-1], total[:, -1] = (
            columns.combine(signed, self.X),
            self._first.form.bias * np.add.reduce(signed, 1),
        )
        return total

    def exact_sums(self, outputs: np.ndarray, factors: np.ndarray, chosen: np.ndarray) -> ExactSums:
        X, storage, signed = self.X[:, chosen], self.matrix.storage, self._signed(outputs, factors)
        X = np.column_stack(
            [X.toarray() if sparse.issparse(X) else X, np.full(X.shape[0], self._first.form.bias)]
        )
        stored = X if storage.plain else X + np.append(storage.shift[chosen] * storage.factor[chosen], 0.0)
        sums = [
            _exact_product((line[line != 0, None] * X[line != 0]).T, np.ones(np.count_nonzero(line)))
            for line in signed
        ]
        return ExactSums(np.array(sums), np.abs(signed) @ np.abs(X), np.abs(signed) @ np.abs(stored))

    def keep_multipliers(self, outputs: np.ndarray, factors: np.ndarray) -> None:
        self.certified[outputs] = (self.alpha * factors.take(self.labels, 1))[outputs]

    def set_multipliers(self, outputs: np.ndarray, rows: np.ndarray, alpha: np.ndarray) -> None:
        self.alpha[outputs, rows] = alpha

    def _signed(self, outputs: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Each row's coefficient in each output's ``A' alpha``."""
        amounts = self.weights * self.alpha * factors.take(self.labels, 1)
        if self._first.form.coupled:
            return np.where(self.own, _exact_product(amounts.T, np.ones(len(amounts))), -amounts)
        if len(outputs) < len(amounts):
            amounts[np.delete(np.arange(len(amounts)), outputs)] = 0.0
        return self.signs * amounts


def _exact_product(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """``values @ members``, for members of 0 or 1. The values' leading parts add up exactly (Rump, 2008)."""
    grid = 4 * (np.abs(values) @ members)
    grid = grid @ members.T if members.ndim == 2 else grid[:, None]
    leading = (grid + values) - grid
    return leading @ members + (values - leading) @ members
