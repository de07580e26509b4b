"""The constraints near a kink of the loss, on which the Newton steps work, and the kernels that move them.

Each has a trial multiplier ``v = memory * alpha + sigma * z`` and a multiplier ``clip(v, 0, cap)``. It is
*free* while v lies strictly inside that box. A constraint left out keeps its multiplier at 0 or at the cap.
"""

from typing import NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.problem.form import Examples, Form, add_constraint, score, sign


class Smoothing(NamedTuple):
    """The current subproblem, with one value for each block."""

    sigma: np.ndarray
    memory: np.ndarray
    reach: np.ndarray  # constraints farther than this from being free, in units of z, are left out


class WorkingSet(NamedTuple):
    starts: np.ndarray  # of each block's constraints, which are sorted by row
    stops: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    leverage: np.ndarray  # how far the row's z moves, relative to a typical row's
    z: np.ndarray
    dz: np.ndarray  # along the Newton direction
    trial: np.ndarray
    unclipped: np.ndarray  # the same array as ``trial``, unless a row's constraints share their cap
    multipliers: np.ndarray  # as they stand in the running sums
    in_gram: np.ndarray

    @classmethod
    def empty(cls, form: Form, size: int) -> "WorkingSet":
        starts, stops = np.zeros((2, form.n_blocks), np.intp)
        rows, columns = np.empty((2, size), np.int32)
        weights, leverage, z, dz, trial, multipliers = np.empty((6, size))
        unclipped = np.empty(size) if form.shared_cap else trial
        return cls(
            starts,
            stops,
            rows,
            columns,
            weights,
            leverage,
            z,
            dz,
            trial,
            unclipped,
            multipliers,
            np.zeros(size, bool),
        )


class Tally(NamedTuple):
    """Sums over one block's working set. Shards report them as the lines of a table."""

    size: float
    free: float
    stale: float  # constraints that the Gram matrix has wrong
    far: float
    loss: float
    aligned: float  # sum of u * a * z
    squares: float  # sum of u * a ** 2
    change: float  # sum of u * (a - alpha) ** 2 / sigma
    free_weight: float
    dropped: float  # constraints just left out


SIZE, FREE, STALE, FAR, LOSS, ALIGNED, SQUARES, CHANGE, FREE_WEIGHT, DROPPED = range(len(Tally._fields))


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
def extent(work: WorkingSet, block: int) -> tuple[np.uint64, np.uint64]:
    return np.uint64(work.starts[block]), np.uint64(work.stops[block])


@lean_kernel
def aim(
    data: Examples,
    form: Form,
    work: WorkingSet,
    blocks: np.ndarray,
    direction: np.ndarray,
    spread: np.ndarray,
) -> None:
    """dz = -A @ direction, and its weighted sum of squares for each block"""
    for block in blocks:
        total, own, own_row = 0.0, 0.0, -1
        start, stop = extent(work, block)
        for r in range(start, stop):
            i, k = work.rows[r], work.columns[r]
            label = data.labels[np.uint32(i)]
            if form.coupled and i != own_row:
                own, own_row = score(data, form, i, direction[label]), i
            change = -own - sign(form, label, k) * score(data, form, i, direction[np.uint32(k)])
            work.dz[r] = change
            total += (change / work.leverage[r]) ** 2
        spread[block] = total


@lean_kernel
def slopes(
    form: Form, work: WorkingSet, blocks: np.ndarray, sigmas: np.ndarray, lengths: np.ndarray, out: np.ndarray
) -> None:
    """How much the loss's slope along dz has risen at these step lengths, and its curvature there."""
    for block in blocks:
        sigma = sigmas[block]
        step, rise, curvature = sigma * lengths[block], 0.0, 0.0
        start, stop = extent(work, block)
        for r in range(start, stop):
            trial, weighted = work.trial[r] + step * work.dz[r], work.weights[r] * work.dz[r]
            rise += weighted * (clip(form, trial) - work.multipliers[r])
            curvature += weighted * work.dz[r] * is_free(form, trial)
        out[0, block], out[1, block] = rise, sigma * curvature


@lean_kernel
def move(work: WorkingSet, blocks: np.ndarray, sigmas: np.ndarray, lengths: np.ndarray) -> None:
    # Rebuilding v from z would multiply z's rounding error by sigma.
    for block in blocks:
        length, step = lengths[block], sigmas[block] * lengths[block]
        start, stop = extent(work, block)
        for r in range(start, stop):
            work.z[r] += length * work.dz[r]
            work.trial[r] += step * work.dz[r]


@lean_kernel
def recentre(
    form: Form, work: WorkingSet, blocks: np.ndarray, smoothing: Smoothing, alpha: np.ndarray
) -> None:
    """The multiplier update, which starts the next subproblem."""
    for block in blocks:
        sigma, memory = smoothing.sigma[block], smoothing.memory[block]
        start, stop = extent(work, block)
        for r in range(start, stop):
            multiplier = clip(form, work.unclipped[r])
            alpha[np.uint32(work.columns[r]), np.uint32(work.rows[r])] = multiplier
            work.trial[r] = memory * multiplier + sigma * work.z[r]


@lean_kernel
def settle(
    data: Examples,
    form: Form,
    work: WorkingSet,
    blocks: np.ndarray,
    foreseen: np.ndarray,
    pull: np.ndarray,
    mass: np.ndarray,
) -> None:
    """Add the change in the multipliers to ``pull``, which is ``A' (u * alpha)``, and to their sum.

    The caller may have ``foreseen`` a step's effect on the constraints in its Gram matrix, which spares
    reading their rows. That is then the step's length times sigma, else 0.
    """
    for block in blocks:
        total, step = 0.0, foreseen[block]
        start, stop = extent(work, block)
        for r in range(start, stop):
            multiplier = clip(form, work.unclipped[r])
            change = multiplier - work.multipliers[r]
            total += work.weights[r] * change
            work.multipliers[r] = multiplier
            if step != 0 and work.in_gram[r]:
                change = 0.0 if is_free(form, multiplier) else change - step * work.dz[r]
            if change != 0:
                add_constraint(data, form, work.rows[r], work.columns[r], work.weights[r] * change, pull)
        mass[block] = total


@lean_kernel
def tally(
    form: Form, work: WorkingSet, blocks: np.ndarray, smoothing: Smoothing, out: np.ndarray, worst: np.ndarray
) -> None:
    """The sums from which the solver judges its progress."""
    for block in blocks:
        sigma = smoothing.sigma[block]
        distance = sigma * smoothing.reach[block]
        free = stale = far = 0
        loss = aligned = squares = change = free_weight = 0.0
        start, stop = extent(work, block)
        for r in range(start, stop):
            weight, z, multiplier = work.weights[r], work.z[r], work.multipliers[r]
            inside, excess = is_free(form, work.unclipped[r]), z if z > 0.0 else 0.0
            free += inside
            stale += inside != work.in_gram[r]
            far += is_far(form, work.unclipped[r], multiplier, distance * work.leverage[r])
            loss += weight * (excess * excess if form.squared else excess)
            aligned += weight * multiplier * z
            squares += weight * multiplier * multiplier
            change += weight * (multiplier - work.trial[r] + sigma * z) ** 2
            free_weight += weight * inside
        line = out[block]
        line[SIZE], line[FREE], line[STALE], line[FAR] = stop - start, free, stale, far
        line[LOSS], line[ALIGNED], line[SQUARES] = loss, aligned, squares
        line[CHANGE], line[FREE_WEIGHT] = change / sigma, free_weight
        for r in range(start, stop):
            worst[block] = max(worst[block], work.z[r])
            if worst[block] >= form.delta:
                break
