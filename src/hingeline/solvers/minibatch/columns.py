"""Running means and variances of the columns, at a cost that depends on the entries seen and not on d."""

from typing import NamedTuple

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix import Matrix
from hingeline.matrix.storage import Storage, column, entry, span
from hingeline.solvers.minibatch.records import Columns, Iterate, Rule

# `Columns.moments`: the total weight of a column's non-zero entries, their mean, and their weighted sums of
# deviations and squared deviations from it. The sum of deviations is 0 except during an update.
WEIGHT, MEAN, DRIFT, SQUARES = range(4)
CENTRE, SPREAD = range(2)  # `Columns.frame`

# A centred column is touched by every step. Those with a small mean gain little from it and stay sparse.
_CENTRED_MEAN_SHARE = 1 / 8  # of the mean square
_WELL_KNOWN_ROWS = 32
_ROUNDING = 1e-12


class _Touched(NamedTuple):
    """The columns whose frame needs renewing, with what they were before."""

    columns: np.ndarray
    weight: np.ndarray
    spread: np.ndarray


def no_columns(n_features: int) -> Columns:
    return Columns(np.zeros((n_features, 4)), np.zeros((n_features, 2)), np.empty(0, np.intp), *[0.0] * 4)


def observe(
    columns: Columns, iterate: Iterate, X: Matrix, rows: np.ndarray, weights: np.ndarray, rule: Rule
) -> Columns:
    """Count these rows too, and keep the model in step with the columns' sizes. Arrays change in place."""
    capacity = min(X.shape[1], X.size + len(columns.centred))
    touched = _Touched(np.empty(capacity, np.intp), np.empty(capacity), np.empty(capacity))
    counts, n_centred = _observe(X.storage, rows, weights, columns, iterate, rule, touched)
    return Columns(columns.moments, columns.frame, touched.columns[:n_centred].copy(), *counts)


