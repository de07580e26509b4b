"""The Newton step under L1: minimise ``d'Hd / 2 - descent'd + sum box * |w + d|`` for a small dense H.

Coordinate sweeps find the weights that are not zero. A Cholesky factor over those does the rest, which
correlated features would make slow.
"""

import numpy as np
from scipy.linalg import lapack

from hingeline.jit import lean_kernel
from hingeline.matrix.simd import shrunk

_SWEEPS = 20  # in a round; they cost about as much as its factors
_MOST_ROUNDS = 10
_LEFT = 1e-2  # the gradient's error at which to stop, as a share of what it was


def lasso_step(hessian: np.ndarray, descent: np.ndarray, w: np.ndarray, box: np.ndarray) -> np.ndarray:
    target, descent = w.copy(), descent.copy()
    goal = _LEFT * np.abs(unexplained(descent, w, box)).max()
    for _ in range(_MOST_ROUNDS):
        if _sweep(hessian, box, target, descent) <= goal:
            break
        while _move_within_signs(hessian, box, target, descent):
            pass
    return target - w


def unexplained(descent: np.ndarray, w: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The part of the smooth terms' descent that no slope of ``box * |w|`` can balance."""
    return descent - np.where(w == 0, np.clip(descent, -box, box), box * np.sign(w))


def _move_within_signs(hessian: np.ndarray, box: np.ndarray, w: np.ndarray, descent: np.ndarray) -> bool:
    """Go towards the best values for the weights that are not zero. Returns whether one hit zero first."""
    used = ((w != 0) | (box == 0)).nonzero()[0]
    slopes, lines = box[used] * np.sign(w[used]), hessian[used]
    _, move, failed = lapack.dposv(lines[:, used], descent[used] - slopes)
    if failed:
        return False
    shares = np.divide(-move, w[used], out=np.zeros(len(used)), where=slopes != 0)
    farthest = max(shares.max(), 1.0)
    move = np.where(shares == farthest, -w[used], move / farthest)
    w[used] += move
    descent -= move @ lines
    return farthest > 1


@lean_kernel
def _sweep(hessian: np.ndarray, box: np.ndarray, w: np.ndarray, descent: np.ndarray) -> float:
    """Give each weight in turn its best value. Returns the last sweep's largest change in a gradient."""
    largest = 0.0
    for _ in range(_SWEEPS):
        largest = 0.0
        for j in range(len(w)):
            line = hessian[j]
            new = shrunk(descent[j] + line[j] * w[j], box[j]) / line[j]
            change, w[j] = new - w[j], new
            if change:
                largest = max(largest, abs(change) * line[j])
                for other in range(len(w)):
                    descent[other] -= change * line[other]
    return largest
