"""The sums of a panel's certificate, all in float64, and the reading out of its lanes.

``signs[data.labels[i]]`` is +1 in the lanes of row i's labels, -1 in the others and 0 in those not in use.
Each kernel writes its sums to the lines of ``out``.
"""

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.matrix.entries import column, entry, span
from hingeline.matrix.simd import (
    greater,
    largest,
    lesser,
    load,
    magnitude,
    ratio,
    store,
    widened,
    zeros_for,
)
from hingeline.matrix.storage import prefetch_line, prefetch_row, row_axpy
from hingeline.problem.form import Examples, Form

_TINY = 1e-100  # of the heavier side: while the other has nothing, this still shows which features are in use


@lean_kernel
def losses(
    data: Examples,
    form: Form,
    signs: np.ndarray,
    w: np.ndarray,
    intercepts: np.ndarray,
    worst: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each lane's weighted loss on all rows. ``worst`` gets each row's largest violation."""
    X, loss = data.X, zeros_for(out)
    for i in range(len(worst)):
        score = load(intercepts, 0)
        for p in range(*span(X, i)):
            prefetch_line(X, p, w)
            score = score + entry(X, i, p) * widened(load(w, column(X, p)))
        side = widened(load(signs, data.labels[i]))
        z = form.delta * (2.0 * side * side - 1.0) - side * score
        excess = greater(z, 0.0)
        loss = loss + load(data.weights, i) * (excess * excess if form.squared else excess)
        worst[i] = largest(z)
    store(out, 0, loss)


@lean_kernel
def balance(
    data: Examples,
    form: Form,
    signs: np.ndarray,
    alpha: np.ndarray,
    lengths: np.ndarray,
    rows: np.ndarray,
    signed: np.ndarray,
    out: np.ndarray,
) -> int:
    """Make feasible multipliers: inside the box and, with an intercept, the heavier side scaled to the other.

    The rows that have any move to the front of ``rows``, and their count is returned. ``signed`` gets a line
    for each, ``sign * u * alpha``. The sums are each side's ``u * alpha`` before scaling, and afterwards
    those of ``u * alpha``, ``u * alpha ** 2`` and ``u * alpha * lengths``.
    """
    positive = negative = total = squares = terms = zeros_for(out)
    count = 0
    for i in rows:
        line = lesser(widened(load(alpha, i)), form.cap) * load(signs, data.labels[i])
        rows[count] = i
        store(signed, count, line)
        count += largest(magnitude(line)) > 0
        line = load(data.weights, i) * line
        positive, negative = positive + greater(line, 0.0), negative - lesser(line, 0.0)
    positive_share = negative_share = zeros_for(out) + 1.0
    if form.bias:
        lighter = greater(lesser(positive, negative), _TINY * greater(positive, negative))
        positive_share = lesser(ratio(lighter, positive), 1.0)  # 1 for 0 / 0
        negative_share = lesser(ratio(lighter, negative), 1.0)
    for place in range(count):
        line = load(signed, place)
        line = positive_share * greater(line, 0.0) + negative_share * lesser(line, 0.0)
        weighted = load(data.weights, rows[place]) * line
        store(signed, place, weighted)
        total, squares = total + magnitude(weighted), squares + weighted * line
        terms = terms + lengths[rows[place]] * magnitude(weighted)
    for place, sums in enumerate((positive, negative, total, squares, terms)):
        store(out, place, sums)
    return count


@lean_kernel
def add_rows(data: Examples, rows: np.ndarray, signed: np.ndarray, sums: np.ndarray) -> None:
    """sums += X[rows].T @ signed"""
    for place in range(len(rows)):
        prefetch_row(data.X, rows[min(place + 2, len(rows) - 1)])
        row_axpy(data.X, rows[place], load(signed, place), sums)


@lean_kernel
def mark_features(data: Examples, rows: np.ndarray, used: np.ndarray) -> None:
    """Mark the columns that these rows store."""
    for i in rows:
        for p in range(*span(data.X, i)):
            used[column(data.X, p)] = True


@lean_kernel
def collect_norms(features: np.ndarray, sums: np.ndarray, w: np.ndarray, out: np.ndarray) -> None:
    """The squared norms of ``sums``, which is cleared, and of ``w``.

    First w loses the rounding errors that rows leave behind when their multipliers return to 0.
    """
    of_sums = of_weights = zeros_for(out)
    for j in features:
        line = load(sums, j)
        weights = load(w, j) * lesser(magnitude(line) * 1e300, 1.0)
        store(w, j, weights)
        store(sums, j, zeros_for(sums))
        of_sums, of_weights = of_sums + line * line, of_weights + weights * weights
    store(out, 0, of_sums)
    store(out, 1, of_weights)


@lean_kernel
def read_lanes(
    panel: np.ndarray,
    lines: np.ndarray,
    lanes: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
) -> None:
    """For each lane, ``panel[lines, lane]`` without its zeros, and the lines that those values are on."""
    for j in lines:
        for k in range(len(lanes)):  # writing every value and keeping some is quicker than branching
            value = panel[j, lanes[k]]
            places[k, counts[k]], values[k, counts[k]] = j, value
            counts[k] += value != 0
