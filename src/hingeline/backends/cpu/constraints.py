"""The listed constraints of one shard, and the kernels that move them. See ``problem.subproblem``."""

from typing import NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.problem.form import Examples, Form, add_constraint, score, sign
from hingeline.problem.subproblem import (
    ALPHA_DOT_Z,
    ALPHA_SQUARE_SUM,
    CHANGE,
    FAR,
    FREE,
    FREE_WEIGHT,
    LOSS,
    SIZE,
    STALE,
    Smoothing,
)


class Constraints(NamedTuple):
    starts: np.ndarray  # of each block's constraints, which are sorted by row
    stops: np.ndarray
    rows: np.ndarray
    outputs: np.ndarray
    weights: np.ndarray
    leverage: np.ndarray  # how far the row's z moves, relative to a typical row's
    z: np.ndarray
    dz: np.ndarray  # along the Newton direction
    trial: np.ndarray
    unclipped: np.ndarray  # the same array as ``trial``, unless a row's constraints share their cap
    multipliers: np.ndarray  # as they stand in the running sums
    in_gram: np.ndarray

    @classmethod
    def empty(cls, form: Form, size: int) -> "Constraints":
        starts, stops = np.zeros((2, form.n_blocks), np.intp)
        rows, outputs = np.empty((2, size), np.int32)
        weights, leverage, z, dz, trial, multipliers = np.empty((6, size))
        numbers = weights, leverage, z, dz, trial, np.empty(size) if form.shared_cap else trial, multipliers
        return cls(starts, stops, rows, outputs, *numbers, np.zeros(size, bool))


@inline
def clip(form: Form, trial: float) -> float:
    trial = trial if trial > 0.0 else 0.0
    return trial if trial < form.cap else form.cap


@inline
def is_free(form: Form, trial: float) -> bool:
    return (trial > 0.0) & ((trial < form.cap) | form.shared_cap)


@inline
def is_far(form: Form, trial: float, multiplier: float, distance: float) -> bool:
    at_cap = (multiplier == form.cap) & (trial > form.cap + distance) & (not form.shared_cap)
    return at_cap | ((multiplier == 0.0) & (trial < -distance))


@inline
def extent(listed: Constraints, block: int) -> tuple[np.uint64, np.uint64]:
    return np.uint64(listed.starts[block]), np.uint64(listed.stops[block])


@lean_kernel
def set_direction(
    data: Examples,
    form: Form,
    listed: Constraints,
    blocks: np.ndarray,
    direction: np.ndarray,
    spread: np.ndarray,
) -> None:
    """dz = -A @ direction, and its weighted sum of squares for each block"""
    for block in blocks:
        total, own, own_row = 0.0, 0.0, -1
        start, stop = extent(listed, block)
        for r in range(start, stop):
            i, k = listed.rows[r], listed.outputs[r]
            label = data.labels[np.uint32(i)]
            if form.coupled and i != own_row:
                own, own_row = score(data, form, i, direction[label]), i
            change = -own - sign(form, label, k) * score(data, form, i, direction[np.uint32(k)])
            listed.dz[r] = change
            total += (change / listed.leverage[r]) ** 2
        spread[block] = total


@lean_kernel
def slopes(
    form: Form,
    listed: Constraints,
    blocks: np.ndarray,
    sigmas: np.ndarray,
    lengths: np.ndarray,
    out: np.ndarray,
) -> None:
    """How much the loss's slope along dz has risen at these step lengths, and its curvature there."""
    for block in blocks:
        sigma = sigmas[block]
        step, rise, curvature = sigma * lengths[block], 0.0, 0.0
        start, stop = extent(listed, block)
        for r in range(start, stop):
            trial, weighted = listed.trial[r] + step * listed.dz[r], listed.weights[r] * listed.dz[r]
            rise += weighted * (clip(form, trial) - listed.multipliers[r])
            curvature += weighted * listed.dz[r] * is_free(form, trial)
        out[0, block], out[1, block] = rise, sigma * curvature


