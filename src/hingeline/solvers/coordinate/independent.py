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


@lean_kernel
def mark_unsettled(
    form: Form, alpha: np.ndarray, violations: np.ndarray, reach: float, out: np.ndarray
) -> None:
    """Mark the rows whose multiplier in one column may want to move."""
    for i in range(len(alpha)):
        settled = ((alpha[i] == 0) & (violations[i] < -reach)) | (
            (alpha[i] == form.cap) & (violations[i] > reach)
        )
        out[i] |= not settled


@lean_kernel
def sweep(
    data: Examples,
    form: Form,
    norms: np.ndarray,
    heat: np.ndarray,
    signs: np.ndarray,
    alpha: np.ndarray,
    anchors: np.ndarray,
    order: np.ndarray,
    w: np.ndarray,
    pace: Pace,
) -> OutcomeFields:
    """Sweep the rows in random order until ``pace`` says to stop, for one column or a panel of them.

    ``signs`` has a line for each class: +1 in its own column, -1 in the others and 0 in unused lanes.
    ``data.weights`` may be a panel too, with a weight for each lane.
    """
    softness = 0.5 / form.C if form.squared else 0.0
    size, visits, sweeps, reach, seen, travel = len(order), 0, 0, pace.reach, pace.seen, 0.0
    while True:
        shuffle(order, size, pace.seed + visits)
        kept = 0
        gap = stretched_gap = misfit = mass = surplus = worst = unrest = restless = zeros_for(w)
        for place in range(size):
            ahead = order[min(place + LOOK_AHEAD, size - 1)]
            prefetch_row(data.X, ahead)
            prefetch(alpha, ahead * (alpha.size // len(alpha)))
            i = order[place]
            side, weight, old = load(signs, data.labels[i]), load(data.weights, i), load(alpha, i)
            z = form.delta * (2.0 * side * side - 1.0) - side * shrunk_score(data, form, i, w, pace.threshold)
            curvature = weight * norms[i] + softness
            wanted = old + (z - softness * old) * ratio(1.0, curvature)
            new = lesser(greater(wanted, 0.0), form.cap)
            change = magnitude(new - old)
            gap, worst = gap + weight * own_gap(form, old, z), greater(worst, z)
            stretched_gap = stretched_gap + weight * own_gap(form, old, stretched(form, z, pace.stretch))
            misfit, mass = misfit + weight * old * magnitude(z), mass + weight * new
            surplus = surplus + weight * curvature * new * (wanted - new)
            correction = curvature * change
            heat[i] = largest(correction)
            if heat[i] > 0:
                store(alpha, i, new)
                add_row(data, form, i, pace.boost * weight * side * (new - old), w)
                unrest, restless = unrest + correction * correction, restless + ratio(change, change + 1e-30)
            elif largest(curvature * lesser(wanted, form.cap - wanted)) < -reach:
                continue
            order[kept] = i
            kept += 1
        visits, size, reach = visits + size, kept, CAUTION * np.sqrt(total(unrest) / max(total(restless), 1))
        before, seen = seen, sweep_gap(form, lesser(gap, stretched_gap), misfit, mass, worst)
        if form.bias:
            imbalance, drift = settle_intercepts(form, w, anchors, 0, pace)
            seen, reach, travel = seen + imbalance, max(reach, CAUTION * drift), travel + drift
        estimate, sweeps = gap_after(seen, before), sweeps + 1
        if (
            estimate <= pace.goal
            or visits >= pace.visits
            or size == 0
            or travel > FARTHEST_DRIFT * form.delta
        ):
            return size, visits, sweeps, seen, estimate, 0.5 * total(form.delta * mass + surplus), reach
