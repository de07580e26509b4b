"""From a batch's scores to the gradient of its loss with respect to them."""

from typing import NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.solvers.minibatch.records import Rule

# A step may be this many times the one that would cancel its loss to first order (Polyak's step).
OVERSHOOT = 4.0


class Batch(NamedTuple):
    """Sums over a batch's rows."""

    size: float  # in rows of mean weight
    damped_size: float
    loss: float
    squared_slopes: float


@lean_kernel
def to_slopes(
    scores: np.ndarray, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, leverage: float, rule: Rule
) -> Batch:
    """Replace the scores of `rows` by weighted slopes, and put their sum in the last line of `scores`.

    A row counts for less if its step, which moves a score by `leverage` per unit of slope, would overshoot.
    """
    size = damped_size = loss = squared_slopes = 0.0
    totals = scores[-1]
    for k in range(len(totals)):
        totals[k] = 0.0
    for r, i in enumerate(rows):
        u, slopes = weights[i], scores[r]
        row_loss, square = _row_slopes(slopes, labels[i], rule)
        size += u
        if u * leverage * square > OVERSHOOT * row_loss:
            u = OVERSHOOT * row_loss / (leverage * square)
        damped_size += u
        loss += u * row_loss
        squared_slopes += u * u * square
        for k in range(len(totals)):
            slopes[k] *= u
            totals[k] += slopes[k]
    return Batch(size, damped_size, loss, squared_slopes)


@inline
def _row_slopes(scores: np.ndarray, label: int, rule: Rule) -> tuple[float, float]:
    """scores[:] = hinge_loss_grad(scores, label). Returns the loss and the gradient's squared norm."""
    own = label if len(scores) > 1 else label - 1  # the single score of two classes belongs to class 1
    own_score, rival = scores[own], -1
    if rule.worst_only:
        for k in range(len(scores)):
            if k != own and (rival < 0 or scores[k] > scores[rival]):
                rival = k
    loss = total = square = 0.0
    for k in range(len(scores)):
        sign = -1.0 if k == own else 1.0
        if rule.separate:
            violation = max(0.0, rule.delta + sign * scores[k])
        else:
            counts = k == rival if rule.worst_only else k != own
            violation = max(0.0, rule.delta + scores[k] - own_score) * counts
        slope = 2 * violation if rule.squared else 1.0 * (violation > 0)
        loss += violation * (violation if rule.squared else 1.0)
        scores[k] = sign * slope
        total += slope
        square += slope * slope
    if rule.separate:
        return loss, square
    scores[own] = -total
    return loss, square + total * total
