"""Sweeps for Weston-Watkins and Crammer-Singer: each row in turn gets the best multipliers for its rivals.

With ``q = u |x|^2`` and ``v_j = alpha_j + z_j / q``, they are ``clip(gain * (v_j - tau))`` for one scalar
tau, which is the change in their sum unless Crammer-Singer's cap binds.
"""

from typing import NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix.entries import column, span
from hingeline.matrix.simd import LANES, largest, load, magnitude, prefetch, store, zeros_for
from hingeline.matrix.storage import prefetch_row
from hingeline.problem.form import Examples, Form
from hingeline.problem.roots import clipped_sum_root
from hingeline.problem.rows import Listing
from hingeline.solvers.coordinate.heavy import HeavyColumns, add_swept_row, swept_score
from hingeline.solvers.coordinate.sweep import (
    LOOK_AHEAD,
    SweepFields,
    SweepPlan,
    after_sweep,
    gap_after,
    is_last_sweep,
    own_gap,
    rescaled,
    shuffle,
    sweep_gap,
)

_SHORT_ROW = 40
_LEAST_Q = 1e-9  # of a margin over C: with less, as on a row of tiny weight, v - tau would be all rounding


class Rivals(NamedTuple):
    """What is still swept of a listing. Row i's outputs are ``outputs[starts[i] :][: counts[i]]``."""

    starts: np.ndarray
    counts: np.ndarray
    outputs: np.ndarray
    alpha: np.ndarray  # beside the outputs, where it is quicker to read than in the listing
    places: np.ndarray  # in the listing


class Scratch(NamedTuple):
    lines: np.ndarray  # a row's scores and then its steps, in the model's layout
    numbers: np.ndarray  # the same memory, by output
    targets: np.ndarray
    touched: np.ndarray

    @classmethod
    def like(cls, anchors: np.ndarray) -> "Scratch":
        lines = np.zeros_like(anchors[:, 0], order="C")
        return cls(lines, lines.reshape(-1), np.empty(lines.size), np.empty(len(lines) + 1, np.uint32))


@lean_kernel
def select(form: Form, listing: Listing, radius: float, rivals: Rivals) -> None:
    """Take the constraints whose multiplier may want to move."""
    taken = 0
    for i in range(len(rivals.starts)):
        level, places = 0.0, range(listing.starts[i], listing.starts[i + 1])
        if form.shared_cap:  # only the worst rivals matter
            for p in places:
                level = max(level, listing.violations[p])
        rivals.starts[i] = taken
        for p in places:
            alpha, z = listing.alpha[p], listing.violations[p]
            capped = alpha == form.cap and z > radius and not form.shared_cap
            rivals.outputs[taken], rivals.alpha[taken], rivals.places[taken] = listing.outputs[p], alpha, p
            taken += not (capped or (alpha == 0 and z < level - radius))
        rivals.counts[i] = taken - rivals.starts[i]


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


@inline
def _prefetch_lines(data: Examples, rivals: Rivals, i: int, panels: np.ndarray) -> None:
    """A short row cannot hide its cache misses behind each other, so they start during the row before."""
    start, stop = span(data.X, i)
    if stop - start > _SHORT_ROW:
        return
    panel, last = data.labels[i] // LANES, -1
    for j in range(rivals.counts[i] + 1):
        if panel != last:
            for p in range(start, stop):
                prefetch(panels, LANES * (panel * panels.shape[1] + np.int64(column(data.X, p))))
        last, panel = panel, rivals.outputs[rivals.starts[i] + min(j, rivals.counts[i] - 1)] // LANES


