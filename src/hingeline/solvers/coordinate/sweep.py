"""What the sweeps over both kinds of constraint share."""

from typing import NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.problem.form import Form

LOOK_AHEAD = 2  # rows between a prefetch and its use


class Pace(NamedTuple):
    goal: float  # stop once the listed constraints' share of the gap is this small
    visits: float  # or after this many visits to a constraint
    reach: float  # drop a constraint at a bound whose violation is farther than this from 0
    boost: float  # the number of threads that each sweep a share of the rows, on a copy of the model
    seed: int


class Outcome(NamedTuple):
    rows: int  # still listed
    visits: int
    gap: float  # as seen during the last sweep
    reach: float  # for the next


@lean_kernel
def shuffle(order: np.ndarray, size: int, seed: int) -> None:
    """Fisher-Yates on ``order[:size]``, with Knuth's 64-bit linear congruential generator."""
    state = np.uint64(seed)
    for last in range(size - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]


@inline
def own_gap(form: Form, alpha: float, z: float) -> float:
    """One constraint's share of the duality gap, per unit of weight; under the hard margin, a stand-in."""
    excess = max(z, 0.0)
    if form.squared:
        return form.C * excess * excess - alpha * z + 0.25 * alpha * alpha / form.C
    return form.C * excess - alpha * z if form.C < np.inf else alpha * abs(z)


@inline
def sweep_gap(form: Form, gap: float, misfit: float, mass: float, worst: float) -> float:
    """The gap, or what it would be with the model stretched until no constraint is violated."""
    stretched = misfit + mass * worst if worst < form.delta else np.inf
    return min(gap, stretched) if form.C < np.inf else misfit + mass * worst


@inline
def adjust_intercept(w: np.ndarray, anchors: np.ndarray, k: int) -> None:
    """The method of multipliers: the intercept's distance from its anchor is the multipliers' imbalance."""
    last = len(w) - 1
    w[last], anchors[k] = 2 * w[last] - anchors[k], w[last]
