"""The kernels that list the Hessian's terms and multiply by them."""

import numpy as np

from hingeline.backends.cpu.constraints import Constraints, extent, is_free
from hingeline.jit import lean_kernel
from hingeline.matrix.storage import prefetch_row
from hingeline.problem.form import Examples, Form, add_row, score
from hingeline.problem.subproblem import HessianTerms


@lean_kernel
def list_terms(
    form: Form,
    listed: Constraints,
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
        start, stop = extent(listed, block)
        for r in range(start, stop):
            free = is_free(form, listed.unclipped[r])
            change = int(free) - int(listed.in_gram[r] & (not afresh[block]))
            if mark:
                listed.in_gram[r] = free
            if change:
                i = listed.rows[r]
                ends[0, size], ends[1, size], ends[2, size] = i, listed.outputs[r], labels[i]
                weights[size] = change * listed.weights[r]
                size += 1
    return size


@lean_kernel
def multiply(
    data: Examples, form: Form, terms: HessianTerms, wanted: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    """out += sum of weight * g * (g . vector), over the terms whose first output is wanted"""
    for e in range(len(terms.rows)):
        i, first, second = terms.rows[e], terms.first[e], terms.second[e]
        if not wanted[first]:
            continue
        product = score(data, form, i, vector[first])
        if form.coupled:
            product -= score(data, form, i, vector[second])
            add_row(data, form, i, -terms.weights[e] * product, out[second])
        add_row(data, form, i, terms.weights[e] * product, out[first])


@lean_kernel
def multiply_by_pairs(
    data: Examples, form: Form, terms: HessianTerms, vector: np.ndarray, out: np.ndarray, scratch: np.ndarray
) -> None:
    """As ``multiply``, for dense rows sorted by their pair of outputs: each term then needs half the work."""
    difference, total, e = scratch[0], scratch[1], 0
    while e < len(terms.rows):
        first, second = terms.first[e], terms.second[e]
        for j in range(len(total)):
            difference[j], total[j] = vector[first, j] - vector[second, j], 0.0
        while e < len(terms.rows) and terms.first[e] == first and terms.second[e] == second:
            prefetch_row(data.X, terms.rows[min(e + 1, len(terms.rows) - 1)])
            product = score(data, form, terms.rows[e], difference)
            add_row(data, form, terms.rows[e], terms.weights[e] * product, total)
            e += 1
        for j in range(len(total)):
            out[first, j] += total[j]
            out[second, j] -= total[j]
