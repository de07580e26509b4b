"""The one scalar equation behind both a row's best multipliers and a feature's best shift."""

import numpy as np

from hingeline.jit import inline


@inline
def clipped_sum_root(values: np.ndarray, count: int, box: float, drag: float, wanted: float) -> float:
    """The tau with ``sum(clip(values[:count] - tau, 0, box)) - drag * tau = wanted``, by guarded Newton."""
    tau, low, high = 0.0, -np.inf, np.inf
    for _ in range(100):
        excess, slope, below, above = -drag * tau - wanted, drag, -np.inf, np.inf
        for j in range(count):
            excess += min(max(values[j] - tau, 0.0), box)
            slope += 0.0 < values[j] - tau < box
        if abs(excess) <= 1e-14 * (abs(wanted) + abs(slope * tau)):
            break
        low, high = (tau, high) if excess > 0 else (low, tau)
        guess = tau + excess / slope
        if slope == 0:  # on a plateau: go halfway into the next box
            for j in range(count):
                middle = values[j] - 0.5 * min(box, wanted)
                below, above = (max(below, middle), above) if middle < tau else (below, min(above, middle))
            guess = above if excess > 0 else below
        guess = guess if low <= guess <= high else 0.5 * (low + high)
        if guess == tau or not np.isfinite(guess):
            break
        tau = guess if low < guess < high else 0.5 * (low + high)
    return tau
