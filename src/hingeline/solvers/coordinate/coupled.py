"""Sweeps for Weston-Watkins and Crammer-Singer: each row in turn gets the best multipliers for its rivals.

With ``q = u |x|^2`` and ``v_j = alpha_j + z_j / q``, they are ``clip(gain * (v_j - tau))`` for one scalar
tau, which is the change in their sum unless Crammer-Singer's cap binds.
"""

from typing import NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix.simd import LANES, largest, load, magnitude, prefetch, store, zeros_for
from hingeline.matrix.storage import prefetch_row
from hingeline.problem.form import Examples, Form, add_row
from hingeline.solvers.coordinate.sweep import (
    CAUTION,
    FARTHEST_DRIFT,
    LOOK_AHEAD,
    OutcomeFields,
    Pace,
    gap_after,
    own_gap,
    settle_intercepts,
    shrunk_score,
    shuffle,
    stretched,
    sweep_gap,
)
from hingeline.solvers.roots import clipped_sum_root

_LEAST_Q = 1e-9  # of a margin over C: with less, as on a row of tiny weight, v - tau would be all rounding


class Rivals(NamedTuple):
    """Row i's listed columns are ``columns[starts[i] :][: counts[i]]``."""

    starts: np.ndarray
    counts: np.ndarray
    columns: np.ndarray
    alpha: np.ndarray  # beside the columns, where it is quicker to read than in the shard


class Scratch(NamedTuple):
    lines: np.ndarray  # a row's scores and then its steps, in the model's layout
    numbers: np.ndarray  # the same memory, by column
    targets: np.ndarray
    touched: np.ndarray

    @classmethod
    def like(cls, anchors: np.ndarray) -> "Scratch":
        lines = np.zeros_like(anchors)
        return cls(lines, lines.reshape(-1), np.empty(lines.size), np.empty(len(lines) + 1, np.uint32))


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
                rivals.columns[listed], rivals.alpha[listed] = k, alpha[k, i]
                listed += 1
        rivals.counts[i] = listed - rivals.starts[i]
        order[size] = i
        size += rivals.counts[i] > 0
    return size


@inline
def _solve_row(form: Form, targets: np.ndarray, count: int, q: float, old_sum: float) -> float:
    """Turn the v_j into the new multipliers before clipping. Returns tau."""
    stiffness = 1 + 0.5 / (form.C * q) if form.squared else 1.0
    gain, drag = (1.0, 1 / stiffness) if form.shared_cap else (1 / stiffness, stiffness)
    box, wanted = np.inf if form.shared_cap else form.cap, drag * old_sum
    while True:
        tau = clipped_sum_root(targets, count, box, drag, wanted)
        if drag == 0 or not form.shared_cap or tau + old_sum <= form.cap:
            break
        drag, wanted = 0.0, form.cap
    if drag == 0:  # rounding must not leave the sum above the cap
        new_sum = 0.0
        for j in range(count):
            new_sum += max(targets[j] - tau, 0.0)
        gain = form.cap / max(new_sum, form.cap)
    for j in range(count):
        targets[j] = gain * (targets[j] - tau)
    return tau


