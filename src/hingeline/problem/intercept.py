"""When no multiplier lies strictly inside its box, a whole interval of intercepts is optimal."""

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.shards import Peak, Shard
from hingeline.problem.survey import survey


def centre_intercepts(certificate: Certificate) -> None:
    """Move each such intercept to the middle of its interval, so that it does not depend on the solver."""
    problem, blocks = certificate.problem, certificate.at_bounds.copy()
    if problem.form.coupled or not problem.form.bias or not blocks.any():
        return
    model, columns = certificate.model.copy(), blocks.nonzero()[0]
    problem.shards.total(survey, model, columns, len(problem.class_sizes))
    lowest, negated_highest = problem.shards.total(_allowed_moves, columns).values
    move = (lowest - negated_highest) / 2
    model[columns, -1] += np.where(np.isfinite(move), move, 0.0)
    certificate.update(model, blocks)


def _allowed_moves(shard: Shard, columns: np.ndarray) -> Peak:
    """Rows at the cap must stay inside the margin, and the others outside it."""
    rows, ends = shard.rows, np.empty((2, len(columns)))
    for place, k in enumerate(columns):
        positive = shard.labels[rows] == k + shard.form.first_class
        onto_margin = np.where(positive, 1, -1) * shard.violations[k, rows]
        from_below = positive != (shard.certified[k, rows] > shard.form.cap / 2)
        real = shard.weights[rows] > 0
        ends[0, place] = onto_margin.max(where=real & from_below, initial=-np.inf)
        ends[1, place] = (-onto_margin).max(where=real & ~from_below, initial=-np.inf)
    return Peak(ends)
