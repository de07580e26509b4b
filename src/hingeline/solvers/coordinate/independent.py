"""Sweeps for two classes and one-vs-rest: each constraint in turn gets its best multiplier."""

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.matrix.simd import (
    greater,
    largest,
    lesser,
    load,
    magnitude,
    prefetch,
    ratio,
    store,
    total,
    zeros_for,
)
from hingeline.matrix.storage import prefetch_row
from hingeline.problem.form import Examples, Form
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


@lean_kernel
def mark_unsettled(
    form: Form, alpha: np.ndarray, violations: np.ndarray, radius: float, out: np.ndarray
) -> None:
    """Mark the rows whose multiplier in one output may want to move."""
    for i in range(len(alpha)):
        settled = ((alpha[i] == 0) & (violations[i] < -radius)) | (
            (alpha[i] == form.cap) & (violations[i] > radius)
        )
        out[i] |= not settled


@lean_kernel
def sweep(
    data: Examples,
    form: Form,
    norms: np.ndarray,
    corrections: np.ndarray,
    signs: np.ndarray,
    alpha: np.ndarray,
    anchors: np.ndarray,
    order: np.ndarray,
    w: np.ndarray,
    plan: SweepPlan,
    heavy: HeavyColumns,
) -> SweepFields:
    """Sweep the rows in random order until ``plan`` says to stop, for one output or a panel of them.

    ``signs`` has a line for each class: +1 in its own output, -1 in the others and 0 in unused lanes.
    ``data.weights`` may be a panel too, with a weight for each lane.
    """
    softness = 0.5 / form.C if form.squared else 0.0
    size, visits, sweeps, radius, seen, travel = len(order), 0, 0, plan.radius, plan.seen, 0.0
    while True:
        shuffle(order, size, plan.seed + visits)
        kept = 0
        gap = rescaled_gap = complementarity = alpha_sum = surplus = worst = square_sum = n_moved = zeros_for(
            w
        )
        for place in range(size):
            ahead = order[min(place + LOOK_AHEAD, size - 1)]
            prefetch_row(data.X, ahead)
            prefetch(alpha, ahead * (alpha.size // len(alpha)))
            i = order[place]
            side, weight, old = load(signs, data.labels[i]), load(data.weights, i), load(alpha, i)
            z = form.delta * (2.0 * side * side - 1.0) - side * swept_score(
                data, form, heavy, i, w, plan.threshold
            )
            curvature = weight * norms[i] + softness
            wanted = old + (z - softness * old) * ratio(1.0, curvature)
            new = lesser(greater(wanted, 0.0), form.cap)
            change = magnitude(new - old)
            gap, worst = gap + weight * own_gap(form, old, z), greater(worst, z)
            rescaled_gap = rescaled_gap + weight * own_gap(form, old, rescaled(form, z, plan.rescale))
            complementarity = complementarity + weight * old * magnitude(z)
            alpha_sum = alpha_sum + weight * new
            surplus = surplus + weight * curvature * new * (wanted - new)
            correction = curvature * change
            corrections[i] = largest(correction)
            if corrections[i] > 0:
                store(alpha, i, new)
                add_swept_row(data, form, heavy, i, plan.boost * weight * side * (new - old), w)
                square_sum = square_sum + correction * correction
                n_moved = n_moved + ratio(change, change + 1e-30)
            elif largest(curvature * lesser(wanted, form.cap - wanted)) < -radius:
                continue
            order[kept] = i
            kept += 1
        visits = visits + size
        size = kept
        radius = plan.caution * np.sqrt(total(square_sum) / max(total(n_moved), 1))
        before, seen = seen, sweep_gap(form, lesser(gap, rescaled_gap), complementarity, alpha_sum, worst)
        seen, radius, travel = after_sweep(form, heavy, w, anchors, plan, (seen, radius, travel))
        estimate, sweeps = gap_after(seen, before), sweeps + 1
        if is_last_sweep(form, plan, estimate, visits, size, travel):
            return size, visits, sweeps, seen, estimate, 0.5 * total(form.delta * alpha_sum + surplus), radius
