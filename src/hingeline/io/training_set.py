"""Training data, scanned once, that can then be read whole or shard by shard."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from hingeline.io.labels import Coded, Labels

Progress = Callable[[int], None]  # told the number of rows read so far


class Encoded(NamedTuple):
    """The arguments of `fit`."""

    X: Any  # a C-ordered array or a CSR array
    y: Any  # the labels' values or, for multilabel data, a 0/1 CSR array of rows by labels
    weights: np.ndarray | None

    def part(self, rows: slice | np.ndarray) -> "Encoded":
        return Encoded._make(None if field is None else field[rows] for field in self)


class TrainingSet(ABC):
    """Every shard is encoded alike. Unless it keeps its rows, this is small, and can be sent to workers."""

    labels: Labels
    rows: dict[Any, int]  # of each shard, in order, without the skipped ones
    skipped: int  # rows without a label
    weightless = 0  # rows of weight 0
    filled: Mapping[str, int] = MappingProxyType({})  # by column, the empty cells that count as the mean
    groups: np.ndarray | None = None  # of each row, after `whole`
    times: np.ndarray | None = None
    n_features: int
    is_multilabel = False

    @abstractmethod
    def batches(self, shard: Any) -> Iterator[Encoded]:
        """One shard's rows, a few megabytes at a time."""

    def attributes(self) -> dict[str, Any]:
        """What a saved model needs to read another such file."""
        return {"label_spelling_": self.labels.spelling()}

    def _y(self, parts: list[Coded]) -> Any:
        if self.is_multilabel:
            return stacked(list(map(self.labels.matrix, parts)))
        return self.labels.values[stacked(list(map(self.labels.indices, parts)))]

    def whole(self) -> Encoded:
        batches = (batch for shard in self.rows for batch in self.batches(shard))
        return joined(batches, sum(self.rows.values()))


def joined(batches: Iterable[Encoded], n_rows: int) -> Encoded:
    stack, labels, weights = Stack(n_rows), [], []
    for X, y, weight in batches:
        stack.add(X)
        labels.append(y)
        weights += [] if weight is None else [weight]
    return Encoded(stack.matrix(), stacked(labels), np.concatenate(weights) if weights else None)


def dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if issparse(X) else X)


def stacked(parts: list[Any]) -> Any:
    return vstack(parts, format="csr") if issparse(parts[0]) else np.concatenate(parts)


class Stack:
    """Rows appended to one matrix as they come, so that they are never in memory twice."""

    def __init__(self, expected_rows: float) -> None:
        self._expected = expected_rows
        self._values: Any = None
        self._indices = np.empty(0, np.int32)
        self._lengths: list[np.ndarray] = []  # of sparse rows
        self._size = self._rows = self._width = 0

    def add(self, X: Any) -> None:
        values = X.data if issparse(X) else X
        if self._values is None:
            self._values = values[:0]
        start, self._size = self._size, self._size + len(values)
        self._rows, self._width = self._rows + X.shape[0], max(self._width, X.shape[1])
        if self._size > len(self._values):
            # Room that is never written to costs no memory.
            growth = 1.25 * self._expected / self._rows if self._rows <= self._expected else 2
            room = int(self._size * growth)
            self._values = _grown(self._values, start, room)
            self._indices = _grown(self._indices, start, room) if issparse(X) else self._indices
        self._values[start : self._size] = values
        if issparse(X):
            self._indices[start : self._size] = X.indices
            self._lengths.append(np.diff(X.indptr))

    def matrix(self) -> Any:
        if not self._lengths:
            return self._values[: self._size]
        index_type = np.int32 if self._size < 2**31 else np.int64
        indptr = np.concatenate([[0], *self._lengths]).cumsum(dtype=index_type)
        indices = self._indices[: self._size].astype(indptr.dtype, copy=False)
        return csr_of(self._values[: self._size], indices, indptr, self._width)


def csr_of(values: np.ndarray, indices: np.ndarray, indptr: np.ndarray, width: int) -> csr_array:
    """The arrays themselves as a matrix. SciPy's constructor copies views of larger arrays."""
    X = csr_array((len(indptr) - 1, width))
    X.data, X.indices, X.indptr = values, indices, indptr
    return X


def _grown(array: np.ndarray, used: int, room: int) -> np.ndarray:
    grown = np.empty((room, *array.shape[1:]), array.dtype)
    grown[:used] = array[:used]
    return grown
