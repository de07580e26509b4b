"""Crammer-Singer's projection, in which a row's constraints share one cap.

The row's multipliers are ``max(0, v - tau)``. Under the hinge, tau is the least that keeps their sum within
the cap; under the squared hinge it is ``sigma * softness`` times that sum. Over a row's m free constraints
the derivative is ``I - coupling * 1 1'``.
"""

import numpy as np

from hingeline.backends.cpu.constraints import Constraints
from hingeline.jit import inline, lean_kernel
from hingeline.problem.form import Form

_EXACT_PAIRS = 12  # with fewer free constraints in a row, every pair is listed


@inline
def _row_end(listed: Constraints, start: int) -> int:
    stop = start + 1
    while stop < listed.stops[0] and listed.rows[stop] == listed.rows[start]:
        stop += 1
    return stop


@inline
def _threshold(
    cap: float, stiffness: float, listed: Constraints, start: int, stop: int, step: float
) -> tuple[float, float, float]:
    """For ``v + step * dz``: its largest value, the multiplier of that constraint, and the coupling.

    Multipliers are measured from the largest so that they keep their precision when v is far above the cap.
    """
    top = -np.inf
    for r in range(start, stop):
        top = max(top, listed.trial[r] + step * listed.dz[r])
    level, coupling, counted = top, 0.0, -1
    while level > 0:  # Newton's method on a convex piecewise linear function: it ends with the count
        count, behind = 0, 0.0
        for r in range(start, stop):
            lag = top - (listed.trial[r] + step * listed.dz[r])
            if lag < level:
                count, behind = count + 1, behind + lag
        if 0 <= counted <= count:
            break
        counted = count
        if stiffness > 0:
            coupling = stiffness / (1 + stiffness * count)
            level = coupling * (top / stiffness + behind)
        elif (cap + behind) / count < top:
            level, coupling = (cap + behind) / count, 1 / count
    return top, level, coupling


@lean_kernel
def project(form: Form, stiffness: float, listed: Constraints) -> tuple[float, float]:
    """Fill ``listed.unclipped``. Returns the loss and the dual's sum of squares, which go by rows."""
    loss = squares = 0.0
    start = 0
    while start < listed.stops[0]:
        stop = _row_end(listed, start)
        top, level, _ = _threshold(form.cap, stiffness, listed, start, stop, 0.0)
        worst = total = 0.0
        for r in range(start, stop):
            listed.unclipped[r] = top - listed.trial[r]
        for r in range(start, stop):
            listed.unclipped[r] = level - listed.unclipped[r]
            worst, total = max(worst, listed.z[r]), total + max(0.0, listed.unclipped[r])
        loss += listed.weights[start] * (worst * worst if form.squared else worst)
        squares += listed.weights[start] * total * total
        start = stop
    return loss, squares


@lean_kernel
def slopes(
    form: Form, stiffness: float, listed: Constraints, sigma: float, length: float
) -> tuple[float, float]:
    """As ``constraints.slopes``."""
    rise = curvature = 0.0
    start, step = 0, sigma * length
    while start < listed.stops[0]:
        stop = _row_end(listed, start)
        top, level, coupling = _threshold(form.cap, stiffness, listed, start, stop, step)
        row_rise = total = squares = 0.0
        for r in range(start, stop):
            multiplier = max(0.0, level - (top - (listed.trial[r] + step * listed.dz[r])))
            row_rise += listed.dz[r] * (multiplier - listed.multipliers[r])
            if multiplier > 0:
                total, squares = total + listed.dz[r], squares + listed.dz[r] ** 2
        rise += listed.weights[start] * row_rise
        curvature += listed.weights[start] * max(0.0, squares - coupling * total * total)
        start = stop
    return rise, sigma * curvature


@lean_kernel
def list_terms(
    form: Form,
    stiffness: float,
    listed: Constraints,
    labels: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
) -> int:
    """The Hessian as terms, each between two classes, as far as there is room. Returns their number.

    With ``g_j = e_y - e_j``, ``sum g_j g_j' - c (sum g_j)(sum g_j)'`` equals ``(1 - c m) sum g_j g_j'`` plus
    c times a term for each pair of free constraints. Of many pairs, a spread-out sample stands for all.
    """
    size = start = 0
    while start < listed.stops[0]:
        stop, i = _row_end(listed, start), listed.rows[start]
        coupling = _threshold(form.cap, stiffness, listed, start, stop, 0.0)[2]
        count = 0
        for r in range(start, stop):
            count += listed.multipliers[r] > 0
        to_own = 1 / (1 + stiffness * count) if coupling == 0 or stiffness > 0 else 0.0
        stride = 1 + count // _EXACT_PAIRS
        for r in range(start, stop):
            if listed.multipliers[r] <= 0:
                continue
            seen = 0
            for other in range(r, stop):
                if listed.multipliers[other] <= 0:
                    continue
                weight = to_own if other == r else coupling * stride * ((seen + i) % stride == 0)
                seen += 1
                if weight > 0 and size < len(weights):
                    ends[0, size], ends[1, size] = i, listed.outputs[r]
                    ends[2, size] = labels[i] if other == r else listed.outputs[other]
                    weights[size] = weight * listed.weights[r]
                size += weight > 0
        start = stop
    return size
