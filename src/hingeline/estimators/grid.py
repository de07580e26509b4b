"""What a search tries. By default C lies around the value at which the penalty and the loss balance."""

import numbers
from typing import Any

import numpy as np

from hingeline.estimators.folds import weight_of_one_row
from hingeline.problem.problem import Problem

_DECADES = (-2.0, 2.5)  # below and above that value
_LARGEST_SHARE = 100  # a column counts as at most this many times the median column
_ROUNDING = 1e-12


def losses_of(loss: str) -> list[str]:
    """The squared hinge comes first, and so wins a tie: it is the quicker to fit, and rarely constant."""
    return ["squared_hinge", "hinge"] if loss == "auto" else [loss]


def grid_for(Cs: Any, problem: Problem, weights: np.ndarray, loss: str) -> np.ndarray:
    """The ascending values that `Cs`, a count or a list, stands for."""
    if isinstance(Cs, numbers.Integral):
        return _default_grid(problem, weights, int(Cs), loss)
    values = np.asarray(Cs)
    if values.ndim != 1 or len(values) == 0 or values.dtype.kind not in "fiu" or not (values > 0).all():
        raise ValueError(f"Cs must be a count or a list of positive numbers, not {Cs!r}.")
    return np.unique(values.astype(np.float64))


def _default_grid(problem: Problem, weights: np.ndarray, count: int, loss: str) -> np.ndarray:
    """`count` values in geometric steps. They follow the scale of X, of the weights and of delta."""
    form, penalty, moments = problem.form, problem.penalty, problem.column_moments()
    variances = moments.variance if form.bias else moments.mean_square
    variances = variances[variances > _ROUNDING * moments.mean_square]
    if len(variances) == 0:
        variances = np.ones(1)
    # A few columns in large units are all but unpenalised at any C that matters to the others.
    variances = np.minimum(variances, _LARGEST_SHARE * np.median(variances))
    one_row = weight_of_one_row(weights)
    # Under L2, a row with a multiplier of C moves its own score by C times its squared length.
    balance = penalty.l2 * form.delta / variances.sum()
    # Under L1, a column comes in once C times its gradient exceeds 1; noise gives sqrt(rows * variance).
    balance += penalty.l1 / np.sqrt(problem.total_weight / one_row * np.average(variances, weights=variances))
    balance /= one_row * (form.delta if loss == "squared_hinge" else 1.0)
    return balance * (np.logspace(*_DECADES, count) if count > 1 else np.ones(1))
