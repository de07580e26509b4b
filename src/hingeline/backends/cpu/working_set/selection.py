"""Which constraints enter the working set, and which leave it."""

import numpy as np

from hingeline.backends.cpu.constraints import Constraints, extent, is_far
from hingeline.jit import lean_kernel
from hingeline.problem.form import Form
from hingeline.problem.subproblem import Smoothing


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
    listed: Constraints,
) -> int:
    """List the constraints within the radius, as far as there is room, and return their number."""
    size = 0
    for block in blocks:
        sigma, memory = smoothing.sigma[block], smoothing.memory[block]
        distance = sigma * smoothing.radius[block]
        listed.starts[block] = size
        for i in range(start, stop):
            if weights[i] == 0:
                continue
            for k in range(block, form.n_outputs if form.coupled else block + 1):
                z, multiplier = violations[k, np.uint64(i)], alpha[k, np.uint64(i)]
                trial = memory * multiplier + sigma * z
                if z == -np.inf or is_far(form, trial, multiplier, distance * leverage[i - start]):
                    continue
                if size < len(listed.rows):
                    listed.rows[size], listed.outputs[size], listed.weights[size] = i, k, weights[i]
                    listed.z[size], listed.trial[size], listed.multipliers[size] = z, trial, multiplier
                    listed.leverage[size], listed.dz[size] = leverage[i - start], 0.0
                size += 1
        listed.stops[block] = size
    return size


@lean_kernel
def prune(
    form: Form, listed: Constraints, blocks: np.ndarray, smoothing: Smoothing, alpha: np.ndarray
) -> None:
    """Leave out the constraints that are beyond the radius."""
    for block in blocks:
        distance = smoothing.sigma[block] * smoothing.radius[block]
        kept, stop = extent(listed, block)
        for r in range(kept, stop):
            if (
                is_far(form, listed.unclipped[r], listed.multipliers[r], distance * listed.leverage[r])
                and not listed.in_gram[r]
            ):
                alpha[np.uint32(listed.outputs[r]), np.uint32(listed.rows[r])] = listed.multipliers[r]
                continue
            listed.rows[kept], listed.outputs[kept] = listed.rows[r], listed.outputs[r]
            listed.weights[kept], listed.leverage[kept] = listed.weights[r], listed.leverage[r]
            listed.z[kept], listed.trial[kept], listed.unclipped[kept] = (
                listed.z[r],
                listed.trial[r],
                listed.unclipped[r],
            )
            listed.multipliers[kept], listed.in_gram[kept] = listed.multipliers[r], listed.in_gram[r]
            kept += np.uint64(1)
        listed.stops[block] = kept
