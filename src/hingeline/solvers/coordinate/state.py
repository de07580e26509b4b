"""The variables of coordinate ascent, and how the penalty and the intercept enter them.

The model holds ``gain * A' (u * alpha) + share * centre``, and the weights are that, soft-thresholded. Under
plain L2 the gain is 1 and the rest vanishes. A penalty with little L2 borrows some, as a proximal term around
a centre that follows the weights. The intercept is a feature of size ``form.bias`` with a centre of its own,
its anchor, as are the heavy columns (heavy.py).
"""

import numpy as np
from scipy import sparse

from hingeline.problem.form import Examples
from hingeline.problem.penalty import soft_threshold
from hingeline.problem.problem import Problem
from hingeline.solvers.coordinate.heavy import HeavyColumns, whitening
from hingeline.solvers.tuning import Tuning

_SHORTEST_ROW = 1e-6  # of a typical squared length; overstating a norm only shortens that row's steps
_FLOAT32_RANGE = 1e6
_SAMPLE = 500  # rows, for the typical length


class DualState:
    def __init__(self, problem: Problem, tuning: Tuning, start: np.ndarray | None) -> None:
        rows, form, penalty = problem.memory, problem.form, problem.penalty
        self.rows, self.class_sizes, self.tuning, self.penalty = rows, problem.class_sizes, tuning, penalty
        columns = problem.heavy if len(problem.heavy) and tuning.heavy_columns else problem.heavy[:0]
        self.data, norms = _light_part(problem, columns)
        sample = norms[rows.weights > 0] if problem.class_sizes.sum() < len(norms) else norms
        typical = float(np.median(sample[:: 1 + len(sample) // _SAMPLE]) or sample.mean() or 1.0)
        least = tuning.proximal_squared if form.squared else tuning.proximal_hinge
        curvature = max(penalty.l2, least * penalty.l1 * typical**0.5 / form.delta)
        self.gain = 1 / curvature
        self.threshold, self.share = self.gain * penalty.l1, 1 - self.gain * penalty.l2

        weakest = tuning.bias_for_small_C * form.delta / (form.C * problem.total_weight)
        usual = (tuning.coupled_bias_share if form.coupled else tuning.bias_share) * typical
        size = max(usual, weakest * curvature) ** 0.5
        self.form, self.heavy = form._replace(bias=form.bias * size), HeavyColumns.none(size)
        norms = np.maximum(norms, _SHORTEST_ROW * typical) * (tuning.l1_relaxation if penalty.l1 else 1.0)
        if len(columns):
            self._whiten(problem, columns, max(tuning.heavy_share * typical, weakest * curvature) ** 0.5)
            norms += np.vecdot(self.heavy.whitened, self.heavy.whitened)
        self.norms = self.gain * (norms + self.form.bias**2)

        self.light, self.anchored = np.s_[: problem.n_features], np.s_[problem.n_features :]
        self.model = np.zeros((form.n_outputs, problem.n_features + len(columns) + 1))
        self.anchors = np.zeros((form.n_outputs, len(self.heavy.proximal) + len(self.heavy.box)))
        self.centre = np.zeros(problem.model_shape) if curvature > penalty.l2 else None
        largest = 0.0 if problem.moments is None else problem.moments.largest.max() ** 0.2
        scales = typical, form.delta, problem.row_weight, min(form.C, 1.0)
        self.fits_float32 = min(scales) > 1 / _FLOAT32_RANGE and max(*scales, largest) < _FLOAT32_RANGE
        self.cold = True  # everything is still zero, and there has been no evaluation
        if start is not None and rows.alpha.sum():
            self._warm_start(problem, start)

    def thresholded(self, outputs: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """What the swept rows are multiplied by. Under plain L2 a slice is no copy."""
        model = self.model[outputs]
        if not self.threshold:
            return model
        return np.hstack([soft_threshold(model[:, self.light], self.threshold), model[:, self.anchored]])

    def weights(self) -> np.ndarray:
        """The model to judge, but for the scale of its intercepts."""
        model, columns = self.thresholded(), self.heavy.columns
        if not len(columns):
            return model
        weights, heavy = model[:, : self.light.stop + 1].copy(), model[:, self.anchored][:, :-1] @ self._T.T
        if self.threshold:
            heavy[np.abs(self._l1_shares()) < 1 - 1e-6] = 0.0
        weights[:, columns], weights[:, -1] = heavy, model[:, -1] - heavy @ self._mean / self.heavy.size
        return weights

    def heavy_gradient(self, weights: np.ndarray) -> np.ndarray:
        """The penalty's gradient in the heavy columns, which ``A' alpha`` should equal there."""
        l1 = self.penalty.l1 * self._l1_shares() if len(self.heavy.box) else 0.0
        return self.penalty.l2 * weights[:, self.heavy.columns] + l1

    def take(self, rows: np.ndarray) -> np.ndarray | sparse.csr_array:
        """A copy of these rows, as they are swept."""
        X, columns = self.rows.matrix.take(rows, self.form.bias), self.heavy.columns
        if not len(columns):
            return X
        kept = np.ones(self.light.stop)
        kept[columns] = 0.0
        parts = [X[:, :-1] * kept, self.heavy.whitened[rows], X[:, -1:]]
        return (
            sparse.hstack([*map(sparse.csr_array, parts)], "csr") if sparse.issparse(X) else np.hstack(parts)
        )

    def rebuild(self, outputs: np.ndarray) -> None:
        """Compute these outputs afresh from the multipliers, in float64. The anchors keep their weights."""
        model, columns, count = self.model, self.heavy.columns, len(self.heavy.proximal)
        anchored, model[outputs, self.anchored] = model[outputs, self.anchored], 0.0
        if self.centre is not None:
            model[outputs, self.light] = self.share * self.centre[outputs, :-1]
        elif not self.cold:
            model[outputs, self.light] = 0.0
        self.rows.add_At_alpha(self.form, outputs, self.gain, model)
        from_rows, cells = model[outputs, self.anchored], np.ix_(outputs, columns)
        if len(columns):
            from_rows[:, :-1] = (model[cells] - from_rows[:, -1:] / self.heavy.size * self._mean) @ self._T
            from_rows[:, :-1] -= self.anchors[outputs, count:] @ self.heavy.normals
            model[cells] = 0.0
        self.anchors[outputs, :count], model[outputs, self.anchored] = anchored - from_rows, anchored

    def _whiten(self, problem: Problem, columns: np.ndarray, size: float) -> None:
        matrix = self.rows.matrix
        stored = matrix.stored_columns(slice(0, problem.n_rows), columns)
        H = matrix.read_alike(stored, None, columns).take(np.arange(problem.n_rows), 0.0)[:, :-1]
        mean_square = problem.column_moments().mean_square[columns]
        self._mean, T = whitening(H, self.rows.weights, mean_square, bool(self.form.bias))
        # A direction in which the columns all but cancel is light, and keeps its own size.
        self._T = T = T * size / np.maximum(size * np.linalg.norm(T, axis=0), 1.0)
        proximal = 1 - self.gain * self.penalty.l2 * np.append((T**2).sum(axis=0), 0.0)
        lengths = np.linalg.norm(T, axis=1)[: len(columns) * bool(self.threshold)]
        normals = T[: len(lengths)] / lengths[:, None]
        self.heavy = HeavyColumns(
            columns, (H - self._mean) @ T, self.heavy.size, proximal, normals, self.threshold * lengths
        )

    def _l1_shares(self) -> np.ndarray:
        """The heavy columns' L1 multipliers, as shares of their box."""
        return np.clip(self.anchors[:, len(self.heavy.proximal) :] / self.heavy.box, -1.0, 1.0)

    def _warm_start(self, problem: Problem, start: np.ndarray) -> None:
        outputs, columns, intercepts = np.arange(len(start)), self.heavy.columns, start[:, -1]
        if self.centre is not None:
            self.centre[:] = start
            self.centre[:, columns] = 0.0
        if len(columns):
            scale = np.linalg.norm(self._T, axis=1)
            theta = np.linalg.solve(self._T / scale[:, None], (start[:, columns] / scale).T).T
            self.model[:, self.light.stop : -1], intercepts = (
                theta,
                intercepts + start[:, columns] @ self._mean,
            )
            if self.threshold:
                self.anchors[:, len(columns) + 1 :] = np.sign(start[:, columns]) * self.heavy.box
        self.model[:, -1] = intercepts / self.heavy.size
        self.rebuild(outputs)
        weights = self.weights()
        kept, weights[:, -1] = weights[:, -1].copy(), weights[:, -1] * self.form.bias
        problem.evaluate(weights, outputs)
        weights[:, -1], self.cold = kept, False


def _light_part(problem: Problem, heavy: np.ndarray) -> tuple[Examples, np.ndarray]:
    """The rows for the sweeps to read, and their squared lengths without the heavy columns."""
    rows, matrix = problem.memory, problem.memory.matrix
    if not len(heavy):
        return rows.data, rows.squared_norms()
    zeros, light = np.zeros(problem.n_features), np.ones(problem.n_features)
    light[heavy] = 0.0
    norms = matrix.transformed(zeros, light).squared_norms(slice(0, problem.n_rows))
    return rows.data._replace(X=matrix.plain_but_for(heavy).storage), norms
