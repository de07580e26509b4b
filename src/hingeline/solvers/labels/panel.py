"""The variables of up to 16 labels, each in its own lane, and their certificate.

The model holds ``A' (u * alpha)``. As in ``solvers.coordinate``, the intercept is a feature of size
``form.bias`` that is penalised around a moving anchor.
"""

from typing import NamedTuple

import numpy as np

from hingeline.matrix.simd import LANES, zero_panels
from hingeline.problem.columns import EPSILON
from hingeline.problem.form import Examples
from hingeline.problem.multipliers import Entries
from hingeline.problem.penalty import Norms
from hingeline.solvers.coordinate import extrapolation, independent
from hingeline.solvers.coordinate.heavy import HeavyColumns
from hingeline.solvers.coordinate.sweep import SweepPlan, SweepResult
from hingeline.solvers.labels import kernels
from hingeline.solvers.labels.label import Label
from hingeline.solvers.labels.rows import PanelRows, Workspace


class PanelBounds(NamedTuple):
    primal: np.ndarray
    dual: np.ndarray
    intercepts: np.ndarray  # in X's own units
    support: np.ndarray  # the rows that have a multiplier in any lane
    features: np.ndarray  # those that may have a weight


class Panel:
    def __init__(
        self, rows: PanelRows, space: Workspace, labels: list[Label], weights: np.ndarray, margin: float
    ) -> None:
        """The sweeps aim at ``margin``, which may be a little wider than the problem's own."""
        self.rows, self.space, form = rows, space, rows.form
        positives = np.concatenate([label.rows for label in labels])
        lanes = np.repeat(np.arange(len(labels)), [len(label.rows) for label in labels])
        # Rows with none of these labels share line 0 of the signs.
        patterns = np.zeros(len(weights), np.int32)
        patterns[positives] = 1
        self.tagged = patterns.nonzero()[0]
        patterns[self.tagged] = np.arange(1, len(self.tagged) + 1)
        self.signs = zero_panels(LANES, len(self.tagged) + 1, rows.dtype)[0]
        self.signs[:, : len(labels)] = -1
        self.signs[patterns[positives], lanes] = 1
        self.data = Examples(rows.matrix.storage, patterns, weights)
        self.swept = self.data._replace(X=rows.swept.storage)
        factors = np.ones((2, LANES))
        factors[:, : len(labels)] = np.transpose([label.factors for label in labels])
        if (factors != 1).any():
            by_lane = np.where(self.signs > 0, factors[1], factors[0])[patterns] * weights[:, None]
            self.data = self.data._replace(weights=by_lane)
            self.swept = self.swept._replace(weights=by_lane.astype(rows.dtype, copy=False))
        weakest = rows.tuning.bias_for_small_C * form.delta / (form.C * float(weights.sum()))
        bias = form.bias * max(rows.tuning.label_bias_share * rows.typical, weakest) ** 0.5
        self.form = form._replace(bias=bias, delta=margin, cap=float(rows.dtype(form.cap)))
        self.norms, self.anchors = rows.norms + bias**2, zero_panels(LANES, 1, rows.dtype)[0]
        self.previous: np.ndarray | None = None  # the multipliers before the last extrapolation
        self._marked = np.zeros(len(weights), bool)

    def start(self, intercepts: np.ndarray, multipliers: list[Entries | None]) -> np.ndarray:
        """Set the variables from signed multipliers of the same rows, if any. Returns the rows with one."""
        space, weights, listed = self.space, self.data.weights, np.zeros(len(self.norms), bool)
        for lane, entries in enumerate(multipliers):
            if entries is not None:
                rows, values = entries
                u = weights[rows] if weights.ndim == 1 else weights[rows, lane]
                alpha = np.divide(np.abs(values), u, out=np.zeros(len(u)), where=u > 0)
                space.alpha[rows, lane], listed[rows] = np.minimum(alpha, self.form.cap), True
        rows, imbalance = listed.nonzero()[0].astype(np.uint32), 0.0
        if len(rows):
            signed = (
                space.alpha[rows] * self.signs[self.data.labels[rows]] * weights[rows].reshape(len(rows), -1)
            )
            kernels.add_rows(self.data, rows, signed, space.At_alpha)
            space.model[:-1], imbalance = space.At_alpha, signed.sum(axis=0)
            space.At_alpha[:] = 0.0
            self.mark(rows)
        if self.form.bias:
            space.model[-1, : len(intercepts)] = intercepts / self.form.bias
            space.model[-1] += self._offsets(np.s_[:-1]) / self.form.bias if len(rows) else 0.0
            self.anchors[0] = space.model[-1] - self.form.bias * imbalance
        return rows

    def intercepts(self) -> np.ndarray:
        return self.form.bias * self.space.model[-1].astype(np.float64)

    def mark(self, rows: np.ndarray) -> None:
        """Call before sweeping these rows, so that the certificate covers their features."""
        new = rows[~self._marked[rows]]
        self._marked[new] = True
        kernels.mark_features(self.data, new, self.space.used)

    def sweep(self, rows: np.ndarray, plan: SweepPlan) -> SweepResult:
        space = self.space
        source = self.swept, self.form, self.norms, space.violations, self.signs
        return SweepResult(
            *independent.sweep(
                *source, space.alpha, self.anchors, rows, space.model, plan, HeavyColumns.none(self.form.bias)
            )
        )

    def extrapolate(self, rows: np.ndarray, share: float) -> None:
        """Repeat this share of the multipliers' move since the last call."""
        if self.previous is None:
            self.previous = self.space.alpha.copy()
        source = self.swept, self.form, self.signs, self.space.alpha, self.previous
        extrapolation.extrapolate_independent(
            *source, rows, self.space.model, share, 1.0, HeavyColumns.none(self.form.bias)
        )

    def certify(self, rows: np.ndarray) -> PanelBounds:
        """Each lane's bounds. Only ``rows`` may have multipliers. Records each row's worst violation."""
        space, form, penalty, out = self.space, self.rows.form, self.rows.penalty, np.empty((8, LANES))
        support, features = rows.copy(), space.used.nonzero()[0].astype(np.uint32)
        source = self.data, form, self.signs
        count = kernels.balance(*source, space.alpha, self.rows.lengths, support, space.signed, out)
        kernels.add_rows(self.data, support[:count], space.signed, space.At_alpha)
        kernels.collect_norms(features, space.At_alpha, space.model, out[5:])
        offsets = self._offsets(features)
        intercepts = self.intercepts() - offsets  # as the user gets them
        kernels.losses(*source, space.model, (intercepts + offsets)[None], space.violations, out[7:])
        positive, negative, alpha_sum, square_sum, term_sum, squared_At_alpha, squared_w, loss = out
        self.anchors[0] = space.model[-1] - self.form.bias * (positive - negative)  # undoes float32's drift
        # The worst rounding error of each sum, and of the balance, is charged to the bound.
        error = 2 * EPSILON * (count + len(features) + 8)
        length = np.sqrt(squared_At_alpha) + error * term_sum
        cost = 0.5 * form.softness * square_sum + penalty.conjugate(length**2)
        dual = (1 - error) * form.delta * alpha_sum - (1 + error) * cost
        primal = penalty.value(Norms(np.zeros(LANES), squared_w)) + form.C * loss
        primal = np.where(np.isfinite(primal + intercepts), primal, np.inf)
        balanced = (np.minimum(positive, negative) > 0) | (not form.bias)
        return PanelBounds(
            primal, np.where(balanced & (dual > 0), dual, 0.0), intercepts, support[:count], features
        )

    def coefs(self, bounds: PanelBounds, lanes: np.ndarray) -> list[Entries]:
        return _read_lanes(self.space.model, bounds.features, lanes, self.rows.columns)

    def multipliers(self, bounds: PanelBounds, lanes: np.ndarray) -> list[Entries]:
        lines = np.arange(len(bounds.support), dtype=np.uint32)
        return _read_lanes(self.space.signed, lines, lanes, bounds.support)

    def close(self, bounds: PanelBounds, lanes: np.ndarray) -> None:
        """Take these lanes out of use, so that the rows which only they need drop out."""
        self.signs[:, lanes] = self.space.alpha[bounds.support[:, None], lanes] = 0
        self.anchors[0, lanes] = self.space.model[-1, lanes]

    def _offsets(self, features: np.ndarray | slice) -> np.ndarray | float:
        """What centring X adds to each intercept."""
        shift = self.rows.shift
        return 0.0 if shift is None else shift[features] @ self.space.model[features]


def _read_lanes(
    panel: np.ndarray, lines: np.ndarray, lanes: np.ndarray, names: np.ndarray | None
) -> list[Entries]:
    """``names`` are the caller's numbers for the panel's lines, where those differ."""
    shape, counts = (len(lanes), len(lines) + 1), np.zeros(len(lanes), np.intp)
    places, values = np.empty(shape, np.uint32), np.empty(shape, panel.dtype)
    kernels.read_lanes(panel, lines, lanes, places, values, counts)
    narrow = np.min_scalar_type(len(panel) if names is None else names.max(initial=0))
    found = []
    for k, count in enumerate(counts.tolist()):
        indices = places[k, :count] if names is None else names.take(places[k, :count])
        found.append(Entries(indices.astype(narrow), values[k, :count].copy()))
    return found
