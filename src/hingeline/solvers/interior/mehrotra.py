"""Mehrotra's predictor and corrector (1992), on pairs of a positive slack and its positive multiplier.

Both are kept in one array, the slacks in its first line, and so is a step.
"""

from collections.abc import Callable

import numpy as np

_INSIDE = 0.99  # of the way to the boundary, and more as the predictor gets nearly all the way
_NEAREST = 1e-4  # of that way is always left


def mehrotra_step(
    pairs: np.ndarray, multiplier_step: Callable[[np.ndarray | None], np.ndarray]
) -> tuple[float, np.ndarray]:
    """Move the pairs. Returns the length of the step, and the factor by which each number has changed.

    ``multiplier_step(aims)`` solves the Newton equations in which a slack's new value is
    ``aim - slack * change / multiplier``, for the multipliers' changes. None stands for aims of 0.
    """
    slacks, multipliers = pairs[0], pairs[1]
    products, rates = slacks * multipliers, np.empty(pairs.shape)
    slack_rates, multiplier_rates = rates[0], rates[1]  # of change, as shares of the present values
    np.divide(multiplier_step(None), multipliers, multiplier_rates)
    np.subtract(-1.0, multiplier_rates, slack_rates)
    length = 1 / max(1.0, -rates.item(rates.argmin()))
    second_order, total = slack_rates * multiplier_rates, float(slacks.dot(multipliers))
    left = max(1 - length + length**2 * float(second_order.dot(products)) / total, 0.0)
    shares = (min(left, 1.0) ** 3 * total / len(products)) / products - length * second_order
    np.divide(multiplier_step(shares * slacks), multipliers, multiplier_rates)
    np.subtract(shares - 1.0, multiplier_rates, slack_rates)
    inside = min(max(_INSIDE, 1 - left), 1 - _NEAREST)
    length = inside / max(inside, -rates.item(rates.argmin()))
    factors = 1.0 + length * rates
    pairs *= factors
    return length, factors
