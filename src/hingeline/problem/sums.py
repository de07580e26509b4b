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


class Moments(NamedTuple):
    """Of each column of X, under the rows' weights."""

    mean: np.ndarray
    mean_square: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return self.mean_square - self.mean**2


class Evaluation(NamedTuple):
    loss: np.ndarray  # per output: sum of u * h(z)
    worst: Peak  # per output: the largest z
    flows: np.ndarray  # per output and class of the row: sum of u * alpha
    alpha_square_sum: np.ndarray  # likewise: sum of u * alpha ** 2
