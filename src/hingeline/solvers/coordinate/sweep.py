"""What the sweeps over both kinds of constraint share. ``Any`` marks a number or a line of a panel."""

from typing import Any, NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix.lanes import greater, lesser, load, ratio, store, total
from hingeline.problem.form import Form

_RUNS, _LONGEST_RUN = 3000, 8
LOOK_AHEAD = 2  # rows between a prefetch and its use


class Pace(NamedTuple):
    goal: float  # stop once the listed constraints' share of the gap is this small
    visits: float  # or after this many visits to a row
    seen: float  # that share, as the previous sweep saw it
    reach: float  # drop a constraint that is held at a bound by a violation farther than this from 0
    caution: float  # the next sweep's reach, as a multiple of this sweep's typical correction
    boost: float  # the number of threads that each sweep a share of the rows, on a copy of the model
    seed: int
    balancing: bool = True  # whether to move the intercepts' anchors after a sweep


class Outcome(NamedTuple):
    rows: int  # still listed
    visits: int
    seen: float  # their share of the gap, during the last sweep
    gap: float  # and after it
    size: float  # the dual objective, roughly, if no constraint has been dropped at its cap
    reach: float


@lean_kernel
def shuffle(order: np.ndarray, size: int, seed: int) -> None:
    """Fisher-Yates on ``order[:size]``, with Knuth's 64-bit linear congruential generator.

    A long list moves in runs, so that rows which are neighbours in memory are still read together.
    """
    state, run = np.uint64(seed), min(1 + size // _RUNS, _LONGEST_RUN)
    for last in range(size // run - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64(((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32))
        for offset in range(run):
            here, there = last * run + offset, other * run + offset
            order[here], order[there] = order[there], order[here]


@inline
def own_gap(form: Form, alpha: Any, z: Any) -> Any:
    """One constraint's share of the duality gap, per unit of weight. The hard margin has no such thing."""
    excess = greater(z, 0.0)
    if form.squared:
        slope = excess - (0.5 / form.C) * alpha
        return form.C * slope * slope + alpha * (excess - z)
    return form.C * excess - alpha * z


@inline
def sweep_gap(form: Form, gap: Any, misfit: Any, mass: Any, worst: Any) -> float:
    """The gap, or roughly what it would be with the model stretched until no constraint is violated."""
    stretched = misfit + ratio(mass * worst * form.delta, greater(form.delta - worst, 1e-6 * form.delta))
    return total(lesser(gap, stretched) if form.C < np.inf else stretched)


@inline
def gap_after(seen: float, seen_before: float) -> float:
    """A sweep sees each row before improving it, so at its end the gap is most of a sweep further on."""
    return seen * min(seen / seen_before, 1.0) ** 0.6 if 0 < seen_before < np.inf else seen


@inline
def settle_intercepts(form: Form, w: np.ndarray, anchors: np.ndarray, k: int, pace: Pace) -> float:
    """Move the anchors by the multipliers' imbalance (the method of multipliers). Returns its cost in gap."""
    intercept = load(w, len(w) - 1)
    drift = intercept - load(anchors, k)
    if pace.balancing:
        store(w, len(w) - 1, intercept + drift)
        store(anchors, k, intercept)
    return form.delta * total(greater(drift, 0.0 - drift)) / (form.bias * pace.boost)
