"""A small dense quadratic programme over a box, by an interior-point method (Mehrotra, 1992)."""

import numpy as np
from scipy.linalg import lapack

from hingeline.solvers.interior.mehrotra import mehrotra_step

USUAL_ITERATIONS, _MOST_ITERATIONS = 20, 40  # each costs one Cholesky factor
_SIDES = np.array([[1.0], [-1.0]])  # how the distances to the lower and the upper bound follow x
_SOLVED = 1e-16  # the mean product of a distance and its multiplier at which to stop
_FIRST_CLEARANCE = 0.1  # from the bounds, as a share of a narrow box
_TOUCHING = 1e-4  # a bound this near, whose multiplier is larger, holds x at the end
_GUARD = 1e-12  # on the diagonal, as Q may be singular


def minimise_in_box(Q: np.ndarray, g: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The x in ``[low, high]`` that minimises ``x'Qx / 2 - g'x``. Q and g should have entries of size 1."""
    clearance = _FIRST_CLEARANCE * np.minimum(high - low, 1.0)
    x = np.clip(0.0, low + clearance, high - clearance)
    distances = np.array([x - low, high - x])
    bound_multipliers = np.maximum(_SIDES * (Q @ x - g), 0.0) + clearance / distances
    pairs = np.array([distances.ravel(), bound_multipliers.ravel()])
    distances, bound_multipliers = pairs.reshape(2, 2, -1)

    def multiplier_step(aims: np.ndarray | None) -> np.ndarray:
        wanted = stiffness * (0.0 if aims is None else aims.reshape(2, -1))
        step = lapack.dpotrs(factor, descent + wanted[0] - wanted[1], lower=True)[0]
        return (wanted - bound_multipliers - stiffness * _SIDES * step).ravel()

    for _ in range(_MOST_ITERATIONS):
        if pairs[0] @ pairs[1] < _SOLVED * distances.size:
            break
        descent, stiffness, system = g - Q @ x, bound_multipliers / distances, Q.copy()
        np.fill_diagonal(system, Q.diagonal() + _GUARD + stiffness.sum(axis=0))
        factor, failed = lapack.dpotrf(system.T, lower=True, clean=False, overwrite_a=True)
        if failed:
            break
        nearer, before = distances.argmin(axis=0), distances.copy()
        mehrotra_step(pairs, multiplier_step)
        x = x + np.choose(nearer, _SIDES * (distances - before))
    at_low, at_high = distances < np.minimum(bound_multipliers, _TOUCHING)
    return np.where(at_low, low, np.where(at_high, high, x))
