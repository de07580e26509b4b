"""A few constraints, copied out of the rows for work that needs them side by side."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hingeline.problem.form import Form


class CopiedConstraints(NamedTuple):
    """Each field has one entry for each constraint."""

    rows: np.ndarray
    outputs: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    alpha: np.ndarray
    held: np.ndarray  # what counts against its cap: its own multiplier, or its row's sum
    X: Any  # some columns of its row; dense or CSR

    @classmethod
    def joined(cls, parts: list["CopiedConstraints"]) -> "CopiedConstraints":
        *vectors, X = zip(*parts, strict=True)
        stacked = sparse.vstack([*map(sparse.csr_array, X)]) if any(map(sparse.issparse, X)) else np.vstack(X)
        return cls._make([*map(np.concatenate, vectors), stacked])


def constraint_matrix(form: Form, outputs: np.ndarray, labels: np.ndarray, X: Any) -> sparse.csr_array:
    """The lines of A for the rows X. Its columns are those of a flattened model that is as wide as X."""
    if sparse.issparse(X):
        values, columns, starts = X.data, X.indices, X.indptr
    else:  # SciPy's conversion would spend its time looking for zeros
        values, columns = X.ravel(), np.tile(np.arange(X.shape[1]), len(X))
        starts = np.arange(len(X) + 1) * X.shape[1]
    lengths, shape = np.diff(starts), (X.shape[0], form.n_outputs * X.shape[1])

    def part(output: np.ndarray) -> sparse.csr_array:
        signs = np.where(labels == output + form.first_class, 1.0, -1.0).repeat(lengths)
        offsets = (output.astype(np.int64) * X.shape[1]).repeat(lengths)
        return sparse.csr_array((signs * values, columns + offsets, starts), shape=shape)

    return part(outputs) + part(labels) if form.coupled else part(outputs)