@lean_kernel
def sweep(
    data: Examples,
    form: Form,
    norms: np.ndarray,
    heat: np.ndarray,
    rivals: Rivals,
    alpha: np.ndarray,
    anchors: np.ndarray,
    scratch: Scratch,
    order: np.ndarray,
    model: np.ndarray,
    pace: Pace,
) -> OutcomeFields:
    """Sweep the rows in random order until ``pace`` says to stop. ``model`` holds columns or panels."""
    box = np.inf if form.shared_cap else form.cap
    least_q = _LEAST_Q * min(form.delta, 1.0) / form.C
    lines, numbers, targets, touched = scratch
    shift = 0 if len(numbers) == len(lines) else int(np.log2(LANES))
    size, visits, sweeps, reach, seen, travel = len(order), 0, 0, pace.reach, pace.seen, 0.0
    while True:
        shuffle(order, size, pace.seed + visits)
        kept = restless = 0
        gap = stretched_gap = misfit = mass = worst = unrest = 0.0
        for place in range(size):
            ahead = order[min(place + LOOK_AHEAD, size - 1)]
            prefetch_row(data.X, ahead)
            prefetch(rivals.columns, rivals.starts[ahead])
            prefetch(rivals.alpha, rivals.starts[ahead])
            i = order[place]
            label, weight, count = data.labels[i], data.weights[i], rivals.counts[i]
            q = max(weight * norms[i], least_q)
            columns, olds = rivals.columns[rivals.starts[i] :], rivals.alpha[rivals.starts[i] :]

            touched[0], n_touched = label >> shift, 1
            for j in range(count):  # the columns ascend, so those of one panel are neighbours
                touched[n_touched] = panel = columns[j] >> shift
                n_touched += (panel != touched[0]) & (panel != touched[n_touched - 1])
            for panel in touched[:n_touched]:
                store(lines, panel, shrunk_score(data, form, i, model[panel], pace.threshold))

            old_sum, aligned, row_gap, stretched_row_gap, top = 0.0, 0.0, 0.0, 0.0, -np.inf
            for j in range(count):
                z = form.delta + numbers[columns[j]] - numbers[label]
                targets[j] = olds[j] + z / q
                old_sum, aligned, top = old_sum + olds[j], aligned + olds[j] * z, max(top, z)
                row_gap, misfit = row_gap + own_gap(form, olds[j], z), misfit + weight * olds[j] * abs(z)
                stretched_row_gap += own_gap(form, olds[j], stretched(form, z, pace.stretch))
            if form.shared_cap:
                disagreement = old_sum * top - aligned
                row_gap = own_gap(form, old_sum, top) + disagreement
                stretched_row_gap = own_gap(form, old_sum, stretched(form, top, pace.stretch)) + disagreement
            stretched_gap += weight * stretched_row_gap
            tau = _solve_row(form, targets, count, q, old_sum)

            for panel in touched[:n_touched]:
                store(lines, panel, zeros_for(lines))
            staying, moved, hottest = 0, 0.0, 0.0
            for j in range(count):
                k, new = columns[j], min(max(targets[j], 0.0), box)
                change = new - olds[j]
                if change:
                    alpha[k, i], numbers[k], hottest = (
                        new,
                        -pace.boost * weight * change,
                        max(hottest, abs(change)),
                    )
                    moved, unrest, restless = moved + change, unrest + (2 * q * change) ** 2, restless + 1
                columns[staying], olds[staying] = k, new
                staying += (change != 0) | (q * max(-targets[j], targets[j] - box) <= reach)
            numbers[label] = pace.boost * weight * moved
            for panel in touched[:n_touched]:
                amounts = load(lines, panel)
                if largest(magnitude(amounts)) > 0:
                    add_row(data, form, i, amounts, model[panel])

            if form.shared_cap and staying == 1 and hottest == 0 and q * tau > reach:
                staying = 0
            rivals.counts[i], order[kept], heat[i] = staying, i, 2 * q * hottest
            kept, visits = kept + (staying > 0), visits + n_touched
            gap, mass, worst = gap + weight * row_gap, mass + weight * (old_sum + moved), max(worst, top)
        size, reach = kept, CAUTION * np.sqrt(unrest / max(restless, 1))
        before, seen = seen, sweep_gap(form, min(gap, stretched_gap), misfit, mass, worst)
        for panel in range(len(model) if form.bias else 0):
            imbalance, drift = settle_intercepts(form, model[panel], anchors, panel, pace)
            seen, reach, travel = seen + imbalance, max(reach, CAUTION * drift), travel + drift
        estimate, sweeps = gap_after(seen, before), sweeps + 1
        if (
            estimate <= pace.goal
            or visits >= pace.visits
            or size == 0
            or travel > FARTHEST_DRIFT * form.delta
        ):
            return size, visits, sweeps, seen, estimate, 0.5 * form.delta * mass, reach
