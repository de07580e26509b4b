"""Sums over rows, as a backend reports them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


@dataclass
class Peak:
    """Values that combine over rows by their maximum, not by their sum."""

    values: Any

    def __add__(self, other: "Peak") -> "Peak":
        return Peak(np.maximum(self.values, other.values))


class ColumnSums(NamedTuple):
    """Of each column of X, over the rows that have any weight."""

    total: np.ndarray  # u @ X
    squares: np.ndarray  # u @ X ** 2
    nonzeros: np.ndarray
    log_sum: np.ndarray  # of floor(log2(abs(x))), over the non-zeros
    largest: Peak


class Moments(NamedTuple):
    """Of each column of X, under the rows' weights. Outlying cells count in ``largest`` only."""

    mean: np.ndarray
    mean_square: np.ndarray
    largest: np.ndarray  # at least the size of any value, before or after the shift

    @property
    def variance(self) -> np.ndarray:
        return self.mean_square - self.mean**2


class Evaluation(NamedTuple):
    loss: np.ndarray  # per output: sum of u * h(z)
    worst: Peak  # per output: the largest z
    flows: np.ndarray  # per output and class of the row: sum of u * alpha
    alpha_square_sum: np.ndarray  # likewise: sum of u * alpha ** 2
    # If given, those two have a single line, for these pairs only: ``class * n_outputs + output``, ascending.
    pairs: np.ndarray | None = None


class ExactSums(NamedTuple):
    """For each output, over some columns of X and then the intercept's."""

    At_alpha: np.ndarray  # by compensated summation
    sizes: np.ndarray  # the sum of its terms' sizes
    stored_sizes: np.ndarray  # the same before the columns' shift


class RowCopy(NamedTuple):
    """The rows that have any weight."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    X: Any  # as it is read, in float64, dense or CSR; not to be changed


class Cells(NamedTuple):
    """Some cells of X. Each field has one entry for each cell."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
