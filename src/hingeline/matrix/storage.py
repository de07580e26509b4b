"""Row operations for kernels, over any storage of X."""

from typing import Any

import numpy as np

from hingeline.jit import chosen_by, inline
from hingeline.matrix.entries import Csr, Dense, Scattered, Storage, column, entry, span
from hingeline.matrix.simd import LANES, load, prefetch, shrunk, store, zeros_for


def _simple_dot(X: Storage, i: int, w: np.ndarray) -> Any:
    total = zeros_for(w)
    start, stop = span(X, i)
    for p in range(start, stop):
        total = total + entry(X, i, p) * load(w, p)
    return total


def _unrolled_dot(X: Storage, i: int, w: np.ndarray) -> Any:
    # By hand: on CSR the compiler would use slow gather instructions, and on a panel keep only one sum.
    first = second = third = fourth = zeros_for(w)
    p, stop = span(X, i)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    while p + four <= stop:
        first = first + entry(X, i, p) * load(w, column(X, p))
        second = second + entry(X, i, p + one) * load(w, column(X, p + one))
        third = third + entry(X, i, p + two) * load(w, column(X, p + two))
        fourth = fourth + entry(X, i, p + three) * load(w, column(X, p + three))
        p += four
    for offset in range(np.uint64(0), three):
        if p + offset < stop:
            first = first + entry(X, i, p + offset) * load(w, column(X, p + offset))
    return first + second + third + fourth


# X[i] @ w, for a vector or a panel w
row_dot = chosen_by(lambda X, i, w: _unrolled_dot if X.instance_class is Csr or w.ndim == 2 else _simple_dot)


@inline
def row_dot_shrunk(X: Storage, i: int, w: np.ndarray, threshold: float) -> Any:
    """X[i] @ soft_threshold(w, threshold)"""
    total = zeros_for(w)
    start, stop = span(X, i)
    for p in range(start, stop):
        total = total + entry(X, i, p) * shrunk(load(w, column(X, p)), threshold)
    return total


@inline
def row_axpy(X: Storage, i: int, amount: Any, w: np.ndarray) -> None:
    """w += amount * X[i]"""
    start, stop = span(X, i)
    for p in range(start, stop):
        j = column(X, p)
        store(w, j, load(w, j) + amount * entry(X, i, p))


def _dense_prefetch(X: Dense, i: int) -> None:
    width = X.values.shape[1]
    for offset in range(i * width, i * width + min(width, 128), 8):
        prefetch(X.values, offset)


def _csr_prefetch(X: Csr, i: int) -> None:
    start, stop = span(X, i)
    for offset in range(np.int64(start), min(np.int64(stop), np.int64(start) + 256), 8):
        prefetch(X.values, offset)
        prefetch(X.indices, offset)


_PREFETCHES: Any = {Dense: _dense_prefetch, Csr: _csr_prefetch, Scattered: lambda X, i: None}
prefetch_row = chosen_by(lambda X, i: _PREFETCHES[X.instance_class])  # its start: the processor follows on


def _csr_prefetch_line(X: Csr, p: Any, panel: np.ndarray) -> None:
    prefetch(panel, LANES * X.indices[min(p + np.uint64(32), np.uint64(len(X.indices) - 1))])


# For a pass over all rows in order: the line of a panel that an entry some way after p will need.
prefetch_line = chosen_by(
    lambda X, p, panel: _csr_prefetch_line if X.instance_class is Csr else lambda X, p, panel: None
)
