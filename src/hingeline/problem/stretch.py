"""The hinge loss of a model that is stretched a little: ``(1 + e) * model``, for a ladder of e.

With a large C, many tiny violations cost far more than the longer weights that would remove them.
"""

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.problem.shards import Shard

STRETCHES = 2.0 ** np.arange(-36, 0)


def savings(shard: Shard, columns: np.ndarray) -> np.ndarray:
    """How much each stretch lowers each column's loss, from the violations of the last survey."""
    form, rows = shard.form, shard.rows
    z, first = shard.violations, rows.start
    if form.shared_cap:
        z, columns, first = z[:, rows].max(axis=0, keepdims=True), columns[:1], 0
    excess, margins = np.zeros((2, form.n_columns, len(STRETCHES) + 1))
    _sort_into_bins(shard.weights[rows], columns, first, z, form.delta, STRETCHES[0], excess, margins)
    # A stretch e removes the violations in its own bin and below, and lowers the others by e * margin.
    left = margins[:, ::-1].cumsum(axis=1)[:, -2::-1]
    return excess.cumsum(axis=1)[:, :-1] + STRETCHES * left


@lean_kernel
def _sort_into_bins(
    weights: np.ndarray,
    columns: np.ndarray,
    first: int,
    violations: np.ndarray,
    delta: float,
    least: float,
    excess: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Sum the violations and their margins, ``delta - z``, by the first stretch that would remove them."""
    last = excess.shape[1] - 1
    for k in columns:
        line = violations[k, first:]
        for i in range(len(weights)):
            if line[i] > 0:
                margin, place = delta - line[i], last
                if margin > line[i]:
                    place = int(min(max(np.ceil(np.log2(line[i] / (margin * least))), 0.0), last))
                excess[k, place] += weights[i] * line[i]
                margins[k, place] += weights[i] * margin
