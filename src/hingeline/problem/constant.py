"""On imbalanced, overlapping classes the hinge can be optimal at ``W = 0``, where a solver leaves noise."""

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.form import Form
from hingeline.problem.penalty import row_norms

_ROUNDING = 1e-12  # of the objective


def prefer_constant(certificate: Certificate) -> None:
    """Take the best model without weights, in each block where that is within ``tol`` and unbeaten."""
    problem, form, model = certificate.problem, certificate.problem.form, certificate.model
    if form.squared or form.hard:
        return
    penalty = form.per_block(problem.penalty.value(row_norms(model, np.arange(len(model)))))
    if not (penalty <= 4 * certificate.tol * certificate.primal).any():  # as it is near any such optimum
        return
    intercepts, objective = _best_constant(form, problem.rows.class_weights(len(problem.classes)), model)
    within = certificate.dual >= (1 - certificate.tol) * objective
    chosen = within & (objective <= (1 + _ROUNDING) * certificate.primal)
    outputs = form.outputs_of(chosen)
    model[outputs, :-1], model[outputs, -1] = 0.0, intercepts[outputs]
    certificate.primal[chosen] = objective[chosen]


def _best_constant(form: Form, class_weights: np.ndarray, model: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The intercepts, and each block's objective."""
    if not form.coupled:
        own = class_weights[form.first_class :]
        others = class_weights[:1] if form.first_class else class_weights.sum() - own
        intercepts = form.bias * form.delta * np.sign(own - others)
        return intercepts, form.C * (own * (form.delta - intercepts) + others * (form.delta + intercepts))
    # Some optimum has intercepts that are whole margins apart, and the model's are near an optimum.
    intercepts = form.delta * np.round((model[:, -1] - model[0, -1]) / form.delta)
    losses = np.maximum(form.delta + intercepts - intercepts[:, None], 0.0)
    np.fill_diagonal(losses, 0.0)
    per_class = losses.max(axis=1) if form.shared_cap else losses.sum(axis=1)
    return intercepts - intercepts.mean(), np.array([form.C * per_class @ class_weights])
