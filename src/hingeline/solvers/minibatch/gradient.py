"""From a batch's scores to the gradient of its loss with respect to them."""

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.problem.form import Form, sign
from hingeline.solvers.minibatch.state import BatchSums, Method


@lean_kernel
def to_slopes(
    scores: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    leverage: float,
    method: Method,
) -> BatchSums:
    """Replace the scores of `rows` by weighted slopes, and put their sum in the last line of `scores`.

    A row counts for less if its step, which moves a score by `leverage` per unit of slope, would overshoot.
    """
    size = damped_size = loss = squared_slopes = 0.0
    totals = scores[-1]
    for k in range(len(totals)):
        totals[k] = 0.0
    for r, i in enumerate(rows):
        u, slopes = weights[i], scores[r]
        row_loss, square = _row_slopes(slopes, labels[i], method.form)
        size += u
        if u * leverage * square > method.tuning.overshoot * row_loss:
            u = method.tuning.overshoot * row_loss / (leverage * square)
        damped_size += u
        loss += u * row_loss
        squared_slopes += u * u * square
        for k in range(len(totals)):
            slopes[k] *= u
            totals[k] += slopes[k]
    return BatchSums(size, damped_size, loss, squared_slopes)


@inline
def _row_slopes(scores: np.ndarray, label: int, form: Form) -> tuple[float, float]:
    """scores[:] = hinge_loss_grad(scores, label). Returns the loss and the gradient's squared norm."""
    own = label - form.first_class
    own_score, rival = scores[own], -1
    if form.shared_cap:
        for k in range(len(scores)):
            if k != own and (rival < 0 or scores[k] > scores[rival]):
                rival = k
    loss = total = square = 0.0
    for k in range(len(scores)):
        if form.coupled:
            counts = k == rival if form.shared_cap else k != own
            violation = max(0.0, form.delta + scores[k] - own_score) * counts
        else:
            violation = max(0.0, form.delta - sign(form, label, k) * scores[k])
        slope = 2 * violation if form.squared else 1.0 * (violation > 0)
        loss += violation * (violation if form.squared else 1.0)
        scores[k] = -sign(form, label, k) * slope
        total += slope
        square += slope * slope
    if not form.coupled:
        return loss, square
    scores[own] = -total
    return loss, square + total * total
