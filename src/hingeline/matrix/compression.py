"""Dense tables that are mostly zeros, such as one-hot columns, are quicker to read as CSR."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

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
