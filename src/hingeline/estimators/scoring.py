"""``X @ coef.T + intercept`` in float64 with no copy of X, for dense or sparse weights; the best scores."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from hingeline.jit import lean_kernel, scalar_kernel
from hingeline.threads import team

Result = TypeVar("Result")

_BLOCK = 1 << 17  # numbers converted to float64 at a time, and scores held at a time
_GATHER_ADVANTAGE = 4  # fetching a weight by index costs about this many times copying one in order
_FEWEST_ROWS = 64  # in a block


def linear_scores(X: Any, coef: Any, intercept: np.ndarray) -> np.ndarray:
    """One column of scores for each row of ``coef``. Raises if X holds NaN or infinity."""
    with np.errstate(invalid="ignore", over="ignore"):
        if isinstance(coef, np.ndarray):
            scores = _sparse_product(X, coef) if sparse.issparse(X) else _dense_product(X, coef)
            # A value that is not finite spoils every score of its row, so one column of scores tells.
            finite = np.isfinite(scores[:, 0]).all()
        else:
            scores = (_both_sparse_product if sparse.issparse(X) else _dense_product)(X, coef.tocsc())
            finite = all(np.isfinite(block).all() for block in _values(X)) and np.isfinite(scores.sum())
    scores += intercept
    if not finite:
        for block in _values(X):
            assert_all_finite(block.astype(np.float64), input_name="X")
        raise ValueError("X holds values so large that their scores overflow.")
    return scores


def map_scores(
    function: Callable[[np.ndarray], Result], X: Any, coef: Any, intercept: np.ndarray, n_jobs: int | None
) -> list[Result]:
    """``function`` of the scores of each block of rows, so that those of all rows are never held."""
    height = max(_FEWEST_ROWS, _BLOCK // coef.shape[0])
    if X.shape[0] <= height:
        return [function(linear_scores(X, coef, intercept))]
    if sparse.issparse(coef):
        coef = coef.tocsc()
    elif sparse.issparse(X) and X.nnz * _GATHER_ADVANTAGE >= X.shape[1]:
        coef = np.asfortranarray(coef)  # or SciPy would transpose it for each block
    blocks = [slice(start, start + height) for start in range(0, X.shape[0], height)]
    with team(n_jobs) as threads:
        return threads.each(lambda rows: function(linear_scores(X[rows], coef, intercept)), blocks)


def best_scores(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns of each row's k highest scores, best first and ties in order, and those scores."""
    if k * k > 16 * scores.shape[1]:  # insertion would take longer than a sort
        columns = (-scores).argsort(axis=1, kind="stable")[:, :k].copy()
        return columns, np.take_along_axis(scores, columns, axis=1)
    columns, values = np.zeros((len(scores), k), np.intp), np.full((len(scores), k), -np.inf)
    _insert_best(np.ascontiguousarray(scores), columns, values)
    return columns, values


def _values(X: Any) -> Iterator[np.ndarray]:
    """All that X stores, a block at a time."""
    values, step = (X.data[: X.indptr[-1]], _BLOCK) if sparse.issparse(X) else (X, 1 + _BLOCK // X.shape[1])
    return (values[start : start + step] for start in range(0, len(values), step))


def _dense_product(X: Any, coef: Any) -> np.ndarray:
    if isinstance(X, np.ndarray) and X.dtype == np.float64 and X.flags.forc and isinstance(coef, np.ndarray):
        return X @ coef.T
    scores = np.empty((len(X), coef.shape[0]))
    height = max(_FEWEST_ROWS, _BLOCK // X.shape[1])
    for start in range(0, len(X), height):
        scores[start : start + height] = X[start : start + height].astype(np.float64, copy=False) @ coef.T
    return scores


def _sparse_product(X: Any, coef: np.ndarray) -> np.ndarray:
    stored = X.indptr[-1]
    if X.shape[0] == 1:
        return (coef[:, X.indices[:stored]] @ X.data[:stored])[np.newaxis]
    if len(coef) > 1 and stored * _GATHER_ADVANTAGE < X.shape[1]:
        # SciPy would transpose the whole model to score a few rows.
        coef = coef[:, X.indices[:stored]]
        X = sparse.csr_array((X.data[:stored], np.arange(stored), X.indptr), shape=(X.shape[0], stored))
    return X @ coef.T


def _both_sparse_product(X: Any, coef: Any) -> np.ndarray:
    scores, stored = np.zeros((X.shape[0], coef.shape[0])), X.indptr[-1]
    rows = X.indptr.astype(np.intp), X.indices[:stored].astype(np.intp), X.data[:stored].astype(np.float64)
    _add_columns(*rows, coef.indptr, coef.indices, coef.data, scores)
    return scores


@scalar_kernel
def _add_columns(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
) -> None:
    """scores += X @ coef.T, from the CSR arrays of X and the CSC arrays of coef"""
    for i in range(len(scores)):
        line = scores[i]
        for p in range(indptr[i], indptr[i + 1]):
            j, value = indices[p], values[p]
            for q in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                line[np.uint32(outputs[q])] += value * weights[q]


@lean_kernel
def _insert_best(scores: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    """Insert each row's scores into its sorted list of the best."""
    last = columns.shape[1] - 1
    for i in range(len(scores)):
        line, best, places = scores[i], values[i], columns[i]
        least = best[last]
        for j in range(len(line)):
            if line[j] > least:
                place = last
                while place > 0 and best[place - 1] < line[j]:
                    best[place], places[place] = best[place - 1], places[place - 1]
                    place -= 1
                best[place], places[place] = line[j], j
                least = best[last]