@lean_kernel
def move(listed: Constraints, blocks: np.ndarray, sigmas: np.ndarray, lengths: np.ndarray) -> None:
    # Rebuilding v from z would multiply z's rounding error by sigma.
    for block in blocks:
        length, step = lengths[block], sigmas[block] * lengths[block]
        start, stop = extent(listed, block)
        for r in range(start, stop):
            listed.z[r] += length * listed.dz[r]
            listed.trial[r] += step * listed.dz[r]


@lean_kernel
def update_multipliers(
    form: Form, listed: Constraints, blocks: np.ndarray, smoothing: Smoothing, alpha: np.ndarray
) -> None:
    """The multiplier update, which starts the next subproblem."""
    for block in blocks:
        sigma, memory = smoothing.sigma[block], smoothing.memory[block]
        start, stop = extent(listed, block)
        for r in range(start, stop):
            multiplier = clip(form, listed.unclipped[r])
            alpha[np.uint32(listed.outputs[r]), np.uint32(listed.rows[r])] = multiplier
            listed.trial[r] = memory * multiplier + sigma * listed.z[r]


@lean_kernel
def accumulate(
    data: Examples,
    form: Form,
    listed: Constraints,
    blocks: np.ndarray,
    predicted: np.ndarray,
    At_alpha: np.ndarray,
    alpha_sum: np.ndarray,
) -> None:
    """Add the change in the multipliers to ``At_alpha``, which is ``A' (u * alpha)``, and to their sum.

    The caller may have ``predicted`` a step's effect on the constraints in its Gram matrix, which spares
    reading their rows. That is then the step's length times sigma, else 0.
    """
    for block in blocks:
        total, step = 0.0, predicted[block]
        start, stop = extent(listed, block)
        for r in range(start, stop):
            multiplier = clip(form, listed.unclipped[r])
            change = multiplier - listed.multipliers[r]
            total += listed.weights[r] * change
            listed.multipliers[r] = multiplier
            if step != 0 and listed.in_gram[r]:
                change = 0.0 if is_free(form, multiplier) else change - step * listed.dz[r]
            if change != 0:
                add_constraint(
                    data, form, listed.rows[r], listed.outputs[r], listed.weights[r] * change, At_alpha
                )
        alpha_sum[block] = total


@lean_kernel
def tally(
    form: Form,
    listed: Constraints,
    blocks: np.ndarray,
    smoothing: Smoothing,
    out: np.ndarray,
    worst: np.ndarray,
) -> None:
    """The sums from which the solver judges its progress."""
    for block in blocks:
        sigma = smoothing.sigma[block]
        distance = sigma * smoothing.radius[block]
        free = stale = far = 0
        loss = alpha_dot_z = alpha_square_sum = change = free_weight = 0.0
        start, stop = extent(listed, block)
        for r in range(start, stop):
            weight, z, multiplier = listed.weights[r], listed.z[r], listed.multipliers[r]
            inside, excess = is_free(form, listed.unclipped[r]), z if z > 0.0 else 0.0
            free += inside
            stale += inside != listed.in_gram[r]
            far += is_far(form, listed.unclipped[r], multiplier, distance * listed.leverage[r])
            loss += weight * (excess * excess if form.squared else excess)
            alpha_dot_z += weight * multiplier * z
            alpha_square_sum += weight * multiplier * multiplier
            change += weight * (multiplier - listed.trial[r] + sigma * z) ** 2
            free_weight += weight * inside
        line = out[block]
        line[SIZE], line[FREE], line[STALE], line[FAR] = stop - start, free, stale, far
        line[LOSS], line[ALPHA_DOT_Z], line[ALPHA_SQUARE_SUM] = loss, alpha_dot_z, alpha_square_sum
        line[CHANGE], line[FREE_WEIGHT] = change / sigma, free_weight
        for r in range(start, stop):
            worst[block] = max(worst[block], listed.z[r])
            if worst[block] >= form.delta:
                break
