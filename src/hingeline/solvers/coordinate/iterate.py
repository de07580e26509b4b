"""The variables of coordinate ascent, and how the penalty and the intercept enter them.

The model holds ``gain * A' (u * alpha) + share * centre``, and the weights are that, soft-thresholded. Under
plain L2 the gain is 1 and the rest vanishes. A penalty with little L2 borrows some, as a proximal term around
a centre that follows the weights. The intercept is a feature of size ``form.bias`` with a centre of its own,
its anchor.
"""

import numpy as np

from hingeline.problem.penalty import soft_threshold
from hingeline.problem.problem import Problem
from hingeline.problem.survey import add_pull, survey

# The intercept's feature, squared, as a share of a row. With more it overshoots; with less it creeps.
_BIAS_SHARE, _COUPLED_BIAS_SHARE = 0.04, 0.01
_BIAS_FOR_SMALL_C = 10  # margins that the intercept would move in a sweep, were all multipliers one-sided
_SHORTEST_ROW = 1e-6  # of the same; overstating a norm only shortens that row's steps
_RELAXATION = 0.6  # L1 holds most of a row's weights at zero; any share above a half is safe
_LEAST_CURVATURE, _LEAST_SQUARED_CURVATURE = 0.1, 0.17  # by loss, in units of l1 * |x| / delta
_FLOAT32_RANGE = 1e6


class Iterate:
    def __init__(self, problem: Problem, start: np.ndarray | None) -> None:
        shard, form, penalty = problem.whole, problem.form, problem.penalty
        assert shard is not None
        self.shard, self.class_sizes = shard, problem.class_sizes
        norms = problem.row_norms()
        typical = float(norms @ shard.weights) / problem.total_weight or 1.0
        least = _LEAST_SQUARED_CURVATURE if form.squared else _LEAST_CURVATURE
        curvature = max(penalty.l2, least * penalty.l1 * typical**0.5 / form.delta)
        self.gain = 1 / curvature
        self.threshold, self.share = self.gain * penalty.l1, 1 - self.gain * penalty.l2
        weakest = _BIAS_FOR_SMALL_C * form.delta / (form.C * problem.total_weight)
        usual = (_COUPLED_BIAS_SHARE if form.coupled else _BIAS_SHARE) * typical
        self.form = form._replace(bias=form.bias * max(usual, weakest * curvature) ** 0.5)
        norms = np.maximum(norms, _SHORTEST_ROW * typical) * (_RELAXATION if penalty.l1 else 1.0)
        self.norms = self.gain * (norms + self.form.bias**2)
        self.model, self.anchors = np.zeros(problem.model_shape), np.zeros(form.n_columns)
        self.centre = np.zeros(problem.model_shape) if curvature > penalty.l2 else None
        scales = typical, form.delta, problem.row_weight, min(form.C, 1.0)
        self.fits_float32 = min(scales) > 1 / _FLOAT32_RANGE and max(scales) < _FLOAT32_RANGE
        self.cold = True  # everything is still zero, and there has been no survey
        if start is not None and shard.alpha.any():
            self._warm_up(problem, start)

    def weights(self, columns: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """The model to judge, but for the scale of its intercepts. Under plain L2 a slice is no copy."""
        model = self.model[columns]
        if not self.threshold:
            return model
        return np.column_stack([soft_threshold(model[:, :-1], self.threshold), model[:, -1]])

    def rebuild(self, columns: np.ndarray) -> None:
        """Compute these columns afresh from the multipliers, in float64. The anchors keep the intercepts."""
        intercepts, self.model[columns, -1] = self.model[columns, -1], 0.0
        if self.centre is not None:
            self.model[columns, :-1] = self.share * self.centre[columns, :-1]
        elif not self.cold:
            self.model[columns, :-1] = 0.0
        shard, gains = self.shard, np.full((len(self.model), len(self.class_sizes)), self.gain)
        add_pull(shard.data, self.form, 0, shard.rows.stop, shard.alpha, columns, gains, self.model)
        self.anchors[columns], self.model[columns, -1] = intercepts - self.model[columns, -1], intercepts

    def _warm_up(self, problem: Problem, start: np.ndarray) -> None:
        columns = np.arange(len(start))
        if self.centre is not None:
            self.centre[:] = start
        self.model[:, -1] = intercepts = start[:, -1] / (self.form.bias or 1.0)
        self.rebuild(columns)
        self.model[:, -1] = start[:, -1]
        problem.shards.total(survey, self.weights(), columns, len(self.class_sizes))
        self.model[:, -1] = intercepts
        self.cold = False
