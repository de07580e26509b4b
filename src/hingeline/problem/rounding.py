"""What rounding may have done to ``A' alpha``, so that the dual bound stays a proof. See docs/maths.md.

A plain sum gets its worst-case error added. Where that would cost too much, a column is summed again with
compensation, and is forgiven what a change in the last digits of its own terms could explain.
"""

from typing import NamedTuple

import numpy as np

from hingeline.problem.columns import EPSILON
from hingeline.problem.problem import Problem

ALLOWANCE = 2.0**-46  # the bound holds for some X whose values are within this share of the user's
FORGIVEN = ALLOWANCE / 4  # the rest is for the shift, and for the compensated sums' own error
UNIT_LENGTH = 1.001  # of a row at most, where the columns have not been measured
_NEGLIGIBLE = 0.01  # of the gap that is wanted


class Doubt(NamedTuple):
    """The worst-case error of plain sums."""

    columns: np.ndarray  # those in which it may matter
    errors: np.ndarray  # for each output, in each of those
    elsewhere: np.ndarray  # for each output: its Euclidean length over the other columns


def plain_doubt(problem: Problem, alpha_sum: np.ndarray, gap: float) -> Doubt:
    """``alpha_sum`` is each block's sum before balancing, and ``gap`` the precision that is of use."""
    form, penalty = problem.form, problem.penalty
    terms = 8 + problem.n_rows + form.coupled * form.n_outputs * float(problem.class_sizes.max())
    share = 2 * terms * EPSILON  # half for the sums themselves, half for the balance
    per_size, none = share * form.per_output(alpha_sum), np.empty(0, np.intp)
    # R* rises by the error over l1, as a share, or by the error times the weights' length.
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = np.maximum(penalty.l1, np.sqrt(penalty.l2 * form.delta * alpha_sum)) / alpha_sum
    harmless = _NEGLIGIBLE * gap * float(np.fmin.reduce(slope, initial=np.inf)) / share
    if problem.moments is None and harmless >= UNIT_LENGTH:
        return Doubt(none, np.empty((len(per_size), 0)), per_size * UNIT_LENGTH)
    largest = problem.column_moments().largest
    large = largest > (harmless / np.sqrt(len(largest)) if np.linalg.norm(largest) > harmless else np.inf)
    errors = np.outer(per_size, largest[large])
    return Doubt(np.flatnonzero(large), errors, per_size * np.linalg.norm(largest[~large]))


def exact_sizes(
    problem: Problem, outputs: np.ndarray, factors: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """At least ``|A' alpha|`` in these columns, for some X within the allowance; or infinite."""
    form, units = problem.form, problem.units
    summed = np.union1d(columns, problem.heavy)  # the backend may hold a copy of the heavy ones
    At_alpha, sizes, stored_sizes = problem.rows.exact_sums(outputs, factors, summed)
    shifts = 0.0 if units.shift is None else np.outer(sizes[:, -1], np.abs(units.scaled_shift[summed]))
    spare = ALLOWANCE * stored_sizes[:, :-1] - FORGIVEN * (sizes[:, :-1] + shifts)
    forgiven = np.minimum(FORGIVEN * sizes[:, :-1], spare)
    found = np.maximum(np.abs(At_alpha[:, :-1]) - forgiven, 0.0)[:, np.searchsorted(summed, columns)]
    # The intercept's column of ones has the same allowance, which must cover what the balance has left.
    balanced = np.abs(At_alpha[:, -1]) <= (FORGIVEN - 2 * EPSILON) * sizes[:, -1]
    found[~form.per_output(form.per_block(balanced, np.logical_and))] = np.inf
    return found
