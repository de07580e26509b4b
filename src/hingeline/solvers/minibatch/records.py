"""What the kernels read and write. Models are ``(d + 1, K)`` arrays whose last row is the intercept.

The field names of `Columns`, `Iterate` and `Clock` are part of the model file format.
"""

from typing import NamedTuple

import numpy as np


class Rule(NamedTuple):
    """The objective, and how to descend it."""

    squared: bool
    separate: bool  # each score has its own margin: two classes, or one-vs-rest
    worst_only: bool  # Crammer-Singer
    delta: float
    l1: float
    l2: float
    max_norm: float
    fit_intercept: bool
    dropout: float
    batch_norm: bool
    batch_size: int
    learning_rate: float


class Columns(NamedTuple):
    """Running statistics of the rows seen so far."""

    moments: np.ndarray  # (d, 4), of each column's non-zero entries: see `columns.py`
    frame: np.ndarray  # (d, 2): the centre that steps are taken around, and the sum of squares about it
    centred: np.ndarray  # the columns whose centre is not 0
    weight: float
    rows: float
    entries: float  # that are not zero
    live: float  # columns that have had such an entry


class Iterate(NamedTuple):
    current: np.ndarray
    average: np.ndarray
    l1_taken: np.ndarray  # (d, K): what L1 has lately removed from each weight; empty without L1
    l1_allowed: np.ndarray  # (d,): the most that it could have removed


class Clock(NamedTuple):
    """Time counts rows, each by its weight relative to the mean weight."""

    time: float = 0.0
    energy: float = 0.0  # the recent squared gradient per row and weight, on columns of unit variance
    leverage: float = 0.0  # how far the last step moved a row's score, per unit of its slope
    pending: float = 0.0  # time since the penalty was last applied
    # Sums over that time of the damping, and of the two terms of a step's denominator:
    damping: float = 0.0
    curvature: float = 0.0
    caution: float = 0.0


class Pace(NamedTuple):
    """A column's step is ``1 / (curvature + caution * variance)``."""

    curvature: float
    caution: float
    intercept_step: float


class Move(NamedTuple):
    """What a step found."""

    energy: float  # its squared gradient per column, on columns of unit variance
    decrease: float  # the fall in loss that it promised, to first order
    damping: float  # the share of it that was taken
