"""X behind one interface. Models are ``(K, d + 1)`` arrays whose last column is the intercept."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.matrix import kernels
from hingeline.matrix.columns import SMALL_COPY, Columns, float_type
from hingeline.matrix.entries import Csr, Dense, Storage
from hingeline.matrix.number_formats import format_name

WORKSPACE = 1 << 18  # numbers in a block of rows copied for BLAS
_NARROW = {"float16": False, "bfloat16": True, "uint8": False, "int8": True}  # each with Dense.twin
_TILED_COPY = 1 << 20  # numbers from which Columns transposes more quickly than NumPy
_BLAS_GRAM_WORK = 20_000  # multiplications below which a group is not worth a BLAS call
_BLAS_SCORE_COLUMNS = 3  # with fewer, scoring is bound by reading X, and BLAS gains nothing


@dataclass(frozen=True)
class Matrix:
    storage: Storage
    shape: tuple[int, int]
    dtype: np.dtype  # of the stored numbers
    columns: Columns | None = None  # where scattered rows lie

    @property
    def is_dense(self) -> bool:
        return not isinstance(self.storage, Csr)

    @property
    def size(self) -> int:
        """The number of stored entries."""
        return self.shape[0] * self.shape[1] if self.is_dense else self.storage.values.size

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize + (0 if self.is_dense else 4 * self.size + 8 * self.shape[0])

    def transformed(self, shift: np.ndarray, factor: np.ndarray) -> "Matrix":
        """A view that reads this matrix as ``(X - shift) * factor``."""
        if not self.storage.plain:
            shift, factor = self.storage.shift + shift / self.storage.factor, self.storage.factor * factor
        plain = not (shift.any() or len(self.storage.limit)) and bool((factor == 1).all())
        return replace(self, storage=self.storage._replace(plain=plain, shift=shift, factor=factor))

    def moderated(self, limit: np.ndarray, moderation: np.ndarray) -> "Matrix":
        """A view in which row i's cells beyond ``limit`` are ``moderation[i]`` times as large."""
        d, storage = self.shape[1], self.storage._replace(limit=limit, moderation=moderation)
        return replace(self, storage=storage).transformed(np.zeros(d), np.ones(d))

    def untransformed(self) -> "Matrix":
        return replace(self, storage=self.storage._replace(plain=True))

    def plain_but_for(self, ignored: np.ndarray) -> "Matrix":
        """For a reader that ignores these columns: the quicker, untransformed view if the others allow it."""
        X = self.storage
        if X.plain:
            return self
        changed = (X.shift != 0) | (X.factor != 1) | (X.limit < np.inf if len(X.limit) else False)
        return self if np.delete(changed, ignored).any() else self.untransformed()

    def split_rows(self, parts: int) -> list[int]:
        """Bounds of row ranges that hold about the same number of entries."""
        if not isinstance(self.storage, Csr):
            return [self.shape[0] * part // parts for part in range(parts + 1)]
        shares = np.arange(1, parts, dtype=np.uint64) * np.uint64(self.size // parts)
        return [0, *np.searchsorted(self.storage.indptr, shares).tolist(), self.shape[0]]

    def part(self, rows: slice) -> "Matrix":
        """A range of rows, as a view where their storage allows. For ``scores``."""
        X = self.storage
        if not isinstance(X, Csr):
            return self.read_alike(self.stored()[rows], np.arange(rows.start, rows.stop), None)
        X = X._replace(indptr=X.indptr[rows.start : rows.stop + 1], moderation=X.moderation[rows])
        return replace(self, storage=X, shape=(rows.stop - rows.start, self.shape[1]))

    def scores(self, rows: slice, model: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
        """out[chosen, rows] = model[chosen, :-1] @ X[rows].T"""
        if self.columns is not None:
            for part, block, everything in self._blocks(rows):
                found = np.empty((len(out), block.shape[0]))
                block.scores(everything, model, chosen, found)
                out[chosen, part] = found[chosen]
            return
        if not self.is_dense or len(chosen) < _BLAS_SCORE_COLUMNS:
            rest = len(chosen) % 4
            if len(chosen) > rest:
                kernels.scores_by_fours(self.storage, rows.start, rows.stop, model, chosen[rest:], out)
            if rest:
                kernels.scores(self.storage, rows.start, rows.stop, model, chosen[:rest], out)
            return
        X, weights = self.storage, model[np.s_[:] if len(chosen) == len(model) else chosen, :-1]
        ready = X.plain and X.values.dtype.kind == "f"
        height = max(256, WORKSPACE // max(self.shape[1], len(chosen)))
        for start in range(rows.start, rows.stop, height):
            part = slice(start, min(start + height, rows.stop))
            values = X.values[part] if ready else self.take(np.arange(part.start, part.stop), 0.0)[:, :-1]
            if len(chosen) == len(out):
                np.matmul(weights, values.T, out=out[:, part])
            else:
                out[chosen, part] = weights @ values.T

    def grams(
        self,
        rows: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
        n_groups: int,
        bias: float,
        dtype: type = np.float64,
    ) -> np.ndarray:
        """For each group, ``X1.T @ diag(weights) @ X1`` over its rows; X1 is X with a column of ``bias``."""
        width = self.shape[1] + 1
        if not self.is_dense or len(rows) * width**2 < _BLAS_GRAM_WORK * n_groups:
            halves = np.zeros((n_groups, width, width))
            kernels.grams(self.storage, rows, weights, groups, bias, halves)
            return (halves + halves.transpose(0, 2, 1)).astype(dtype, copy=False)
        out: np.ndarray = np.zeros((n_groups, width, width), dtype)
        if n_groups > 1 and (groups[1:] < groups[:-1]).any():
            order = groups.argsort(kind="stable")
            rows, weights, groups = rows[order], weights[order], groups[order]
        bounds = groups.searchsorted(np.arange(n_groups + 1, dtype=groups.dtype)).tolist()
        height = max(512, WORKSPACE // (4 * width))
        # Allocated once, as that is dear on Dask workers.
        room: np.ndarray = np.empty((min(height, len(rows)), width), dtype)
        for gram, start, stop in zip(out, bounds, bounds[1:], strict=False):
            for first in range(start, stop, height):
                part = slice(first, min(first + height, stop))
                block = room[: part.stop - first]
                added = kernels.gather(self.storage, rows[part], weights[part], bias, block)
                gram += block[:added].T @ block[:added]
                if added < len(block):
                    gram -= block[added:].T @ block[added:]
        return out

    def gram_diagonals(
        self, rows: np.ndarray, weights: np.ndarray, groups: np.ndarray, n_groups: int, bias: float
    ) -> np.ndarray:
        out = np.zeros((n_groups, self.shape[1] + 1))
        kernels.gram_diagonals(self.storage, rows, weights, groups, bias, out)
        return out

    def column_sums(self, rows: slice, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each column's weighted sum and sum of squares, non-zeros, their sum of log2, and its largest."""
        sums, counts = np.zeros((2, self.shape[1])), np.zeros((3, self.shape[1]), np.int64)
        for part, block, own in self._blocks(rows):
            kernels.column_sums(block.storage, own.start, weights[part], sums, counts)
        return *sums, counts[0], counts[1] - 1023 * counts[0], counts[2].view(np.float64)

    def squared_norms(self, rows: slice) -> np.ndarray:
        out = np.empty(rows.stop - rows.start)
        for part, block, own in self._blocks(rows):
            kernels.squared_norms(
                block.storage, own.start, out[part.start - rows.start : part.stop - rows.start]
            )
        return out

    def largest(self) -> float:
        """The size of the largest stored value, or NaN."""
        stored = self.stored() if self.is_dense else self.storage.values
        step = WORKSPACE // (self.shape[1] if self.is_dense else 1) + 1
        blocks = (stored[start : start + step].astype(np.float64) for start in range(0, len(stored), step))
        return float(np.max([np.abs(block).max() for block in blocks], initial=0.0))

    def cells_beyond(self, rows: slice, limit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and stored values of the cells that are larger than their column's limit."""
        columns = np.flatnonzero(limit < np.inf)
        stored = self.stored()[rows, columns].astype(np.float64, copy=False)
        cells = sparse.coo_array(
            np.where(abs(stored) > limit[columns], stored, 0) if self.is_dense else stored
        )
        beyond = np.abs(cells.data) > limit[columns[cells.col]]
        found = rows.start + cells.row[beyond].astype(np.intp)
        return found, columns[cells.col[beyond]], cells.data[beyond]

    def gaps_per_column(self, rows: slice, counted: np.ndarray) -> np.ndarray:
        """How many of the ``counted`` rows do not store each column."""
        if not isinstance(self.storage, Csr):
            return np.zeros(self.shape[1], np.intp)
        bounds = self.storage.indptr[rows.start : rows.stop + 1].astype(np.intp)
        stored = self.storage.indices[bounds[0] : bounds[-1]][np.repeat(counted[rows], np.diff(bounds))]
        return counted[rows].sum() - np.bincount(stored, minlength=self.shape[1])

    def take(self, rows: np.ndarray, bias: float) -> Any:
        """A float64 copy of these rows with a column of ``bias``, as an array or a SciPy CSR array."""
        if self.is_dense:
            out = np.empty((len(rows), self.shape[1] + 1))
            kernels.gather(self.storage, rows.astype(np.int32), np.ones(len(rows)), bias, out)
            return out
        X, part = self.storage, self.stored()[rows].astype(np.float64)
        if not X.plain:
            factor = X.factor[part.indices]
            if len(X.limit):
                beyond = np.abs(part.data) > X.limit[part.indices]
                factor[beyond] *= X.moderation[rows].repeat(np.diff(part.indptr))[beyond]
            part.data = (part.data - X.shift[part.indices]) * factor
        return sparse.hstack([part, sparse.csr_array(np.full((len(rows), 1), bias))], format="csr")

    def packed(self, rows: np.ndarray) -> "Matrix":
        """A plain float32 copy of some dense rows, which takes half as long to read."""
        out = np.empty((len(rows), self.shape[1]), np.float32)
        kernels.pack(self.storage, rows, out)
        return as_matrix(out)

    def subset(self, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> "Matrix":
        """A copy of some rows or columns, read in the same way."""
        stored = self.stored() if rows is None else self.stored()[rows]
        return self.read_alike(stored if columns is None else stored[:, columns], rows, columns)

    def stored_columns(self, rows: slice, columns: np.ndarray) -> np.ndarray:
        """A dense copy of a few columns of ``stored``, filled in these rows only."""
        out = np.zeros((self.shape[0], len(columns)))
        if self.is_dense:
            out[rows] = self.stored()[rows, columns]
        else:
            places = np.full(self.shape[1], -1, np.int32)
            places[columns] = np.arange(len(columns))
            kernels.take_columns(self.untransformed().storage, rows.start, rows.stop, places, out)
        return out

    def read_alike(self, stored: Any, rows: np.ndarray | None, columns: np.ndarray | None) -> "Matrix":
        """A copy of some stored rows or columns, under this matrix's transformation."""
        X, part, kept = self.storage, as_matrix(stored), slice(None) if columns is None else columns
        if len(X.limit):
            part = part.moderated(X.limit[kept], X.moderation if rows is None else X.moderation[rows])
        return part if X.plain else part.transformed(X.shift[kept], X.factor[kept])

    def has_repeated_entries(self, rows: slice) -> bool:
        """Whether a sparse row stores a column twice. Raises on an index outside the matrix."""
        if not isinstance(self.storage, Csr):
            return False
        seen_in = np.zeros(self.shape[1], np.int32)
        outside, repeated = kernels.index_faults(self.storage, rows.start, rows.stop, seen_in)
        if outside:
            raise ValueError(f"The sparse matrix X holds a column index outside its {self.shape[1]} columns.")
        return repeated

    def stored(self) -> Any:
        """The values before any transformation, as an array, ``Columns`` or a SciPy CSR array."""
        X = self.storage
        if not isinstance(X, Csr):
            return X.values.view(self.dtype) if self.columns is None else self.columns
        indptr = X.indptr.astype(np.int32 if self.size < 2**31 else np.int64)
        return sparse.csr_array((X.values, X.indices.view(np.int32), indptr), shape=self.shape)

    def _blocks(self, rows: slice) -> Iterator[tuple[slice, "Matrix", slice]]:
        """Parts of these rows, each with a matrix that is quick to read and its rows there."""
        if self.columns is None:
            yield rows, self, rows
            return
        height = max(64, WORKSPACE // self.shape[1])
        for start in range(rows.start, rows.stop, height):
            part = slice(start, min(start + height, rows.stop))
            block = self.read_alike(self.columns[part], np.arange(start, part.stop), None)
            yield part, block, slice(0, part.stop - start)


def as_matrix(X: Any, scattered: bool = False) -> Matrix:
    """Wrap a two-dimensional array, ``Columns`` or CSR matrix.

    C-ordered floats are never copied, nor are 8-bit integers unless the copy is small. With ``scattered``
    that holds for all dense X, but the matrix must then stay in this process.
    """
    dtype = float_type(X.dtype)
    if sparse.issparse(X):
        stored = X.indptr[-1]
        indices = _read_only(X.indices[:stored], np.int32).view(np.uint32)
        storage = Csr(_read_only(X.data[:stored], dtype), indices, X.indptr.astype(np.uint64))
        return Matrix(storage, X.shape, np.dtype(dtype))
    if X.size * np.dtype(dtype).itemsize > SMALL_COPY and (name := format_name(X.dtype)):
        in_order = isinstance(X, np.ndarray) and X.flags.c_contiguous and X.flags.aligned
        if in_order and name in _NARROW:
            bits = _read_only(X.view(f"u{X.itemsize}"), f"u{X.itemsize}")
            return Matrix(Dense(bits, _NARROW[name]), X.shape, X.dtype)
        if scattered and not (in_order and X.dtype == dtype):
            columns = X if isinstance(X, Columns) else Columns(X)
            return Matrix(columns.storage(), X.shape, X.dtype, columns)
    if isinstance(X, np.ndarray) and X.size > _TILED_COPY and X.flags.fnc and format_name(X.dtype):
        X = Columns(X)[:]
    return Matrix(Dense(_read_only(X, dtype)), X.shape, np.dtype(dtype))


def canonical_matrix(X: Any, scattered: bool = False) -> Matrix:
    """As ``as_matrix``, with the indices checked, and on a copy if some entry is stored more than once."""
    matrix = as_matrix(X, scattered)
    return as_matrix(X.tocoo().tocsr()) if matrix.has_repeated_entries(slice(0, X.shape[0])) else matrix


def _read_only(array: np.ndarray, dtype: Any) -> np.ndarray:
    # Numba compiles once per layout and write flag, so every input gets the same ones.
    view = np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]).view()
    view.flags.writeable = False
    return view
