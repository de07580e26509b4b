"""Dense tables that are mostly zeros, such as one-hot columns, are quicker to read as CSR."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.matrix import kernels
from hingeline.matrix.columns import SMALL_COPY, float_type
from hingeline.matrix.entries import Csr
from hingeline.matrix.matrix import Matrix
from hingeline.threads import Team

_DENSEST = 0.15
_SMALLEST = 500_000  # entries; below this, zeros cost less than dropping them
_SAMPLE = 64  # rows that are looked at first


def without_zeros(matrix: Matrix, team: Team) -> Matrix:
    """A CSR copy if the matrix is dense, large and mostly zeros; else the matrix itself."""
    X, (n_rows, _) = matrix.storage, matrix.shape
    if (
        not matrix.is_dense
        or matrix.size < _SMALLEST
        or (matrix.stored()[:: 1 + n_rows // _SAMPLE] != 0).mean() > _DENSEST
    ):
        return matrix

    def in_parts(function: Callable[[int, int], None]) -> None:
        team.map(lambda bounds: function(*bounds), list(pairwise(matrix.split_rows(team.size))))

    indptr = np.zeros(n_rows + 1, np.uint64)
    in_parts(lambda start, stop: kernels.count_nonzeros(X, start, stop, indptr[1:]))
    size = int(np.cumsum(indptr, out=indptr)[-1])
    dtype = np.dtype(float_type(matrix.dtype))
    if size > _DENSEST * matrix.size or size * (4 + dtype.itemsize) > max(SMALL_COPY, matrix.nbytes / 3):
        return matrix
    data, indices = np.empty(size, dtype), np.empty(size, np.uint32)
    in_parts(lambda start, stop: kernels.compress(X, start, stop, indptr, data, indices))
    data.flags.writeable = indices.flags.writeable = False
    return Matrix(Csr(data, indices, indptr), matrix.shape, dtype)


def without_empty_columns(X: Any) -> tuple[np.ndarray, Any]:
    """The columns in which a CSR matrix stores anything, or else its first, and the matrix in those."""
    indices, stored = X.indices[: X.indptr[-1]].astype(np.intp), np.zeros(X.shape[1], bool)
    stored[indices if len(indices) else 0] = True
    used, places = stored.nonzero()[0], np.empty(X.shape[1], X.indices.dtype)
    if len(used) == X.shape[1]:
        return used, X
    places[used] = np.arange(len(used))
    return used, sparse.csr_array(
        (X.data[: len(indices)], places.take(indices), X.indptr), (X.shape[0], len(used))
    )
