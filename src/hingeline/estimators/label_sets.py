"""The kinds of Y that ``MultiLabelSVM`` takes, to and from a sparse 0/1 matrix."""

from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.estimators.sparse_structure import check_structure
from hingeline.estimators.validation import as_labels, is_dask

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_KINDS = "Y must be a 0/1 matrix with a column for each label, or a list of labels for each row"


def read_labels(Y: Any, n_rows: int, kind: str | None = None) -> tuple[sparse.csc_array, np.ndarray, str]:
    """Y as rows by labels, the labels' names, and Y's kind: "sparse", "dense" or "lists".

    Lists that could be a matrix, being equally long and of 0 and 1 only, are one unless ``kind`` is "lists".
    """
    if Y is None:
        raise ValueError("MultiLabelSVM requires y to be passed, but the target y is None.")
    Y = Y.compute() if is_dask(Y) else Y
    if getattr(Y, "ndim", len(getattr(Y, "shape", ()))) == 2:
        matrix, kind = _from_matrix(Y), "sparse" if sparse.issparse(Y) else "dense"
        names = np.arange(matrix.shape[1])
    else:
        matrix, names, kind = _from_lists(Y, kind)
    if matrix.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but Y has {matrix.shape[0]:,}.")
    return matrix, names, kind


def true_labels(model: Any, Y: Any, n_rows: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Y with a fitted model's columns, and each row's count of labels that the model lacks."""
    matrix, names, kind = read_labels(Y, n_rows, model._kind)
    count, places = len(model.classes_), np.arange(len(names))
    if kind == "lists":
        columns = {name: k for k, name in enumerate(model.classes_.tolist())}
        places = np.array([columns.get(name, -1) for name in names.tolist()], np.intp)
    elif len(names) != count:
        raise ValueError(f"Y has {len(names):,} columns, but the model has {count:,} labels.")
    rows, found = matrix.nonzero()
    known = places[found] >= 0
    aligned = sparse.csr_array((known[known], (rows[known], places[found[known]])), shape=(n_rows, count))
    return aligned, np.bincount(rows[~known], minlength=n_rows)


def in_kind(matrix: sparse.csr_array, names: np.ndarray, kind: str) -> Any:
    if kind == "lists":
        labels = names[matrix.indices].tolist()
        return [labels[start:stop] for start, stop in pairwise(matrix.indptr.tolist())]
    return matrix if kind == "sparse" else matrix.toarray()


def _from_matrix(Y: Any) -> sparse.csc_array:
    if sparse.issparse(Y):
        check_structure(Y)
        matrix = sparse.csc_array(Y, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        values = matrix.data
    else:
        if np.ma.is_masked(Y):
            raise ValueError(f"{_KINDS}, but some of its values are masked.")
        Y = np.asarray(Y)
        try:
            places = (Y != 0).nonzero()
        except TypeError:  # pandas' NA
            raise ValueError(f"{_KINDS}, but some of its values are missing.") from None
        matrix, values = sparse.csc_array((np.ones(len(places[0]), bool), places), shape=Y.shape), Y[places]
    if len(wrong := values[values != 1]):
        raise ValueError(f"{_KINDS}, but this matrix holds {wrong[:1].tolist()[0]!r}.")
    return matrix


def _from_lists(Y: Any, kind: str | None) -> tuple[sparse.csc_array, np.ndarray, str]:
    if sparse.issparse(Y) or not np.iterable(Y):
        raise ValueError(f"{_KINDS}.")
    rows = Y.to_list() if hasattr(Y, "to_list") else list(Y)
    for number, row in enumerate(rows):
        if not isinstance(row, _COLLECTIONS):
            raise ValueError(
                f"{_KINDS}, but row {number} is {row!r}. Write [] for no label; for exactly one class a row, "
                "use hingeline.LinearSVM."
            )
    lengths, cells = np.fromiter(map(len, rows), np.intp), np.fromiter(chain.from_iterable(rows), object)
    if all(isinstance(cell, float | np.floating) for cell in cells):
        cells = cells.astype(np.float64)
    names, columns = np.unique(as_labels(cells), return_inverse=True)
    even = len(cells) and lengths.min() == lengths.max() > 1 and not isinstance(rows[0], set | frozenset)
    if even and kind != "lists" and set(names.tolist()) <= {0, 1}:
        return _from_matrix(names[columns].reshape(len(rows), -1)), np.arange(lengths[0]), "dense"
    places = np.repeat(np.arange(len(rows)), lengths), columns
    matrix = sparse.csc_array((np.ones(len(cells), bool), places), shape=(len(rows), len(names)))
    return matrix, names, "lists"
