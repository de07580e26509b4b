"""Whole-matrix products. Each kernel states its NumPy equal; ``X1`` is X with a column of ``bias``."""

from typing import Any

import numpy as np

from hingeline.jit import lean_kernel, scalar_kernel
from hingeline.matrix.entries import Csr, Storage, column, entry, span
from hingeline.matrix.number_formats import bits_of
from hingeline.matrix.storage import row_dot


@lean_kernel
def scores(X: Storage, start: int, stop: int, model: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    """out[chosen, start:stop] = model[chosen, :-1] @ X[start:stop].T"""
    for k in chosen:
        w, line = model[k], out[k]
        for i in range(start, stop):
            line[np.uint64(i)] = row_dot(X, i, w)


@scalar_kernel
def scores_by_fours(
    X: Storage, start: int, stop: int, model: np.ndarray, chosen: np.ndarray, out: np.ndarray
) -> None:
    """As ``scores``, for a multiple of four columns, which share each load of an entry and its index."""
    for place in range(0, len(chosen), 4):
        a, b, c, d = chosen[place], chosen[place + 1], chosen[place + 2], chosen[place + 3]
        for i in range(start, stop):
            first = second = third = fourth = 0.0
            for p in range(*span(X, i)):
                j, value = column(X, p), entry(X, i, p)
                first, second = first + value * model[a, j], second + value * model[b, j]
                third, fourth = third + value * model[c, j], fourth + value * model[d, j]
            out[a, i], out[b, i], out[c, i], out[d, i] = first, second, third, fourth


@lean_kernel
def gather(X: Storage, rows: np.ndarray, weights: np.ndarray, bias: float, out: np.ndarray) -> int:
    """out[:] = sqrt(abs(weights))[:, None] * X1[rows] for dense X, with the rows of negative weight last.

    Returns the number of the others.
    """
    front, back = 0, len(rows)
    for r in range(len(rows)):
        negative = weights[r] < 0
        front, back = front + (not negative), back - negative
        i, scale, line = rows[r], np.sqrt(abs(weights[r])), out[back if negative else front - 1]
        start, stop = span(X, i)
        for p in range(start, stop):
            line[p] = scale * entry(X, i, p)
        line[stop] = scale * bias
    return front


@lean_kernel
def pack(X: Storage, rows: np.ndarray, out: np.ndarray) -> None:
    """out[:] = X[rows] for dense X"""
    for r in range(len(rows)):
        line = out[r]
        start, stop = span(X, rows[r])
        for p in range(start, stop):
            line[p] = entry(X, rows[r], p)


@lean_kernel
def grams(
    X: Storage, rows: np.ndarray, weights: np.ndarray, groups: np.ndarray, bias: float, out: np.ndarray
) -> None:
    """For each group g, with G = out[g]: G + G.T = X1[rows].T @ diag(weights * (groups == g)) @ X1[rows]"""
    last, one, two = out.shape[1] - 1, np.uint64(1), np.uint64(2)
    for r in range(len(rows)):
        i, gram = rows[r], out[groups[r]]
        start, stop = span(X, i)
        for p in range(start, stop, two):  # two lines at a time share each load
            partner: Any = min(p + one, stop - one)
            value, other = entry(X, i, p), entry(X, i, partner) * (partner > p)
            j, k = column(X, p), column(X, partner)
            scaled, other_scaled = weights[r] * value, weights[r] * other
            line, other_line = gram[j], gram[k]
            for q in range(start, p):
                place, earlier = column(X, q), entry(X, i, q)
                line[place] += scaled * earlier
                other_line[place] += other_scaled * earlier
            line[j] += 0.5 * scaled * value
            other_line[j] += other_scaled * value
            other_line[k] += 0.5 * other_scaled * other
            if bias:
                line[last] += scaled * bias
                other_line[last] += other_scaled * bias
        gram[last, last] += 0.5 * weights[r] * bias


@lean_kernel
def gram_diagonals(
    X: Storage, rows: np.ndarray, weights: np.ndarray, groups: np.ndarray, bias: float, out: np.ndarray
) -> None:
    """out[g] += (weights * (groups == g)) @ X1[rows] ** 2"""
    for r in range(len(rows)):
        i, weight, line = rows[r], weights[r], out[groups[r]]
        start, stop = span(X, i)
        for p in range(start, stop):
            value = entry(X, i, p)
            line[column(X, p)] += weight * value * value
        line[len(line) - 1] += weight * bias


@lean_kernel
def column_sums(X: Storage, first: int, weights: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    """With Z = X[first:][: len(weights)] less its rows of no weight:

    sums += weights @ Z, weights @ Z ** 2
    counts += (Z != 0).sum(axis=0), the sum of Z's biased exponents
    counts[2] = the bits of abs(Z).max(axis=0); unlike a maximum of floats, this vectorises
    """
    total, squares, nonzeros, exponents, peak = sums[0], sums[1], counts[0], counts[1], counts[2]
    for r in range(len(weights)):
        weight, mask = weights[r], (2**63 - 1) * (weights[r] > 0)
        start, stop = span(X, first + r)
        for p in range(start, stop):
            j, value = column(X, p), entry(X, first + r, p)
            bits = bits_of(value) & mask
            total[j] += weight * value
            squares[j] += weight * value * value
            nonzeros[j] += bits != 0
            exponents[j] += bits >> 52
            peak[j] = max(peak[j], bits)


@lean_kernel
def take_columns(X: Storage, start: int, stop: int, places: np.ndarray, out: np.ndarray) -> None:
    """out[start:stop, places[j]] = X[start:stop, j], for each j whose place is not negative"""
    for i in range(start, stop):
        for p in range(*span(X, i)):
            if places[column(X, p)] >= 0:
                out[i, places[column(X, p)]] = entry(X, i, p)


@lean_kernel
def squared_norms(X: Storage, first: int, out: np.ndarray) -> None:
    """out[:] = (X[first:][: len(out)] ** 2).sum(axis=1)"""
    for r in range(len(out)):
        total = 0.0
        start, stop = span(X, first + r)
        for p in range(start, stop):
            value = entry(X, first + r, p)
            total += value * value
        out[r] = total


@lean_kernel
def index_faults(X: Csr, first: int, last: int, seen_in: np.ndarray) -> tuple[bool, bool]:
    """Whether these rows hold a column index past ``len(seen_in)``, and whether one holds an index twice."""
    repeated = False
    for i in range(first, last):
        start, stop = span(X, i)
        row = X.indices[start:stop]
        descents = 0
        for p in range(len(row) - 1):
            descents += row[p + 1] <= row[p]
        for j in row if descents else row[max(len(row) - 1, 0) :]:
            if j >= len(seen_in):
                return True, repeated
            if descents:
                repeated |= seen_in[j] == i + 1
                seen_in[j] = i + 1
    return False, repeated


@lean_kernel
def count_nonzeros(X: Storage, start: int, stop: int, counts: np.ndarray) -> None:
    """counts[start:stop] = (X[start:stop] != 0).sum(axis=1)"""
    for i in range(start, stop):
        count = 0
        for p in range(*span(X, i)):
            count += entry(X, i, p) != 0
        counts[i] = count


@lean_kernel
def compress(
    X: Storage, start: int, stop: int, indptr: np.ndarray, data: np.ndarray, indices: np.ndarray
) -> None:
    """Fill the CSR arrays of these dense rows."""
    for i in range(start, stop):
        place, j = indptr[i], np.uint64(0)
        while place < indptr[i + 1]:  # writing every value and keeping some is quicker than branching
            value = entry(X, i, j)
            data[place], indices[place] = value, j
            place += np.uint64(value != 0)
            j += np.uint64(1)
