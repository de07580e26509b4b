"""``X @ coef.T + intercept`` in float64, with no compiled code and no copy of X."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

_BLOCK = 1 << 17  # numbers converted to float64 at a time
_GATHER_ADVANTAGE = 4  # fetching a weight by index costs about this many times copying one in order


def linear_scores(X: Any, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """One column of scores for each row of ``coef``. Raises if X holds NaN or infinity."""
    with np.errstate(invalid="ignore", over="ignore"):
        scores = _sparse_product(X, coef) if sparse.issparse(X) else _dense_product(X, coef)
    scores += intercept
    # A value that is not finite spoils every score of its row, so one column of scores tells.
    if not np.isfinite(scores[:, 0]).all():
        assert_all_finite(X.astype(np.float32) if X.dtype.kind == "V" else X, input_name="X")  # V: bfloat16
        raise ValueError("X holds values so large that their scores overflow.")
    return scores


def _dense_product(X: np.ndarray, coef: np.ndarray) -> np.ndarray:
    if X.dtype == np.float64:
        return X @ coef.T
    scores = np.empty((len(X), len(coef)))
    height = max(64, _BLOCK // X.shape[1])
    for start in range(0, len(X), height):
        np.matmul(X[start : start + height].astype(np.float64), coef.T, out=scores[start : start + height])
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
