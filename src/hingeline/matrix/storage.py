"""Row operations for kernels, over either storage of X.

A kernel reads row ``i`` as ``for p in range(*span(X, i)): column(X, p), entry(X, i, p)``. Entries come out
as ``(stored - shift[column]) * factor[column]`` unless ``X.plain``, so standardising never copies X.
Where ``X.limit`` is not empty, an entry stored beyond its column's limit is also multiplied by
``X.moderation[i]`` (problem/outliers.py).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from hingeline.jit import INLINE_OPTIONS, inline
from hingeline.matrix.simd import LANES, load, prefetch, shrunk, store, zeros_for


class Dense(NamedTuple):
    values: np.ndarray
    plain: bool
    shift: np.ndarray
    factor: np.ndarray
    limit: np.ndarray = np.empty(0)
    moderation: np.ndarray = np.empty(0)


class Csr(NamedTuple):
    values: np.ndarray
    plain: bool
    shift: np.ndarray  # zero unless every row stores the column
    factor: np.ndarray
    indices: np.ndarray  # uint32: unsigned indices spare Numba's wraparound test
    indptr: np.ndarray  # uint64
    limit: np.ndarray = np.empty(0)
    moderation: np.ndarray = np.empty(0)


Storage = Dense | Csr


def _per_storage(dense: Callable[..., Any], csr: Callable[..., Any]) -> Callable[..., Any]:
    """One name for two implementations, chosen by the first argument's type when a kernel compiles."""

    def operation(*arguments: Any) -> Any:
        raise TypeError("Row operations exist in compiled code only.")

    def choose(*arguments: Any) -> Callable[..., Any]:
        return dense if arguments[0].instance_class is Dense else csr

    overload(operation, strict=False, jit_options=INLINE_OPTIONS)(choose)
    return operation


span = _per_storage(
    lambda X, i: (np.uint64(0), np.uint64(X.values.shape[1])),
    lambda X, i: (X.indptr[np.uint64(i)], X.indptr[np.uint64(i + 1)]),
)
column = _per_storage(lambda X, p: p, lambda X, p: np.uint64(X.indices[p]))
_stored = _per_storage(lambda X, i, p: X.values[np.uint64(i), p], lambda X, i, p: X.values[p])


@inline
def entry(X: Storage, i: int, p: int) -> float:
    value = _stored(X, i, p) + 0.0
    if X.plain:
        return value
    j = column(X, p)
    scaled = (value - X.shift[j]) * X.factor[j]
    if len(X.limit):
        return scaled * (X.moderation[np.uint64(i)] if abs(value) > X.limit[j] else 1.0)
    return scaled


@inline
def _term(X: Storage, i: int, p: int, w: np.ndarray) -> Any:
    return entry(X, i, p) * load(w, column(X, p))


def _dense_dot(X: Dense, i: int, w: np.ndarray) -> Any:
    if w.ndim == 2:
        return _panel_dot(X, i, w)
    total = zeros_for(w)
    start, stop = span(X, i)
    for p in range(start, stop):
        total = total + _term(X, i, p, w)
    return total


def _unrolled_dot(X: Storage, i: int, w: np.ndarray) -> Any:
    # By hand: on CSR the compiler would use slow gather instructions, and on a panel keep only one sum.
    first = second = third = fourth = zeros_for(w)
    p, stop = span(X, i)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    while p + four <= stop:
        first, second = first + _term(X, i, p, w), second + _term(X, i, p + one, w)
        third, fourth = third + _term(X, i, p + two, w), fourth + _term(X, i, p + three, w)
        p += four
    for offset in range(np.uint64(0), three):
        if p + offset < stop:
            first = first + _term(X, i, p + offset, w)
    return first + second + third + fourth


_panel_dot = inline(_unrolled_dot)
row_dot = _per_storage(_dense_dot, _unrolled_dot)  # X[i] @ w, for a vector or a panel w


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
        store(w, column(X, p), load(w, column(X, p)) + amount * entry(X, i, p))


def _dense_prefetch(X: Dense, i: int) -> None:
    width = X.values.shape[1]
    for offset in range(i * width, i * width + min(width, 128), 8):
        prefetch(X.values, offset)


def _csr_prefetch(X: Csr, i: int) -> None:
    start, stop = span(X, i)
    for offset in range(np.int64(start), min(np.int64(stop), np.int64(start) + 256), 8):
        prefetch(X.values, offset)
        prefetch(X.indices, offset)


prefetch_row = _per_storage(_dense_prefetch, _csr_prefetch)  # its start only: the processor follows on


def _csr_prefetch_line(X: Csr, p: Any, panel: np.ndarray) -> None:
    prefetch(panel, LANES * X.indices[min(p + np.uint64(32), np.uint64(len(X.indices) - 1))])


# For a pass over all rows in order: the line of a panel that an entry some way after p will need.
prefetch_line = _per_storage(lambda X, p, panel: None, _csr_prefetch_line)
