"""What the kernels read and write. Models are ``(d + 1, K)`` arrays whose last row is the intercept.

The field names of `StreamStats`, `Iterates` and `StepHistory` are part of the model file format.
"""

from typing import NamedTuple

import numpy as np

from hingeline.problem.form import Form
from hingeline.problem.penalty import Penalty
from hingeline.solvers.minibatch.tuning import MinibatchTuning

# `StreamStats.columns`: the total weight of a column's non-zero entries; its centre, which is its mean or 0;
# and the weighted sums of all rows' deviations and squared deviations from that centre.
WEIGHT, CENTRE, SUM, SQUARES = range(4)


class Method(NamedTuple):
    """The objective, and how to descend it."""

    form: Form
    penalty: Penalty  # times alpha
    dropout: float
    batch_norm: bool
    batch_size: int
    learning_rate: float
    tuning: MinibatchTuning = MinibatchTuning()


class StreamStats(NamedTuple):
    """Running statistics of the rows seen so far."""

    columns: np.ndarray  # (d, 4)
    centred: np.ndarray  # the columns whose centre is not 0
    weight: float = 0.0
    rows: float = 0.0
    entries: float = 0.0  # that are not zero
    live: float = 0.0  # columns that have had such an entry


class Iterates(NamedTuple):
    current: np.ndarray
    average: np.ndarray
    l1_taken: np.ndarray  # (d, K): what L1 has lately removed from each weight; empty without L1
    l1_allowed: np.ndarray  # (d,): the most that it could have removed


class StepHistory(NamedTuple):
    """Time counts rows, each by its weight relative to the mean weight."""

    time: float = 0.0
    squared_gradient: float = 0.0  # G: lately, per row and weight, on columns of unit variance
    leverage: float = 0.0  # how far the last step moved a row's score, per unit of its gradient
    pending: float = 0.0  # time since the last proximal step
    # Sums over that time of the damping, and of the two terms of `StepSizes`:
    damping: float = 0.0
    constant: float = 0.0
    per_variance: float = 0.0
    average_start: float = 0.0  # the time at which the stream last changed


class StepSizes(NamedTuple):
    """A column's step is ``1 / (constant + per_variance * variance)``."""

    constant: float
    per_variance: float
    intercept: float


class StepResult(NamedTuple):
    squared_gradient: float  # per column, on columns of unit variance
    decrease: float  # the fall in loss that the step promised, to first order
    damping: float  # the share of it that was taken


class BatchSums(NamedTuple):
    size: float  # in rows of mean weight
    damped_size: float
    loss: float
    squared_slopes: float
