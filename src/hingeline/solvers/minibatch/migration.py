"""A trainer's state from a model file of format version 1."""

from typing import Any

import numpy as np

from hingeline.solvers.minibatch.state import Iterates, StepHistory, StreamStats
from hingeline.solvers.minibatch.trainer import Trainer


def from_version_1(state: dict[str, Any], batch_norm: bool) -> Trainer:
    """That version kept the mean and squared deviations of each column's non-zero entries only."""
    columns, clock = state["columns"], state["clock"]
    (seen, mean_seen, _, squares), weight = columns["moments"].T, columns["weight"]
    # Without an intercept it kept no centres, but the variance of a far column needs one.
    centre = columns["frame"][:, 0] if len(columns["centred"]) else mean_seen * (seen > weight / 2)
    zeros = np.where(weight - seen > 1e-12 * weight, weight - seen, 0.0)
    sums = seen * (mean_seen - centre) - zeros * centre
    squares = squares + seen * (mean_seen - centre) ** 2 + zeros * centre**2
    counts = (columns[name] for name in ("weight", "rows", "entries", "live"))
    moments = StreamStats(np.column_stack([seen, centre, sums, squares]), centre.nonzero()[0], *counts)
    terms = (
        (0.0, clock["curvature"] + clock["caution"]) if batch_norm else (clock["curvature"], clock["caution"])
    )
    history = StepHistory(
        *(clock[name] for name in ("time", "energy", "leverage", "pending", "damping")), *terms
    )
    return Trainer(Iterates(**state["iterate"]), moments, history, state["seed"], state["passes"])
