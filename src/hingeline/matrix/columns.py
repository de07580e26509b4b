"""A table whose columns lie anywhere in memory, each in its own format: a frame, or a Fortran array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.core import types

from hingeline.jit import intrinsic, lean_kernel
from hingeline.matrix.entries import Scattered
from hingeline.matrix.number_formats import BITS, FORMATS, format_name, read
from hingeline.matrix.simd import prefetch

_TILE_ROWS, _TILE_COLUMNS = 512, 16  # a few columns are read downward together, filling whole cache lines
SMALL_COPY = 1 << 25  # bytes; a copy of this size is not worth avoiding
_HELD_SHARE = 1 / 5  # of the bytes of X


class Columns:
    """Read in place. ``X[rows]`` and ``X[rows, columns]`` copy to a C-ordered float array.

    Rows come in chunks. ``layout[chunk, j]`` has column j's address for row 0, its stride and its format.
    """

    ndim = 2

    def __init__(self, source: np.ndarray | Sequence[Sequence[np.ndarray]]) -> None:
        """From a two-dimensional array, or from each column's vectors, which follow one another."""
        self._source = source  # owns the memory
        if isinstance(source, np.ndarray):
            bounds, dtypes = np.array([0, len(source)]), {source.dtype}
            self.layout = np.tile(_line(source, 0), (1, source.shape[1], 1))
            self.layout[0, :, 0] += source.strides[1] * np.arange(source.shape[1])
        else:
            starts = [np.cumsum([0, *map(len, pieces)]) for pieces in source]
            bounds, dtypes = np.unique(np.concatenate(starts)), {pieces[0].dtype for pieces in source}
            self.layout = np.empty((len(bounds) - 1, len(source), 3), np.int64)
            for j, (pieces, firsts) in enumerate(zip(source, starts, strict=True)):
                lines = np.array([_line(*each) for each in zip(pieces, firsts.tolist(), strict=False)])
                self.layout[:, j] = lines[firsts.searchsorted(bounds[:-1], "right") - 1]
        self.shape = int(bounds[-1]), self.layout.shape[1]
        self.size = self.shape[0] * self.shape[1]
        self.dtype = np.result_type(*map(float_type, dtypes))
        self._chunks = np.arange(len(bounds) - 1, dtype=np.int32).repeat(np.diff(bounds))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        n = len(self)
        rows = np.arange(*rows.indices(n)) if isinstance(rows, slice) else np.arange(n)[rows]
        layout = np.ascontiguousarray(self.layout[:, columns])
        out = np.empty((len(rows), layout.shape[1]), self.dtype)
        _copy_rows(layout, self._chunks[rows], rows, out)
        return out

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self[:].astype(dtype or self.dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Columns, (self._source,)  # addresses mean nothing elsewhere

    def storage(self) -> Scattered:
        """Valid while this object lives."""
        return Scattered(np.empty((0, self.shape[1])), ~self._chunks, self.layout)


def float_type(dtype: np.dtype) -> type:
    """The narrowest of float32 and float64 that holds these numbers."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def room(X: Scattered, parts: int) -> int:
    """The rows in each of ``parts`` copies that exist at once."""
    size = max(SMALL_COPY, _HELD_SHARE * len(X.places) * BITS[X.layout[0, :, 2]].sum() / 8)
    return max(1, min(len(X.places), int(size / (8 * X.values.shape[1] * parts))))


def holding(X: Any, original: Any, rows: np.ndarray, parts: int) -> Any:
    """``original``, with a bounded copy of these rows if they are scattered and will be read many times.

    ``X`` is the last result, or the original. Its copy is overwritten, unless that would gain little.
    """
    if not isinstance(original, Scattered):
        return original
    wanted = np.zeros(len(X.places), bool)
    wanted[rows] = True
    rows = wanted.nonzero()[0][: room(X, parts)]
    if np.count_nonzero(wanted & (X.places >= 0)) >= 0.8 * len(rows):
        return original._replace(values=X.values, places=X.places)
    values = X.values if len(rows) <= len(X.values) else np.empty((room(X, parts), X.values.shape[1]))
    places = original.places.copy()
    _copy_rows(X.layout, ~places[rows], rows, values)
    places[rows] = np.arange(len(rows))
    return original._replace(values=values, places=places)


def _line(piece: np.ndarray, first_row: int) -> list[int]:
    stride = piece.strides[0]
    return [piece.ctypes.data - first_row * stride, stride, FORMATS.index(format_name(piece.dtype) or "")]


@intrinsic
def _number_at(_: Any, address: Any, code: Any) -> Any:
    signature = types.float64(types.int64, types.int64)
    return signature, lambda context, builder, _, arguments: read(context, builder, *arguments)


@lean_kernel
def _copy_rows(layout: np.ndarray, chunks: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    start = 0
    while start < len(rows):
        stop = start + 1
        while stop < min(len(rows), start + _TILE_ROWS) and chunks[stop] == chunks[start]:
            stop += 1
        lines = layout[chunks[start]]
        for first in range(0, len(lines), _TILE_COLUMNS):
            last = min(first + _TILE_COLUMNS, len(lines))
            for r in range(np.uint64(start), np.uint64(stop)):
                i = rows[r]
                for turn in range(0, _TILE_COLUMNS, 8):  # the next columns, each once in eight rows
                    ahead = min(last + turn + (np.int64(r) & 7), len(lines) - 1)
                    prefetch(lines[ahead, 0] + lines[ahead, 1] * i, 0)
                for j in range(np.uint64(first), np.uint64(last)):
                    out[r, j] = _number_at(lines[j, 0] + lines[j, 1] * i, lines[j, 2])
        start = stop
