"""Sweeps for two classes and one-vs-rest: each constraint in turn gets its best multiplier."""

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.matrix.storage import prefetch_row
from hingeline.problem.form import Examples, Form, add_row, score, sign
from hingeline.solvers.coordinate.sweep import LOOK_AHEAD, Outcome, Pace, adjust_intercept, own_gap, shuffle, sweep_gap


@lean_kernel
def select(form: Form, alpha: np.ndarray, violations: np.ndarray, reach: float, order: np.ndarray) -> int:
    """List the rows whose multiplier may want to move, and count them."""
    size = 0
    for i in range(len(alpha)):
        settled = ((alpha[i] == 0) & (violations[i] < -reach)) | ((alpha[i] == form.cap) & (violations[i] > reach))
        order[size] = i
        size += not settled
    return size


@lean_kernel
def sweep(
    data: Examples,
    form: Form,
    norms: np.ndarray,
    k: int,
    order: np.ndarray,
    alpha: np.ndarray,
    w: np.ndarray,
    anchors: np.ndarray,
    pace: Pace,
) -> Outcome:
    """Sweep column k's listed rows in random order until ``pace`` says to stop."""
    softness = 0.5 / form.C if form.squared else 0.0
    size, visits, reach = len(order), 0, pace.reach
    while True:
        shuffle(order, size, pace.seed + visits)
        kept, gap, misfit, mass, worst, unrest, restless = 0, 0.0, 0.0, 0.0, 0.0, 0.0, 1e-9
        for place in range(size):
            prefetch_row(data.X, order[min(place + LOOK_AHEAD, size - 1)])
            i = order[place]
            side, weight, old = sign(form, data.labels[i], k), data.weights[i], alpha[i]
            z = form.delta - side * score(data, form, i, w)
            slope = z - softness * old
            new = min(max(old + slope / (weight * norms[i] + softness), 0.0), form.cap)
            gap, worst = gap + weight * own_gap(form, old, z), max(worst, z)
            misfit, mass = misfit + weight * old * abs(z), mass + weight * old
            if new != old:
                alpha[i] = new
                add_row(data, form, i, pace.boost * weight * side * (new - old), w)
                unrest, restless = unrest + slope * slope, restless + 1
            if new != old or abs(slope) <= reach:
                order[kept] = i
                kept += 1
        visits, size, reach = visits + size, kept, SHRINK * np.sqrt(unrest / restless)
        gap = sweep_gap(form, gap, misfit, mass, worst)
        if form.bias:
            gap += form.delta * abs(w[len(w) - 1] - anchors[k]) / form.bias / pace.boost
            if pace.boost == 1:
                adjust_intercept(w, anchors, k)
        if gap <= pace.goal or visits >= pace.visits or size == 0:
            return Outcome(size, visits, gap, reach)

import os
SHRINK = 3.0
