"""The state of a minibatch fit, and passes over rows that advance it."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from hingeline.matrix import Matrix, as_matrix
from hingeline.solvers.minibatch import narrow
from hingeline.solvers.minibatch.drift import no_evidence
from hingeline.solvers.minibatch.moments import observe, statistics
from hingeline.solvers.minibatch.noise import noisy_copy
from hingeline.solvers.minibatch.proximal import proximal_step
from hingeline.solvers.minibatch.state import CENTRE, WEIGHT, Iterates, Method, StepHistory, StreamStats
from hingeline.solvers.minibatch.steps import descend


@dataclass
class Trainer:
    iterates: Iterates
    moments: StreamStats
    history: StepHistory
    seed: int
    passes: int
    drift_test: np.ndarray = field(default_factory=no_evidence)

    @classmethod
    def start(cls, n_features: int, n_outputs: int, seed: int) -> Self:
        shape = n_features + 1, n_outputs
        iterates = Iterates(np.zeros(shape), np.zeros(shape), np.zeros((0, n_outputs)), np.zeros(0))
        moments = StreamStats(np.zeros((n_features, 4)), np.empty(0, np.intp))
        return cls(iterates, moments, StepHistory(), seed, 0)

    @classmethod
    def resume(cls, state: dict[str, Any]) -> Self:
        """Continue from `state()`, in new arrays."""
        live, width = state["live"], state["n_features"]
        current, average, *l1 = Iterates(**state["iterates"])
        iterates = Iterates(
            *(_scattered(model, np.append(live, width), width + 1) for model in (current, average)),
            *(_scattered(array, live, width) if len(array) else array.copy() for array in l1),
        )
        moments = StreamStats(**state["moments"])
        moments = moments._replace(
            columns=_scattered(moments.columns, live, width), centred=live[moments.centred]
        )
        history, drift_test = StepHistory(**state["history"]), np.array(state["drift_test"])
        return cls(iterates, moments, history, state["seed"], state["passes"], drift_test)

    def state(self) -> dict[str, Any]:
        """Everything, as plain values and arrays, without the columns that have had no entry."""
        live, iterates, moments = self._live_part()
        return {
            "live": live,
            "n_features": len(self.moments.columns),
            "iterates": iterates._asdict(),
            "moments": moments._asdict(),
            "history": self.history._asdict(),
            "drift_test": self.drift_test.copy(),
            "seed": self.seed,
            "passes": self.passes,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return self.resume, (self.state(),)

    def train(
        self,
        X: Any,
        matrix: Matrix,
        labels: np.ndarray,
        weights: np.ndarray,
        method: Method,
        epochs: int,
        class_shares: np.ndarray,
    ) -> None:
        """Pass over the rows that have weight. `matrix` is X's canonical matrix, and finite.

        `class_shares` is each class's share of a stream so far, and empty for a fixed data set.
        """
        rows, size = weights.nonzero()[0], method.batch_size
        self.moments = observe(self.moments, self.iterates, matrix, rows, weights, method)
        weights = weights * (self.moments.rows / self.moments.weight)
        if method.penalty.l1 > 0 and len(self.iterates.l1_allowed) == 0:
            taken = np.zeros(self.iterates.current[:-1].shape)
            self.iterates = self.iterates._replace(l1_taken=taken, l1_allowed=np.zeros(len(taken)))
        workspace = self.drift_test, class_shares, *self._workspace(matrix, min(size, len(rows)), method)
        chunk = size * max(1, method.tuning.chunk_entries * X.shape[0] // (size * matrix.size + 1))
        noisy = method.dropout > 0 or (method.batch_norm and matrix.is_dense)
        for _ in range(epochs):
            self.passes += 1
            if noisy or len(rows) > size:
                random = np.random.default_rng([self.seed, self.passes])
                random.shuffle(rows)
            for first in range(0, len(rows), chunk):
                part = rows[first : first + chunk]
                data = matrix.storage, part, labels, weights
                if noisy:
                    copy = as_matrix(noisy_copy(X, part, weights[part], self.moments, method, random))
                    data = copy.storage, np.arange(len(part)), labels[part], weights[part]
                history = descend(*data, self.iterates, self.moments, method, self.history, *workspace)
                self.history = StepHistory(*history)

    def model(self, method: Method) -> tuple[np.ndarray, np.ndarray]:
        """The averaged coefficients and intercepts. Asking does not change the course of training."""
        (live, iterates, moments), (form, penalty) = self._live_part(), method[:2]
        if self.history.pending > 0:
            proximal_step(iterates, moments, method, self.history, np.empty((3, iterates.current.shape[1])))
        weights, intercept = iterates.average[:-1], iterates.average[-1].copy()
        before = weights[moments.centred]
        if penalty.l1 > 0:  # an average has no exact zeros of its own
            weights[iterates.current[:-1] == 0] = 0.0
        if penalty.bounded:  # rounding, or scales that have moved, can leave it just outside
            scale = self.normalisation()[1][live, np.newaxis] if method.batch_norm else 1.0
            lengths = np.linalg.norm(weights * scale, axis=0)
            weights *= penalty.max_norm / np.maximum(lengths, penalty.max_norm)
        centres = form.bias * moments.columns[moments.centred, CENTRE]
        intercept += centres @ (before - weights[moments.centred])
        coef = _scattered(weights, live, len(self.moments.columns)).T
        return coef, intercept - intercept.mean() if form.coupled else intercept

    def normalisation(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's running mean, and what batch norm divides it by."""
        mean, variance = statistics(self.moments)
        return mean, np.sqrt(np.where(variance > 0, variance, 1.0))

    def _live_part(self) -> tuple[np.ndarray, Iterates, StreamStats]:
        """The columns that have had an entry, and a copy of the state as if there were no others."""
        moments, (current, average, *l1) = self.moments, self.iterates
        live = np.flatnonzero(moments.columns[:, WEIGHT] > 0)
        iterates = Iterates(
            *(model.take(np.append(live, -1), axis=0) for model in (current, average)),
            *(array[live] if len(array) else array for array in l1),
        )
        centred = live.searchsorted(moments.centred)
        return live, iterates, moments._replace(columns=moments.columns.take(live, axis=0), centred=centred)

    def _workspace(self, matrix: Matrix, size: int, method: Method) -> tuple[np.ndarray, np.ndarray | None]:
        (n_rows, n_features), n_outputs = matrix.shape, self.iterates.current.shape[1]
        # With room for their sum, the drift test's scores, and the three lines of the proximal step.
        slopes = np.empty((size + 2 + size // method.tuning.drift_stride, n_outputs))
        wide = matrix.size * min(size, method.tuning.narrow_rows) < n_rows * n_features
        return slopes, None if wide else narrow.workspace(n_features, n_outputs)


def _scattered(rows: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    whole = np.zeros((length, *rows.shape[1:]))
    whole[places] = rows
    return whole
