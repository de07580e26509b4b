"""The loss's Hessian, ``sigma * sum of weight * a a'`` over a list of edges.

An edge is a row and two columns, ``a = (e_first - e_second) (x) x``; where the columns are independent it has
no second. Each free constraint is an edge.
"""

from typing import NamedTuple

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.matrix.storage import prefetch_row
from hingeline.problem.form import Examples, Form, add_row, score
from hingeline.solvers.newton.working_set import WorkingSet, extent, is_free


class Edges(NamedTuple):
    rows: np.ndarray
    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray

    def by_pair(self) -> "Edges":
        """Sorted by pair of columns, the higher one first. Turning an edge round does not change ``a a'``."""
        high, low = np.maximum(self.first, self.second), np.minimum(self.first, self.second)
        order = np.lexsort((low, high))
        return Edges(self.rows[order], high[order], low[order], self.weights[order])

    def by_column(self, form: Form) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, weights and columns, with each edge once for each of its ends."""
        if not form.coupled:
            return self.rows, self.weights, self.first
        return np.tile(self.rows, 2), np.tile(self.weights, 2), np.concatenate([self.first, self.second])


@lean_kernel
def list_edges(
    form: Form,
    work: WorkingSet,
    labels: np.ndarray,
    blocks: np.ndarray,
    afresh: np.ndarray,
    mark: bool,
    ends: np.ndarray,
    weights: np.ndarray,
) -> int:
    """All free constraints of the ``afresh`` blocks; of the others, the change since they were marked."""
    size = 0
    for block in blocks:
        start, stop = extent(work, block)
        for r in range(start, stop):
            free = is_free(form, work.unclipped[r])
            change = int(free) - int(work.in_gram[r] & (not afresh[block]))
            if mark:
                work.in_gram[r] = free
            if change:
                ends[0, size], ends[1, size], ends[2, size] = (
                    work.rows[r],
                    work.columns[r],
                    labels[work.rows[r]],
                )
                weights[size] = change * work.weights[r]
                size += 1
    return size


@lean_kernel
def multiply(
    data: Examples, form: Form, edges: Edges, wanted: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    """out += sum of weight * a * (a . vector), over the edges whose first column is wanted"""
    for e in range(len(edges.rows)):
        i, first, second = edges.rows[e], edges.first[e], edges.second[e]
        if not wanted[first]:
            continue
        product = score(data, form, i, vector[first])
        if form.coupled:
            product -= score(data, form, i, vector[second])
            add_row(data, form, i, -edges.weights[e] * product, out[second])
        add_row(data, form, i, edges.weights[e] * product, out[first])


@lean_kernel
def multiply_by_pairs(
    data: Examples, form: Form, edges: Edges, vector: np.ndarray, out: np.ndarray, scratch: np.ndarray
) -> None:
    """As ``multiply``, for dense rows sorted by their pair of columns: each edge then needs half the work."""
    difference, total, e = scratch[0], scratch[1], 0
    while e < len(edges.rows):
        first, second = edges.first[e], edges.second[e]
        for j in range(len(total)):
            difference[j], total[j] = vector[first, j] - vector[second, j], 0.0
        while e < len(edges.rows) and edges.first[e] == first and edges.second[e] == second:
            prefetch_row(data.X, edges.rows[min(e + 1, len(edges.rows) - 1)])
            product = score(data, form, edges.rows[e], difference)
            add_row(data, form, edges.rows[e], edges.weights[e] * product, total)
            e += 1
        for j in range(len(total)):
            out[first, j] += total[j]
            out[second, j] -= total[j]