def statistics(columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each column."""
    means, variances = np.zeros((2, len(columns.frame)))
    if columns.weight > 0:
        _describe(columns, means, variances)
    return means, variances


@inline
def mean_and_variance(columns: Columns, j: int) -> tuple[float, float]:
    moments = columns.moments
    share = moments[j, WEIGHT] / columns.weight
    if share > 1 - _ROUNDING:  # a large mean would magnify the rounding error in 1 - share
        share = 1.0
    between = share * (1 - share) * moments[j, MEAN] ** 2
    mean, variance = share * moments[j, MEAN], moments[j, SQUARES] / columns.weight + between
    # Scores are sums in the user's units, whose rounding would drown so small a variation.
    return mean, variance if variance > (_ROUNDING * mean) ** 2 else 0.0


@inline
def squared_scale(columns: Columns, j: int) -> float:
    """What batch norm divides a column by, squared. A constant column keeps its scale."""
    variance = mean_and_variance(columns, j)[1]
    return variance if variance > 0 else 1.0


@lean_kernel
def _describe(columns: Columns, means: np.ndarray, variances: np.ndarray) -> None:
    for j in range(len(means)):
        means[j], variances[j] = mean_and_variance(columns, j)


@lean_kernel
def _observe(
    X: Storage,
    rows: np.ndarray,
    weights: np.ndarray,
    columns: Columns,
    iterate: Iterate,
    rule: Rule,
    touched: _Touched,
) -> tuple[tuple[float, float, float, float], int]:
    """The new counts, and how many centred columns now head `touched`."""
    weight, entries, live, n_touched = _add_rows(X, rows, weights, columns, touched)
    counts = weight, columns.rows + len(rows), entries, live
    columns = Columns(columns.moments, columns.frame, columns.centred, *counts)
    return counts, _reframe(columns, iterate, touched, n_touched, rule)


@inline
def _add_rows(
    X: Storage, rows: np.ndarray, weights: np.ndarray, columns: Columns, touched: _Touched
) -> tuple[float, float, float, int]:
    """Add to the moments, and list in `touched` the columns whose frame needs renewing."""
    moments, weight, live, entries = columns.moments, columns.weight, columns.live, 0
    everything = len(touched.columns) == len(moments)
    n_touched = 0
    for j in range(len(moments) if everything else len(columns.centred)):
        n_touched = _touch(columns, j if everything else columns.centred[j], touched, n_touched)
    for i in rows:
        u = weights[i]
        weight += u
        start, stop = span(X, i)
        for p in range(start, stop):
            j, value = column(X, p), entry(X, i, p)
            counted = u * (value != 0)
            if moments[j, WEIGHT] == 0:  # deviations from a first value cancel less than those from 0
                moments[j, MEAN] = value
                live += value != 0
            if not everything:
                n_touched = _touch(columns, j, touched, n_touched)
            deviation = value - moments[j, MEAN]
            moments[j, WEIGHT] += counted
            moments[j, DRIFT] += counted * deviation
            moments[j, SQUARES] += counted * deviation * deviation
            entries += value != 0
    return weight, columns.entries + entries, live, n_touched


@inline
def _touch(columns: Columns, j: int, touched: _Touched, n_touched: int) -> int:
    if columns.frame[j, SPREAD] < 0:  # marks a column as listed until `_reframe` renews it
        return n_touched
    touched.columns[n_touched] = j
    touched.weight[n_touched], touched.spread[n_touched] = (
        columns.moments[j, WEIGHT],
        columns.frame[j, SPREAD],
    )
    columns.frame[j, SPREAD] = -1.0
    return n_touched + 1


@inline
def _reframe(columns: Columns, iterate: Iterate, touched: _Touched, n_touched: int, rule: Rule) -> int:
    """Renew the mean, centre and spread of the touched columns, and move the centred ones to the front."""
    moments, n_centred = columns.moments, 0
    for place in range(n_touched):
        j = touched.columns[place]
        if moments[j, WEIGHT] > 0:
            shift = moments[j, DRIFT] / moments[j, WEIGHT]
            moments[j, MEAN] += shift
            moments[j, SQUARES] = max(0.0, moments[j, SQUARES] - shift * moments[j, DRIFT])
            moments[j, DRIFT] = 0.0
        mean, variance = mean_and_variance(columns, j)
        centre = 0.0
        if rule.fit_intercept and mean**2 > _CENTRED_MEAN_SHARE * (variance + mean**2):
            centre = mean
            touched.columns[n_centred] = j
            n_centred += 1
        dropped_to = centre if rule.batch_norm else 0.0
        noise = rule.dropout / (1 - rule.dropout) * (variance + (mean - dropped_to) ** 2)
        columns.frame[j, SPREAD] = (variance + (mean - centre) ** 2 + noise) * columns.weight
        if touched.spread[place] > 0:
            _follow_size(columns, iterate, j, touched.weight[place], touched.spread[place])
        columns.frame[j, CENTRE] = centre
    return n_centred


@inline
def _follow_size(columns: Columns, iterate: Iterate, j: int, old_weight: float, old_spread: float) -> None:
    """Shrink a column's weights as its values spread out, so that its effect on the scores stays the same.

    Otherwise the weights learnt on a clock's first minute would swamp the next day's scores. Once a column
    is well known they shrink no faster than its rows add up, so that an outlier cannot wipe them out.
    """
    growth = columns.moments[j, WEIGHT] / old_weight
    factor = np.sqrt(growth * old_spread / max(columns.frame[j, SPREAD], old_spread))
    if factor >= 1:
        return
    if old_weight * columns.rows >= _WELL_KNOWN_ROWS * columns.weight:
        factor = max(factor, 1 / growth)
    for model in (iterate.current, iterate.average):
        for k in range(model.shape[1]):
            model[-1, k] += (1 - factor) * model[j, k] * columns.frame[j, CENTRE]
            model[j, k] *= factor
