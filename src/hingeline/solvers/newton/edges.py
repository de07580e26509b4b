"""The loss's Hessian, ``sigma * sum of weight * a a'`` over a list of edges.

An edge is a row and two columns, ``a = (e_first - e_second) (x) x``; where the columns are independent it has
no second. Each free constraint is an edge.
"""

from typing import NamedTuple

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.problem.form import Examples, Form, add_row, score
from hingeline.solvers.newton.working_set import WorkingSet, extent, is_free


class Edges(NamedTuple):
    rows: np.ndarray
    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray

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
                ends[0, size], ends[1, size], ends[2, size] = work.rows[r], work.columns[r], labels[work.rows[r]]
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
