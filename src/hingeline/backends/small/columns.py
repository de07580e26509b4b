"""Sums and products over a float64 X, dense or CSR."""

from typing import Any

import numpy as np
from scipy import sparse

from hingeline.problem.sums import ColumnSums, Peak


def read(X: Any, view: Any) -> Any:
    """X under a storage's shift, factor and moderation (matrix/storage.py)."""
    if view.plain:
        return X
    dense = isinstance(X, np.ndarray)
    stored, columns = (X, slice(None)) if dense else (X.data, X.indices)
    values = (stored - view.shift[columns]) * view.factor[columns]
    if len(view.limit):
        moderation = view.moderation[:, None] if dense else view.moderation.repeat(np.diff(X.indptr))
        values *= np.where(np.abs(stored) > view.limit[columns], moderation, 1.0)
    return values if dense else sparse.csr_array((values, X.indices, X.indptr), X.shape)


@np.errstate(all="ignore")  # whoever asks for these sums checks them
def sums(X: Any, weights: np.ndarray, all_real: bool) -> ColumnSums:
    dense = isinstance(X, np.ndarray)
    values, u = (X, weights[:, None]) if dense else (X.data, weights.repeat(np.diff(X.indptr)))
    sizes = np.abs(values) if all_real else np.abs(values) * (u > 0)
    nonzero = np.sign(sizes)
    logs = np.frexp(sizes)[1] - nonzero
    if dense:
        ones, largest = np.ones(len(X)), Peak(np.maximum.reduce(sizes))
        return ColumnSums(weights.dot(X), weights.dot(X * X), ones.dot(nonzero), ones.dot(logs), largest)
    weighted, largest = u * values, Peak(np.zeros(X.shape[1]))
    np.maximum.at(largest.values, X.indices, sizes)
    totals = (
        np.bincount(X.indices, each, X.shape[1]) for each in (weighted, weighted * values, nonzero, logs)
    )
    return ColumnSums._make([*(total.astype(float, copy=False) for total in totals), largest])


@np.errstate(all="ignore")
def squared_norms(X: Any) -> np.ndarray:
    if isinstance(X, np.ndarray):
        return np.vecdot(X, X)
    return np.bincount(np.arange(X.shape[0]).repeat(np.diff(X.indptr)), X.data**2, X.shape[0])


def scores(X: Any, W: np.ndarray) -> np.ndarray:
    """``W X'``"""
    return W.dot(X.T) if isinstance(X, np.ndarray) else np.array([X @ w for w in W])


def combine(coefficients: np.ndarray, X: Any) -> Any:
    """``coefficients X``"""
    if isinstance(X, np.ndarray):
        return coefficients.dot(X)
    lengths = np.diff(X.indptr)
    return [np.bincount(X.indices, line.repeat(lengths) * X.data, X.shape[1]) for line in coefficients]
