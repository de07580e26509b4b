"""A small dense quadratic programme over a box, by an interior-point method (Mehrotra, 1992)."""

import numpy as np
from scipy.linalg import lapack

USUAL_ITERATIONS, _MOST_ITERATIONS = 20, 40  # each costs one Cholesky factor
_SIDES = np.array([[1.0], [-1.0]])  # how the distances to the lower and the upper bound follow x
_SOLVED = 1e-16  # the mean product of a distance and its multiplier at which to stop
_FIRST_CLEARANCE = 0.1  # from the bounds, as a share of a narrow box
_TOUCHING = 1e-4  # a bound this near, whose multiplier is larger, holds x at the end
_INSIDE = 0.995  # of the way to the boundary, at most
_GUARD = 1e-12  # on the diagonal, as Q may be singular


def minimise_in_box(Q: np.ndarray, g: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The x in ``[low, high]`` that minimises ``x'Qx / 2 - g'x``. Q and g should have entries of size 1."""
    clearance = _FIRST_CLEARANCE * np.minimum(high - low, 1.0)
    x = np.clip(0.0, low + clearance, high - clearance)
    distances = np.array([x - low, high - x])
    bound_multipliers = np.maximum(_SIDES * (Q @ x - g), 0.0) + clearance / distances
    for _ in range(_MOST_ITERATIONS):
        descent, mean = g - Q @ x, (distances * bound_multipliers).mean()
        if mean < _SOLVED:
            break
        system = Q.copy()
        np.fill_diagonal(system, Q.diagonal() + _GUARD + (bound_multipliers / distances).sum(axis=0))
        factor, failed = lapack.dpotrf(system.T, lower=True, clean=False, overwrite_a=True)
        if failed:
            break
        products = np.zeros_like(
            bound_multipliers
        )  # to set_direction for: first none, then as many as that step shows to be wise
        for _ in ("predictor", "corrector"):
            step = lapack.dpotrs(factor, descent + (_SIDES * products / distances).sum(axis=0), lower=True)[0]
            moves = _SIDES * step
            changes = (products - bound_multipliers * moves) / distances - bound_multipliers
            length = _INSIDE / max(_INSIDE, (-moves / distances).max(), (-changes / bound_multipliers).max())
            reached = ((distances + length * moves) * (bound_multipliers + length * changes)).mean()
            products = mean * (reached / mean) ** 3 - length * moves * changes
        x = x + length * step
        distances = distances + length * moves
        bound_multipliers = bound_multipliers + length * changes
    at_low, at_high = distances < np.minimum(bound_multipliers, _TOUCHING)
    return np.where(at_low, low, np.where(at_high, high, x))
