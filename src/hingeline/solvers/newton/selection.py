"""Which constraints enter the working set, and which leave it."""

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.problem.form import Form
from hingeline.solvers.newton.working_set import Smoothing, WorkingSet, extent, is_far


@lean_kernel
def sample(
    labels: np.ndarray, weights: np.ndarray, strides: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """Give one row in ``strides[its class]`` that many times its weight, and the others none."""
    for i in range(start, stop):
        stride = strides[labels[i]]
        # Multiples of the golden ratio fill [0, 1) evenly, in step with no period in the rows.
        place = i * 0.6180339887498949
        out[i] = stride * weights[i] if (place - np.floor(place)) * stride < 1 else 0.0


@lean_kernel
def select(
    form: Form,
    start: int,
    stop: int,
    weights: np.ndarray,
    leverage: np.ndarray,
    violations: np.ndarray,
    alpha: np.ndarray,
    smoothing: Smoothing,
    blocks: np.ndarray,
    work: WorkingSet,
) -> int:
    """List the constraints within reach, as far as there is room, and return their number."""
    size = 0
    for block in blocks:
        sigma, memory = smoothing.sigma[block], smoothing.memory[block]
        distance = sigma * smoothing.reach[block]
        work.starts[block] = size
        for i in range(start, stop):
            if weights[i] == 0:
                continue
            for k in range(block, form.n_columns if form.coupled else block + 1):
                z, multiplier = violations[k, np.uint64(i)], alpha[k, np.uint64(i)]
                trial = memory * multiplier + sigma * z
                if z == -np.inf or is_far(form, trial, multiplier, distance * leverage[i - start]):
                    continue
                if size < len(work.rows):
                    work.rows[size], work.columns[size], work.weights[size] = i, k, weights[i]
                    work.z[size], work.trial[size], work.multipliers[size] = z, trial, multiplier
                    work.leverage[size], work.dz[size] = leverage[i - start], 0.0
                size += 1
        work.stops[block] = size
    return size


@lean_kernel
def prune(form: Form, work: WorkingSet, blocks: np.ndarray, smoothing: Smoothing, alpha: np.ndarray) -> None:
    """Leave out the constraints that are beyond reach."""
    for block in blocks:
        distance = smoothing.sigma[block] * smoothing.reach[block]
        kept, stop = extent(work, block)
        for r in range(kept, stop):
            if (
                is_far(form, work.unclipped[r], work.multipliers[r], distance * work.leverage[r])
                and not work.in_gram[r]
            ):
                alpha[np.uint32(work.columns[r]), np.uint32(work.rows[r])] = work.multipliers[r]
                continue
            work.rows[kept], work.columns[kept], work.weights[kept] = (
                work.rows[r],
                work.columns[r],
                work.weights[r],
            )
            work.z[kept], work.trial[kept], work.unclipped[kept] = work.z[r], work.trial[r], work.unclipped[r]
            work.multipliers[kept], work.in_gram[kept] = work.multipliers[r], work.in_gram[r]
            work.leverage[kept] = work.leverage[r]
            kept += np.uint64(1)
        work.stops[block] = kept
