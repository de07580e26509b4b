"""What the sweeps over both kinds of constraint share. ``Any`` marks a number or a line of a panel."""

from typing import Any, NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix.simd import (
    greater,
    largest,
    lesser,
    load,
    magnitude,
    ratio,
    shrunk,
    store,
    total,
    zeros_for,
)
from hingeline.problem.form import Form
from hingeline.solvers.coordinate.heavy import HeavyColumns, update_l1_multipliers
from hingeline.solvers.tuning import Tuning

_RUNS, _LONGEST_RUN = 3000, 8  # this many runs of rows are random enough
LOOK_AHEAD = 2  # rows between a prefetch and its use


class SweepPlan(NamedTuple):
    goal: float  # stop once the listed constraints' share of the gap is this small
    visits: float  # or after this many visits to a row
    seen: float  # that share, as the previous sweep saw it
    radius: float  # drop a constraint that is held at a bound by a violation farther than this from 0
    boost: float  # what a change in a multiplier is multiplied by, on its way into the model
    threshold: float  # the weights are the model, soft-thresholded by this
    seed: int
    rescale: float = 0.0  # also evaluate the model times 1 + this, as the certificate will
    balancing: bool = True  # whether to move the intercepts' anchors after a sweep
    caution: float = Tuning.shrinking_caution
    farthest_drift: float = Tuning.farthest_drift


class SweepResult(NamedTuple):
    rows: int  # still listed
    visits: int
    sweeps: int
    seen: float  # their share of the gap, during the last sweep
    gap: float  # and after it
    size: float  # the dual objective, roughly, if no constraint has been dropped at its cap
    radius: float


# Kernels return the plain tuple: Numba crashes if Ctrl-C arrives while it builds a named one.
SweepFields = tuple[int, int, int, float, float, float, float]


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


@lean_kernel
def move_centre(w: np.ndarray, centre: np.ndarray, threshold: float, share: float) -> float:
    """Move the centre of the proximal term to the current weights. Returns the largest move."""
    farthest = zeros_for(w)
    for j in range(len(centre) - 1):
        weight = shrunk(load(w, j), threshold)
        move = weight - load(centre, j)
        store(w, j, load(w, j) + share * move)
        store(centre, j, weight)
        farthest = greater(farthest, magnitude(move))
    return largest(farthest)


@inline
def own_gap(form: Form, alpha: Any, z: Any) -> Any:
    """One constraint's share of the duality gap, per unit of weight. The hard margin has no such thing."""
    excess = greater(z, 0.0)
    if form.squared:
        slope = excess - (0.5 / form.C) * alpha
        return form.C * slope * slope + alpha * (excess - z)
    return form.C * excess - alpha * z


@inline
def rescaled(form: Form, z: Any, rescale: float) -> Any:
    return z - rescale * (form.delta - z)


@inline
def sweep_gap(form: Form, gap: Any, complementarity: Any, alpha_sum: Any, worst: Any) -> float:
    """The gap, or roughly what it would be with the model scaled up until no constraint is violated."""
    separated = complementarity + ratio(
        alpha_sum * worst * form.delta, greater(form.delta - worst, 1e-6 * form.delta)
    )
    return total(lesser(gap, separated) if np.inf > form.C else separated)


@inline
def gap_after(seen: float, seen_before: float) -> float:
    """A sweep sees each row before improving it, so at its end the gap is most of a sweep further on."""
    return seen * min(seen / seen_before, 1.0) ** 0.6 if 0 < seen_before < np.inf else seen


@inline
def move_anchors(
    heavy: HeavyColumns, w: np.ndarray, anchors: np.ndarray, balancing: bool
) -> tuple[float, float]:
    """Move the proximal terms of the intercept and the heavy columns to their weights.

    For the intercept this is the method of multipliers. Returns the moves' sum and their largest.
    ``anchors`` holds those terms' parts of ``w``, and then L1's multipliers.
    """
    count, longest = len(heavy.proximal), zeros_for(w)
    for j in range(count):
        now = load(w, len(w) - count + j)
        drift = heavy.proximal[j] * now - load(anchors, j)
        longest = greater(longest, magnitude(drift))
        if balancing:
            store(w, len(w) - count + j, now + drift)
            store(anchors, j, heavy.proximal[j] * now)
    if balancing:
        update_l1_multipliers(heavy, w, anchors[count:])
    return total(longest), largest(longest)


@lean_kernel
def move_all_anchors(heavy: HeavyColumns, model: np.ndarray, anchors: np.ndarray) -> None:
    for panel in range(len(model)):
        move_anchors(heavy, model[panel], anchors[panel], True)


@inline
def after_sweep(
    form: Form,
    heavy: HeavyColumns,
    w: np.ndarray,
    anchors: np.ndarray,
    plan: SweepPlan,
    state: tuple[float, float, float],
) -> tuple[float, float, float]:
    """Move the anchors. ``state`` is the gap, the radius and the scores' travel, which all grow by that."""
    if not (form.bias or len(heavy.columns)):
        return state
    moves, longest = move_anchors(heavy, w, anchors, plan.balancing)
    imbalance, move = form.delta * moves / (heavy.size * plan.boost), heavy.size * longest
    return state[0] + imbalance, max(state[1], plan.caution * move), state[2] + move


@inline
def is_last_sweep(form: Form, plan: SweepPlan, gap: float, visits: int, size: int, travel: float) -> bool:
    return gap <= plan.goal or visits >= plan.visits or size == 0 or travel > plan.farthest_drift * form.delta
