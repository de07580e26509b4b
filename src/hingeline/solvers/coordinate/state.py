"""The variables of coordinate ascent, and how the penalty and the intercept enter them.

The model holds ``gain * A' (u * alpha) + share * centre``, and the weights are that, soft-thresholded. Under
plain L2 the gain is 1 and the rest vanishes. A penalty with little L2 borrows some, as a proximal term around
a centre that follows the weights. The intercept is a feature of size ``form.bias`` with a centre of its own,
its anchor.
"""

import numpy as np

from hingeline.problem.penalty import soft_threshold
from hingeline.problem.problem import Problem
from hingeline.solvers.tuning import Tuning

_SHORTEST_ROW = 1e-6  # of a typical squared length; overstating a norm only shortens that row's steps
_FLOAT32_RANGE = 1e6


class DualState:
    def __init__(self, problem: Problem, tuning: Tuning, start: np.ndarray | None) -> None:
        rows, form, penalty = problem.memory, problem.form, problem.penalty
        self.rows, self.class_sizes, self.tuning = rows, problem.class_sizes, tuning
        norms = rows.squared_norms()
        typical = float(norms @ rows.weights) / problem.total_weight or 1.0
        least = tuning.proximal_squared if form.squared else tuning.proximal_hinge
        curvature = max(penalty.l2, least * penalty.l1 * typical**0.5 / form.delta)
        self.gain = 1 / curvature
        self.threshold, self.share = self.gain * penalty.l1, 1 - self.gain * penalty.l2
        weakest = tuning.bias_for_small_C * form.delta / (form.C * problem.total_weight)
        usual = (tuning.coupled_bias_share if form.coupled else tuning.bias_share) * typical
        self.form = form._replace(bias=form.bias * max(usual, weakest * curvature) ** 0.5)
        norms = np.maximum(norms, _SHORTEST_ROW * typical) * (tuning.l1_relaxation if penalty.l1 else 1.0)
        self.norms = self.gain * (norms + self.form.bias**2)
        self.model, self.anchors = np.zeros(problem.model_shape), np.zeros(form.n_outputs)
        self.centre = np.zeros(problem.model_shape) if curvature > penalty.l2 else None
        scales = typical, form.delta, problem.row_weight, min(form.C, 1.0)
        self.fits_float32 = min(scales) > 1 / _FLOAT32_RANGE and max(scales) < _FLOAT32_RANGE
        self.cold = True  # everything is still zero, and there has been no evaluation
        if start is not None and rows.alpha.any():
            self._warm_start(problem, start)

    def weights(self, outputs: np.ndarray | slice = np.s_[:]) -> np.ndarray:
        """The model to judge, but for the scale of its intercepts. Under plain L2 a slice is no copy."""
        model = self.model[outputs]
        if not self.threshold:
            return model
        return np.column_stack([soft_threshold(model[:, :-1], self.threshold), model[:, -1]])

    def rebuild(self, outputs: np.ndarray) -> None:
        """Compute these outputs afresh from the multipliers, in float64. The anchors keep the intercepts."""
        intercepts, self.model[outputs, -1] = self.model[outputs, -1], 0.0
        if self.centre is not None:
            self.model[outputs, :-1] = self.share * self.centre[outputs, :-1]
        elif not self.cold:
            self.model[outputs, :-1] = 0.0
        gains = np.full((len(self.model), len(self.class_sizes)), self.gain)
        self.rows.add_At_alpha(self.form, outputs, gains, self.model)
        self.anchors[outputs], self.model[outputs, -1] = intercepts - self.model[outputs, -1], intercepts

    def _warm_start(self, problem: Problem, start: np.ndarray) -> None:
        outputs = np.arange(len(start))
        if self.centre is not None:
            self.centre[:] = start
        self.model[:, -1] = intercepts = start[:, -1] / (self.form.bias or 1.0)
        self.rebuild(outputs)
        self.model[:, -1] = start[:, -1]
        problem.evaluate(self.weights(), outputs)
        self.model[:, -1] = intercepts
        self.cold = False
