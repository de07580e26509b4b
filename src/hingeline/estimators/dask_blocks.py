"""The estimators' checks and predictions, applied to each block of a Dask collection."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from hingeline.backends.dask.blocks import aligned_blocks, example_row, map_rows, plain_block, sum_blocks
from hingeline.backends.dask.hosts import Partition
from hingeline.backends.dask.partitions import Block, Partitions
from hingeline.estimators.sparse_structure import check_structure
from hingeline.estimators.validation import (
    as_labels,
    check_features,
    check_labels,
    check_weights,
    encode_labels,
    weigh_classes,
)


def collection_data(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Partitions:
    """A Dask array or data frame as training data."""
    if y is None:
        check_labels(estimator, X, y)
    check_features(estimator, example_row(X), reset=True)
    blocks = aligned_blocks(X, y=y, sample_weight=sample_weight)
    partitions = [Partition(_read, (n, estimator.n_features_in_, *parts)) for n, parts in enumerate(blocks)]
    return partitioned_data(estimator, partitions, keep_multipliers=True)


def partitioned_data(
    estimator: Any, partitions: Sequence[Partition], *, keep_multipliers: bool
) -> Partitions:
    if estimator.probability:
        raise ValueError("Probabilities need cross-validation, which works in memory only. Fit without them.")
    weigh = partial(weigh_classes, estimator.class_weight)
    return Partitions(partitions, estimator.n_features_in_, weigh, keep_multipliers)


def as_block(X: Any, y: np.ndarray, sample_weight: Any) -> Block:
    return Block(X, *encode_labels(y), check_weights(X, sample_weight))


def lazily(estimator: Any, method: Callable[[Any, Any], np.ndarray], X: Any) -> Any:
    """``method(estimator, block)`` for each block of X, when that is computed."""
    row, model = _detached(estimator, X)
    return map_rows(partial(method, model), X, method(model, row)[:0])


def accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """``score``, with only two numbers from each partition."""
    right, total = sum_blocks(partial(_hits, _detached(estimator, X)[1]), X, y=y, sample_weight=sample_weight)
    if not total:
        raise ValueError("X has no rows with any weight, so there is nothing to score.")
    return float(right / total)


def _read(number: int, width: int, X: Any, y: Any, sample_weight: Any) -> Iterator[Block]:
    try:
        for name, vector in ("y", y), ("sample_weight", sample_weight):
            if vector is not None and len(vector) != X.shape[0]:
                raise ValueError(f"X has {X.shape[0]:,} rows, but {name} has {len(vector):,}.")
        if X.shape[0]:
            if sparse.issparse(X):
                check_structure(X)
            X = check_array(plain_block(X), accept_sparse="csr", ensure_all_finite=False)
            if X.shape[1] != width:
                raise ValueError(f"X has {X.shape[1]:,} features, where {width:,} are expected.")
            yield as_block(X, check_labels(None, X, y), sample_weight)
    except ValueError as error:
        raise ValueError(f"Partition {number}: {error}") from None


def _detached(estimator: Any, X: Any) -> tuple[Any, Any]:
    """A row like X's, and the estimator as it is now, for tasks to share. X's columns must be the model's."""
    check_is_fitted(estimator)
    check_features(estimator, row := example_row(X), reset=False)
    model = copy.copy(estimator)
    vars(model).pop("_multipliers", None)
    return row, copy.deepcopy(model)


def _hits(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    weights = check_weights(X, sample_weight) if X.shape[0] else np.empty(0)
    if not weights.any():
        return 0.0, 0.0
    predicted = model.predict(plain_block(X))
    return accuracy_score(as_labels(y), predicted, normalize=False, sample_weight=weights), weights.sum()
