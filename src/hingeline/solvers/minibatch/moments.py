"""Running means and variances of the columns, at a cost that depends on the entries seen and not on d."""

import numpy as np

from hingeline.jit import inline, lean_kernel
from hingeline.matrix import Matrix
from hingeline.matrix.entries import Storage, column, entry, span
from hingeline.matrix.simd import prefetch
from hingeline.solvers.minibatch.state import CENTRE, SQUARES, SUM, WEIGHT, Iterates, Method, StreamStats

_ROUNDING = 1e-12
_AHEAD = np.uint64(16)  # entries


def observe(
    moments: StreamStats, iterates: Iterates, X: Matrix, rows: np.ndarray, weights: np.ndarray, method: Method
) -> StreamStats:
    """Count these rows too, and keep the model in step with the columns' sizes. Arrays change in place."""
    capacity = min(X.shape[1], X.size + len(moments.centred))
    listed, earlier = np.empty(capacity, np.intp), np.empty((capacity, 4))
    counts, n_centred = _observe(X.storage, rows, weights, moments, iterates, method, listed, earlier)
    return StreamStats(moments.columns, listed[:n_centred].copy(), *counts)


def statistics(moments: StreamStats) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each column."""
    offset, square = moments.columns[:, SUM:].T / (moments.weight or 1.0)
    return moments.columns[:, CENTRE] + offset, square - offset**2


@inline
def squared_scale(moments: StreamStats, j: int) -> float:
    """What batch norm divides a column by, squared. A constant column keeps its scale."""
    variance = moments.columns[j, SQUARES] / moments.weight - (moments.columns[j, SUM] / moments.weight) ** 2
    return variance if variance > 0 else 1.0


@inline
def centre(moments: StreamStats, method: Method, j: int) -> float:
    """The value that a column's steps are taken around. Only an intercept can make up for one."""
    return moments.columns[j, CENTRE] * method.form.bias


@inline
def second_moment(moments: StreamStats, method: Method, j: int) -> float:
    """A column's mean square about that value, with the noise that dropout adds."""
    noise, bias = method.dropout / (1 - method.dropout), method.form.bias
    of_mean = 1 - bias + noise * (1 - bias * method.batch_norm)
    columns = moments.columns
    return (1 + noise) / moments.weight * columns[j, SQUARES] + of_mean * columns[j, CENTRE] ** 2


@lean_kernel
def _observe(
    X: Storage,
    rows: np.ndarray,
    weights: np.ndarray,
    moments: StreamStats,
    iterates: Iterates,
    method: Method,
    listed: np.ndarray,
    earlier: np.ndarray,
) -> tuple[tuple[float, float, float, float], int]:
    """The new counts, and how many centred columns now head `listed`.

    Most columns of sparse data only add to their sums. One that is common, or meets a large entry, is
    `listed` for `_renew`; until then a centre that is not 0 marks it, and keeps its sums from cancelling.
    """
    columns, tuning = moments.columns, method.tuning
    weight, live, entries, count = moments.weight, 0, 0, len(moments.centred)
    for place, j in enumerate(moments.centred):
        listed[place] = j
        _note(moments, method, j, earlier[place])
    for i in rows:
        u = weights[i]
        common = tuning.centred_share * (weight + u) - u
        start, stop = span(X, i)
        for p in range(start, stop):
            prefetch(columns, 4 * np.int64(column(X, min(p + _AHEAD, stop - np.uint64(1)))) + SQUARES)
            j, value = column(X, p), entry(X, i, p)
            seen, counted = columns[j, WEIGHT], u if abs(value) > 0 else 0.0
            # One comparison, as each of its parts alone is too hard for the processor to predict.
            surprise = seen * value**2 - (1 + seen * (tuning.surprise / u)) * columns[j, SQUARES]
            excess = max(seen - common, surprise)
            if min(excess, counted if columns[j, CENTRE] == 0 else 0.0) > 0:
                listed[count] = j
                _note(StreamStats(columns, listed, weight, 0.0, 0.0, 0.0), method, j, earlier[count])
                _recentre(columns[j], (columns[j, SUM] + u * value) / (seen + u) or value, weight)
                count += 1
            deviation = value - columns[j, CENTRE]
            columns[j, WEIGHT] = seen + counted
            columns[j, SUM] += counted * deviation
            columns[j, SQUARES] += counted * deviation * deviation
            live += (counted if seen == 0 else 0.0) > 0
            entries += counted > 0
        weight += u
    totals = weight, moments.rows + len(rows), moments.entries + entries, moments.live + live
    n_centred = 0
    for place in range(count):
        j = listed[n_centred] = listed[place]
        _renew(StreamStats(columns, listed, *totals), iterates, method, j, earlier[place])
        n_centred += columns[j, CENTRE] != 0
    return totals, n_centred


@inline
def _note(moments: StreamStats, method: Method, j: int, earlier: np.ndarray) -> None:
    """Record the column's weight, all rows' weight, its centre and its sum of squares, for `_renew`."""
    earlier[0], earlier[1] = moments.columns[j, WEIGHT], moments.weight
    earlier[2] = centre(moments, method, j)
    earlier[3] = second_moment(moments, method, j) * moments.weight if moments.weight else 0.0


@inline
def _recentre(sums: np.ndarray, new: float, weight: float) -> None:
    shift = new - sums[CENTRE]
    sums[SQUARES] = max(0.0, sums[SQUARES] + shift * (shift * weight - 2 * sums[SUM]))
    sums[CENTRE], sums[SUM] = new, sums[SUM] - shift * weight


@inline
def _renew(moments: StreamStats, iterates: Iterates, method: Method, j: int, earlier: np.ndarray) -> None:
    """Count a listed column's zeros, choose its centre, and shrink its weights as its values spread out.

    Otherwise the weights learnt on a clock's first minute would swamp the next day's scores.
    """
    sums, weight, tuning = moments.columns[j], moments.weight, method.tuning
    old_seen, old_weight, old_centre, old_squares = earlier[0], earlier[1], earlier[2], earlier[3]
    zeros = (weight - old_weight) - (sums[WEIGHT] - old_seen)
    if zeros > _ROUNDING * weight:  # a large mean would magnify the rounding error
        sums[SUM] -= zeros * sums[CENTRE]
        sums[SQUARES] += zeros * sums[CENTRE] ** 2
    mean = sums[CENTRE] + sums[SUM] / weight
    _recentre(sums, mean, weight)
    variance = sums[SQUARES] / weight
    if variance <= (_ROUNDING * mean) ** 2:  # the scores' own rounding would drown so small a variation
        sums[SUM] = sums[SQUARES] = 0.0
    if mean**2 <= tuning.centred_share * (variance + mean**2):
        _recentre(sums, 0.0, weight)

    growth, squares = sums[WEIGHT] / old_seen, second_moment(moments, method, j) * weight
    if old_squares == 0 or squares <= growth * old_squares:
        return
    factor = np.sqrt(growth * old_squares / squares)
    if old_seen * moments.rows >= tuning.known_rows * weight:
        factor = max(factor, 1 / growth)
    for model in (iterates.current, iterates.average):
        for k in range(model.shape[1]):
            model[-1, k] += (1 - factor) * model[j, k] * old_centre
            model[j, k] *= factor
