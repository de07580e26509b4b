"""The hinge loss of ``(1 + e) * model``, for each e in ``RESCALINGS``."""

import numpy as np

from hingeline.backends.cpu.shard import Shard
from hingeline.jit import lean_kernel
from hingeline.problem.form import Form
from hingeline.problem.rows import RESCALINGS


def savings(shard: Shard, outputs: np.ndarray) -> np.ndarray:
    form, rows = shard.form, shard.rows
    z, first = shard.violations, rows.start
    if form.shared_cap:
        z, outputs, first = z[:, rows].max(axis=0, keepdims=True), outputs[:1], 0
    return binned(form, shard.weights[rows], outputs, first, z)


def binned(form: Form, weights: np.ndarray, outputs: np.ndarray, first: int, z: np.ndarray) -> np.ndarray:
    """The savings on the violations ``z[outputs, first:]``, one for each weight."""
    excess, margins = np.zeros((2, form.n_outputs, len(RESCALINGS) + 1))
    _sort_into_bins(weights, outputs, first, z, form.delta, RESCALINGS[0], excess, margins)
    # Each e removes the violations in its own bin and below, and lowers the others by e * margin.
    left = margins[:, ::-1].cumsum(axis=1)[:, -2::-1]
    return excess.cumsum(axis=1)[:, :-1] + RESCALINGS * left


@lean_kernel
def _sort_into_bins(
    weights: np.ndarray,
    outputs: np.ndarray,
    first: int,
    violations: np.ndarray,
    delta: float,
    least: float,
    excess: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Sum the violations and their margins, ``delta - z``, by the first e that would remove them."""
    last = excess.shape[1] - 1
    for k in outputs:
        line = violations[k, first:]
        for i in range(len(weights)):
            if line[i] > 0:
                margin, place = delta - line[i], last
                if margin > line[i]:
                    place = int(min(max(np.ceil(np.log2(line[i] / (margin * least))), 0.0), last))
                excess[k, place] += weights[i] * line[i]
                margins[k, place] += weights[i] * margin
