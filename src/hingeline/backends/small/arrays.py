"""From the user's arrays to a problem on ``SmallRows``."""

from typing import Any

import numpy as np
from scipy import sparse

from hingeline.backends.cpu.arrays import Arrays
from hingeline.backends.small.rows import SmallRows
from hingeline.matrix import as_matrix
from hingeline.problem.objective import Objective
from hingeline.problem.problem import Problem
from hingeline.threads import Team

_DENSE_CELLS = 2**14  # with fewer, multiplying the zeros costs less than calling SciPy
_DENSE_SHARE = 0.1  # of the cells: likewise with more entries than this


def small_problem(data: Arrays, objective: Objective, team: Team) -> Problem:
    """Its columns are not yet measured."""
    labels, weights, classes = data[1:]
    form, penalty = objective.parts(len(classes))
    X = _float_copy(data.X)
    rows = SmallRows(form, X, matrix := as_matrix(X), labels, weights, team)
    sizes, extent = np.bincount(labels.take(rows.real)), (*matrix.shape, matrix.size, matrix.is_dense)
    return Problem(form, penalty, rows, team, classes, sizes, float(np.add.reduce(weights)), *extent)


def _float_copy(X: Any) -> Any:
    """Or X itself, if it is float64 with no entry stored twice."""
    if not sparse.issparse(X):
        return np.ascontiguousarray(X, np.float64)
    if X.shape[0] * X.shape[1] <= max(_DENSE_CELLS, X.nnz / _DENSE_SHARE):
        return X.astype(np.float64, copy=False).toarray()
    # On a new object, as SciPy caches whether a matrix is canonical, and a user may have changed it since.
    X = sparse.csr_array((X.data, X.indices, X.indptr), X.shape, np.float64)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
