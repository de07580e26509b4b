"""Refuse a sparse matrix that points outside itself. SciPy's own routines would read or write there.

SciPy's ``check_format`` changes the matrix, and takes several times as long as scoring a row.
"""

from typing import Any

import numpy as np

_UNSIGNED = {np.dtype(np.int32): np.uint32, np.dtype(np.int64): np.uint64}
_FEW = 1000


def check_structure(X: Any) -> None:
    """For a two-dimensional SciPy matrix. Formats without index arrays are checked once they are CSR."""
    layout, (n_rows, n_columns) = X.format, X.shape
    if layout == "csr":
        _check_compressed(X, n_rows, n_columns)
    elif layout == "csc":
        _check_compressed(X, n_columns, n_rows)
    elif layout == "bsr":
        _check_compressed(X, n_rows // X.blocksize[0], n_columns // X.blocksize[1])
    elif layout == "coo":
        _check_indices(X.row, n_rows)
        _check_indices(X.col, n_columns)


def _check_compressed(X: Any, n_lines: int, width: int) -> None:
    indptr, indices = X.indptr, X.indices
    if (
        len(indptr) != n_lines + 1
        or indptr.item(0) != 0
        or not 0 <= (stored := indptr.item(-1)) <= min(len(indices), len(X.data))
        or (n_lines > 1 and np.count_nonzero(indptr[1:] < indptr[:-1]))
    ):
        raise ValueError("X is a malformed sparse matrix: its indptr must rise from 0 to its entries' count.")
    _check_indices(indices[:stored], width)


def _check_indices(indices: np.ndarray, width: int) -> None:
    if len(indices) == 0:
        return
    # Read as unsigned, a negative index is huge, so one pass finds both faults.
    unsigned = indices.view(_UNSIGNED[indices.dtype]) if indices.dtype in _UNSIGNED else indices.astype("u8")
    # argmax starts up sooner than max, but copies an array that is read-only.
    largest = unsigned.item(unsigned.argmax()) if len(indices) < _FEW else int(unsigned.max())
    if largest >= width or (largest >= 2**31 and indices.min() < 0):
        raise ValueError(
            f"X is a malformed sparse matrix: it has the index {indices[unsigned.argmax()]}, "
            f"outside 0 to {width - 1}."
        )
