"""The step length: the root of a rising, piecewise linear slope. It needs no pass over X."""

from collections.abc import Callable

import numpy as np

from hingeline.jit import lean_kernel

_FLAT_ENOUGH = 0.02  # of the slope at length 0
_MOST_TRIALS = 60
_LONGEST = 1e6


def search(
    slopes: Callable[[np.ndarray, np.ndarray], np.ndarray],
    at_one: np.ndarray,
    decrement: np.ndarray,
    blocks: np.ndarray,
) -> np.ndarray:
    """``slopes`` gives the rise from ``-decrement`` and the curvature; ``at_one`` holds them at length 1."""
    lengths, brackets = np.zeros(len(decrement)), np.zeros((len(decrement), 4))
    lengths[blocks], brackets[:, 1], brackets[:, 2] = 1.0, -decrement, np.inf
    found, blocks = at_one, blocks.copy()
    for trial in range(_MOST_TRIALS):
        blocks = blocks[: _narrow(found, decrement, trial, blocks, brackets, lengths)]
        if not len(blocks):
            return lengths
        found = slopes(lengths, blocks)
    lengths[blocks] = brackets[blocks, 0]
    return lengths


@lean_kernel
def _narrow(
    found: np.ndarray,
    decrement: np.ndarray,
    trial: int,
    blocks: np.ndarray,
    brackets: np.ndarray,
    lengths: np.ndarray,
) -> int:
    """Choose each block's next length. Moves the blocks still searching to the front, and counts them."""
    searching = 0
    for block in blocks:
        length, slope, curvature = lengths[block], found[0, block] - decrement[block], found[1, block]
        if abs(slope) <= _FLAT_ENOUGH * decrement[block] or (slope < 0 and length >= _LONGEST):
            continue
        bracket, side = brackets[block], 0 if slope < 0 else 2
        bracket[side], bracket[side + 1] = length, slope
        low, high = bracket[0], bracket[2]
        length = length - slope / curvature if curvature > 0 else -1.0
        if high == np.inf:
            length = min(length, 100 * low) if length > low else 4 * low
        elif not low < length < high or (trial >= 5 and trial % 2):
            # The secant is quick on a smooth slope; halving the bracket's logarithm is sure on a staircase.
            secant = low - bracket[1] * (high - low) / (bracket[3] - bracket[1])
            middle = np.sqrt(low * high) if low > 0 else 0.01 * high
            length = secant if trial % 2 == 0 and low < secant < high else middle
        lengths[block], blocks[searching] = length, block
        searching += 1
    return searching
