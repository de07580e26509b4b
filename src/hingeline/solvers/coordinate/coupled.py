"""Sweeps for Weston-Watkins and Crammer-Singer: each row in turn gets the best multipliers for its rivals.

With ``q = u |x|^2`` and ``v_j = alpha_j + z_j / q``, they are ``clip(gain * (v_j - tau))`` for one scalar tau,
which is the change in their sum unless Crammer-Singer's cap binds.
"""

from typing import NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix.storage import prefetch_row
from hingeline.problem.form import Examples, Form, add_row, score
from hingeline.solvers.coordinate.sweep import LOOK_AHEAD, Outcome, Pace, adjust_intercept, own_gap, shuffle, sweep_gap

SHRINK = 3.0


class Rivals(NamedTuple):
    """Row i's listed columns are ``columns[starts[i] :][: counts[i]]``."""

    starts: np.ndarray
    counts: np.ndarray
    columns: np.ndarray


@lean_kernel
def select(
    form: Form, alpha: np.ndarray, violations: np.ndarray, reach: float, rivals: Rivals, order: np.ndarray
) -> int:
    """List the constraints whose multiplier may want to move. Returns the number of rows that have one."""
    size = listed = 0
    for i in range(alpha.shape[1]):
        level = 0.0
        if form.shared_cap:  # only the worst rivals matter
            for k in range(form.n_columns):
                level = max(level, violations[k, i])
        rivals.starts[i] = listed
        for k in range(form.n_columns):
            z = violations[k, i]
            capped = alpha[k, i] == form.cap and z > reach and not form.shared_cap
            if not (capped or (alpha[k, i] == 0 and z < level - reach)):
                rivals.columns[listed] = k
                listed += 1
        rivals.counts[i] = listed - rivals.starts[i]
        order[size] = i
        size += rivals.counts[i] > 0
    return size


@inline
def _root(targets: np.ndarray, count: int, gain: float, box: float, drag: float, wanted: float, tau: float) -> float:
    """The tau at which ``sum(clip(gain * (targets - tau), 0, box)) - drag * tau = wanted``, by guarded Newton."""
    low, high = -np.inf, np.inf
    for _ in range(60):
        excess, slope = -drag * tau - wanted, drag
        for j in range(count):
            value = gain * (targets[j] - tau)
            excess += min(max(value, 0.0), box)
            slope += gain * (0.0 < value < box)
        if abs(excess) <= 1e-15 * (wanted + abs(slope * tau)):
            break
        low, high = (tau, high) if excess > 0 else (low, tau)
        guess = tau + excess / slope
        if guess == tau:
            break
        tau = guess if low < guess < high else 0.5 * (low + high)
    return tau


@lean_kernel
def sweep(
    data: Examples,
    form: Form,
    norms: np.ndarray,
    rivals: Rivals,
    order: np.ndarray,
    alpha: np.ndarray,
    model: np.ndarray,
    anchors: np.ndarray,
    pace: Pace,
    targets: np.ndarray,
) -> Outcome:
    """Sweep the listed rows in random order until ``pace`` says to stop."""
    softness = 0.5 / form.C if form.squared else 0.0
    box = np.inf if form.shared_cap else form.cap
    size, visits, reach = len(order), 0, pace.reach
    while True:
        shuffle(order, size, pace.seed + visits)
        kept, gap, misfit, mass, worst, unrest, restless = 0, 0.0, 0.0, 0.0, 0.0, 0.0, 1e-9
        for place in range(size):
            prefetch_row(data.X, order[min(place + LOOK_AHEAD, size - 1)])
            i = order[place]
            weight, count, columns = data.weights[i], rivals.counts[i], rivals.columns[rivals.starts[i] :]
            q, own = weight * norms[i], score(data, form, i, model[data.labels[i]])
            old_sum, aligned, row_gap, top = 0.0, 0.0, 0.0, -np.inf
            for j in range(count):
                old, z = alpha[columns[j], i], form.delta + score(data, form, i, model[columns[j]]) - own
                targets[j] = old + z / q
                old_sum, aligned, top = old_sum + old, aligned + old * z, max(top, z)
                row_gap, misfit = row_gap + own_gap(form, old, z), misfit + weight * old * abs(z)
            if form.shared_cap:
                row_gap = own_gap(form, old_sum, top) + old_sum * top - aligned
            gap, mass, worst = gap + weight * row_gap, mass + weight * old_sum, max(worst, top)

            stiffness = 1 + softness / q
            gain, drag = (1.0, 1 / stiffness) if form.shared_cap else (1 / stiffness, 1.0)
            tau = _root(targets, count, gain, box, drag, drag * old_sum, 0.0)
            if form.shared_cap and tau + old_sum > form.cap:
                tau = _root(targets, count, 1.0, box, 0.0, form.cap, tau)
                total = 0.0
                for j in range(count):
                    total += max(targets[j] - tau, 0.0)
                gain = form.cap / total  # rounding must not leave the sum above the cap

            staying, moved = 0, 0.0
            for j in range(count):
                k, value = columns[j], gain * (targets[j] - tau)
                change = min(max(value, 0.0), box) - alpha[k, i]
                if change:
                    alpha[k, i] = min(max(value, 0.0), box)
                    add_row(data, form, i, -pace.boost * weight * change, model[k])
                    moved, unrest, restless = moved + change, unrest + (2 * q * change) ** 2, restless + 1
                if change or q * max(-value, value - box) <= reach:
                    columns[staying] = k
                    staying += 1
            if moved:
                add_row(data, form, i, pace.boost * weight * moved, model[data.labels[i]])
            elif form.shared_cap and staying == 1 and q * tau > reach:
                staying = 0
            rivals.counts[i], order[kept] = staying, i
            kept, visits = kept + (staying > 0), visits + count + 1
        size, reach = kept, SHRINK * np.sqrt(unrest / restless)
        gap = sweep_gap(form, gap, misfit, mass, worst)
        for k in range(form.n_columns if form.bias else 0):
            gap += form.delta * abs(model[k, model.shape[1] - 1] - anchors[k]) / form.bias / pace.boost
            if pace.boost == 1:
                adjust_intercept(model[k], anchors, k)
        if gap <= pace.goal or visits >= pace.visits or size == 0:
            return Outcome(size, visits, gap, reach)
