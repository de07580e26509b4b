"""Dropout and batch norm, as changes to a copy of some rows.

The model stays in the user's units. Batch norm maps a batch onto the running mean and variance, which gives
the scores that a model of normalised inputs would give, with nothing left to fold in afterwards.
"""

from typing import Any

import numpy as np
from scipy import sparse

from hingeline.solvers.minibatch.moments import statistics
from hingeline.solvers.minibatch.state import CENTRE, Method, StreamStats


def noisy_copy(
    X: Any,
    rows: np.ndarray,
    weights: np.ndarray,
    moments: StreamStats,
    method: Method,
    random: np.random.Generator,
) -> Any:
    """``X[rows]`` as training sees it. For sparse rows the running statistics are the batch's."""
    copy = X[rows].astype(np.float64, copy=False)
    if sparse.issparse(X):
        copy.sum_duplicates()
    elif method.batch_norm:
        copy, running = np.ascontiguousarray(copy), statistics(moments)
        n_full, rest = divmod(len(rows), method.batch_size)
        for part, count in ((slice(len(rows) - rest), n_full), (slice(len(rows) - rest, None), min(rest, 1))):
            if count:
                batches = copy[part].reshape(count, -1, X.shape[1])
                normalise(batches, weights[part].reshape(count, -1), *running, method)
    if method.dropout > 0:
        centred = method.batch_norm and method.form.bias
        drop_out(copy, method.dropout, moments.columns[:, CENTRE] if centred else None, random)
    return copy


def drop_out(rows: Any, rate: float, zero: np.ndarray | None, random: np.random.Generator) -> None:
    """In place, set each stored input to `zero` at this rate, and rescale the rest to keep the mean."""
    values = rows.data if sparse.issparse(rows) else rows
    if zero is not None:
        zero = zero[rows.indices] if sparse.issparse(rows) else zero
        values -= zero
    values *= random.random(values.shape, np.float32) >= rate
    values *= 1 / (1 - rate)
    if zero is not None:
        values += zero


def normalise(
    batches: np.ndarray, weights: np.ndarray, mean: np.ndarray, variance: np.ndarray, method: Method
) -> None:
    """In place, give each of the dense `batches`, of shape (batches, rows, d), this mean and variance.

    The running statistics count as some rows of each batch. Without them a batch of one row, or of one class,
    would be normalised to nothing, and a rare feature would have no variance.
    """
    shares = (weights / (weights.sum(axis=1, keepdims=True) + method.tuning.running_rows))[:, np.newaxis]
    batches -= mean
    offsets = shares @ batches
    pooled = shares @ batches**2 + (1 - shares.sum(axis=2, keepdims=True)) * variance - offsets**2
    batches -= offsets if method.form.bias else -mean
    batches *= np.sqrt(np.divide(variance, pooled, out=np.ones_like(pooled), where=pooled > 0))
    if method.form.bias:
        batches += mean