@lean_kernel
def sweep(
    data: Examples,
    form: Form,
    norms: np.ndarray,
    corrections: np.ndarray,
    rivals: Rivals,
    alpha: np.ndarray,
    anchors: np.ndarray,
    scratch: Scratch,
    order: np.ndarray,
    model: np.ndarray,
    plan: SweepPlan,
    heavy: HeavyColumns,
) -> SweepFields:
    """Sweep the rows in random order until ``plan`` says to stop. ``model`` holds outputs or panels."""
    box = np.inf if form.shared_cap else form.cap
    least_q = _LEAST_Q * min(form.delta, 1.0) / form.C
    lines, numbers, targets, touched = scratch
    shift = 0 if len(numbers) == len(lines) else int(np.log2(LANES))
    size, visits, sweeps, radius, seen, travel = len(order), 0, 0, plan.radius, plan.seen, 0.0
    while True:
        shuffle(order, size, plan.seed + visits)
        kept = n_moved = 0
        gap = rescaled_gap = complementarity = alpha_sum = worst = square_sum = 0.0
        for place in range(size):
            ahead = order[min(place + LOOK_AHEAD, size - 1)]
            prefetch_row(data.X, ahead)
            prefetch(rivals.outputs, rivals.starts[ahead])
            prefetch(rivals.alpha, rivals.starts[ahead])
            prefetch(rivals.places, rivals.starts[ahead])
            i = order[place]
            label, weight, count = data.labels[i], data.weights[i], rivals.counts[i]
            q = max(weight * norms[i], least_q)
            outputs, olds = rivals.outputs[rivals.starts[i] :], rivals.alpha[rivals.starts[i] :]
            places = rivals.places[rivals.starts[i] :]

            if place + 1 < size and shift:
                _prefetch_lines(data, rivals, order[place + 1], model)

            touched[0], n_touched = label >> shift, 1
            for j in range(count):  # the outputs ascend, so those of one panel are neighbours
                touched[n_touched] = panel = outputs[j] >> shift
                n_touched += (panel != touched[0]) & (panel != touched[n_touched - 1])
            for panel in touched[:n_touched]:
                store(lines, panel, swept_score(data, form, heavy, i, model[panel], plan.threshold))

            old_sum, alpha_dot_z, row_gap, rescaled_row_gap, top = 0.0, 0.0, 0.0, 0.0, -np.inf
            for j in range(count):
                z = form.delta + numbers[outputs[j]] - numbers[label]
                targets[j] = olds[j] + z / q
                old_sum, alpha_dot_z, top = old_sum + olds[j], alpha_dot_z + olds[j] * z, max(top, z)
                row_gap += own_gap(form, olds[j], z)
                complementarity += weight * olds[j] * abs(z)
                rescaled_row_gap += own_gap(form, olds[j], rescaled(form, z, plan.rescale))
            if form.shared_cap:
                disagreement = old_sum * top - alpha_dot_z
                row_gap = own_gap(form, old_sum, top) + disagreement
                rescaled_row_gap = own_gap(form, old_sum, rescaled(form, top, plan.rescale)) + disagreement
            rescaled_gap += weight * rescaled_row_gap
            tau = _solve_row(form, targets, count, q, old_sum)

            for panel in touched[:n_touched]:
                store(lines, panel, zeros_for(lines))
            staying, moved, top_change = 0, 0.0, 0.0
            for j in range(count):
                k, new = outputs[j], min(max(targets[j], 0.0), box)
                change = new - olds[j]
                if change:
                    alpha[places[j]], numbers[k] = new, -plan.boost * weight * change
                    top_change = max(top_change, abs(change))
                    moved += change
                    square_sum += (2 * q * change) ** 2
                    n_moved += 1
                outputs[staying], olds[staying], places[staying] = k, new, places[j]
                staying += (change != 0) | (q * max(-targets[j], targets[j] - box) <= radius)
            numbers[label] = plan.boost * weight * moved
            for panel in touched[:n_touched]:
                amounts = load(lines, panel)
                if largest(magnitude(amounts)) > 0:
                    add_swept_row(data, form, heavy, i, amounts, model[panel])

            if form.shared_cap and staying == 1 and top_change == 0 and q * tau > radius:
                staying = 0
            rivals.counts[i], order[kept], corrections[i] = staying, i, 2 * q * top_change
            kept, visits = kept + (staying > 0), visits + n_touched
            gap += weight * row_gap
            alpha_sum += weight * (old_sum + moved)
            worst = max(worst, top)
        size, radius = kept, plan.caution * np.sqrt(square_sum / max(n_moved, 1))
        before, seen = seen, sweep_gap(form, min(gap, rescaled_gap), complementarity, alpha_sum, worst)
        for panel in range(len(model)):
            state = seen, radius, travel
            seen, radius, travel = after_sweep(form, heavy, model[panel], anchors[panel], plan, state)
        estimate, sweeps = gap_after(seen, before), sweeps + 1
        if is_last_sweep(form, plan, estimate, visits, size, travel):
            return size, visits, sweeps, seen, estimate, 0.5 * form.delta * alpha_sum, radius
