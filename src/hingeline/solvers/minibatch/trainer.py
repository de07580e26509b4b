"""The state of a minibatch fit, and passes over rows that advance it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import assert_all_finite

from hingeline.matrix import Matrix, as_matrix
from hingeline.problem.columns import LARGEST_VALUE
from hingeline.solvers.minibatch import narrow
from hingeline.solvers.minibatch.columns import CENTRE, no_columns, observe, statistics
from hingeline.solvers.minibatch.noise import noisy_copy
from hingeline.solvers.minibatch.penalty import settle
from hingeline.solvers.minibatch.records import Clock, Columns, Iterate, Rule
from hingeline.solvers.minibatch.steps import descend

_CHUNK_ENTRIES = 1 << 18  # per kernel call: Ctrl-C waits for it, and dropout copies it
_NARROW_ROWS = 64  # X is narrow if a batch, or this many rows if fewer, has an entry per column


@dataclass
class Trainer:
    iterate: Iterate
    columns: Columns
    clock: Clock
    seed: int
    passes: int

    @classmethod
    def start(cls, n_features: int, n_scores: int, seed: int) -> Self:
        shape = n_features + 1, n_scores
        iterate = Iterate(np.zeros(shape), np.zeros(shape), np.zeros((0, n_scores)), np.zeros(0))
        return cls(iterate, no_columns(n_features), Clock(), seed, 0)

    @classmethod
    def resume(cls, state: dict[str, Any]) -> Self:
        """Continue from `state()`. Arrays are shared with it, unless they were mapped read-only."""
        iterate, columns = (
            {name: _writable(value) for name, value in state[part].items()} for part in ("iterate", "columns")
        )
        clock = Clock(**state["clock"])
        return cls(Iterate(**iterate), Columns(**columns), clock, state["seed"], state["passes"])

    def state(self) -> dict[str, Any]:
        """Everything, as plain values and arrays."""
        records = {"iterate": self.iterate._asdict(), "columns": self.columns._asdict()}
        return {**records, "clock": self.clock._asdict(), "seed": self.seed, "passes": self.passes}

    def train(
        self, X: Any, matrix: Matrix, labels: np.ndarray, weights: np.ndarray, rule: Rule, epochs: int
    ) -> None:
        """Pass over the rows that have weight. X and `matrix` come from `checked`."""
        rows = weights.nonzero()[0]
        self.columns = observe(self.columns, self.iterate, matrix, rows, weights, rule)
        weights = weights * (self.columns.rows / self.columns.weight)
        if rule.l1 > 0 and len(self.iterate.l1_allowed) == 0:
            taken = np.zeros(self.iterate.current[:-1].shape)
            self.iterate = self.iterate._replace(l1_taken=taken, l1_allowed=np.zeros(len(taken)))
        workspace = self._workspace(matrix, min(rule.batch_size, len(rows)))
        chunk = rule.batch_size * max(1, _CHUNK_ENTRIES * X.shape[0] // (rule.batch_size * matrix.size + 1))
        noisy = rule.dropout > 0 or (rule.batch_norm and matrix.is_dense)
        for _ in range(epochs):
            self.passes += 1
            if noisy or len(rows) > rule.batch_size:
                random = np.random.default_rng([self.seed, self.passes])
                random.shuffle(rows)
            for first in range(0, len(rows), chunk):
                part = rows[first : first + chunk]
                data = matrix.storage, part, labels, weights
                if noisy:
                    copy = as_matrix(noisy_copy(X, part, weights[part], self.columns, rule, random))
                    data = copy.storage, np.arange(len(part)), labels[part], weights[part]
                self.clock = Clock(*descend(*data, self.iterate, self.columns, rule, self.clock, *workspace))

    def model(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """The averaged coefficients and intercepts. Asking does not change the course of training."""
        iterate = Iterate(*(array.copy() for array in self.iterate))
        if self.clock.pending > 0:
            settle(iterate, self.columns, rule, self.clock, np.empty((3, iterate.current.shape[1])))
        weights, intercept = iterate.average[:-1], iterate.average[-1].copy()
        centred = self.columns.centred
        before = weights[centred]
        if rule.l1 > 0:  # an average has no exact zeros of its own
            weights[iterate.current[:-1] == 0] = 0.0
        if rule.max_norm < np.inf:  # rounding, or scales that have moved, can leave it just outside
            scale = self.normalisation()[1][:, np.newaxis] if rule.batch_norm else 1.0
            weights *= rule.max_norm / np.maximum(np.linalg.norm(weights * scale, axis=0), rule.max_norm)
        intercept += self.columns.frame[centred, CENTRE] @ (before - weights[centred])
        return weights.T, intercept if rule.separate else intercept - intercept.mean()

    def normalisation(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's running mean, and what batch norm divides it by."""
        mean, variance = statistics(self.columns)
        return mean, np.sqrt(np.where(variance > 0, variance, 1.0))

    def _workspace(self, matrix: Matrix, batch_size: int) -> tuple[np.ndarray, np.ndarray | None]:
        (n_rows, n_features), n_scores = matrix.shape, self.iterate.current.shape[1]
        slopes = np.empty((batch_size + 2, n_scores))  # with their sum; `settle` borrows three lines
        wide = matrix.size * min(batch_size, _NARROW_ROWS) < n_rows * n_features
        return slopes, None if wide else narrow.workspace(n_features, n_scores)


def checked(X: Any) -> tuple[Any, Matrix]:
    """X with each entry stored once, and its matrix. Raises on values that would spoil a model."""
    matrix, everything = as_matrix(X), slice(0, X.shape[0])
    if matrix.has_repeated_entries(everything):
        return checked(X.tocoo().tocsr())
    if not matrix.squared_norms(everything).max() < LARGEST_VALUE**2:
        assert_all_finite(matrix.storage.values, input_name="X")
        raise ValueError(f"Input X has a row longer than {LARGEST_VALUE:g}. Rescale its columns.")
    return X, matrix


def _writable(value: Any) -> Any:
    return np.array(value) if isinstance(value, np.ndarray) and not value.flags.writeable else value
