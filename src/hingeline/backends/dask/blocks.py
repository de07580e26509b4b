"""Dask arrays and data frames as matching blocks of rows, and predictions that stay lazy."""

from collections.abc import Callable
from operator import call
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy import sparse

from hingeline.backends.dask.hosts import shared


def example_row(X: Any) -> Any:
    """A row of zeros with X's columns, for the checks and the questions that need no data."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D Dask array or a data frame for X, got {X.ndim} dimension(s).")
    if not isinstance(X, da.Array):
        if texts := [name for name, dtype in X.dtypes.items() if dtype.kind not in "fiub"]:
            raise ValueError(f"X's columns must hold numbers, and these do not: {texts}.")
        return type(X._meta)(np.zeros((1, len(X.columns))), columns=X.columns)
    if np.isnan(X.shape[1]):
        raise ValueError("The number of X's columns is unknown. Call X.compute_chunk_sizes() first.")
    return sparse.csr_array((1, X.shape[1]))


def plain_block(block: Any) -> Any:
    """Any sparse block as SciPy's CSR; a dense one as it is."""
    return block.tocsr() if hasattr(block, "tocsr") else block


def aligned_blocks(X: Any, **vectors: Any) -> list[tuple[Any, ...]]:
    """For each partition of X, its delayed block and those of the vectors, which may be None or in memory."""
    X = _whole_rows(X)
    given = [vector for vector in vectors.values() if vector is not None]
    if not all(dask.is_dask_collection(vector) and _in_step(X, vector) for vector in given):
        lengths = _lengths(X)
        vectors = {name: _cut(name, vector, lengths) for name, vector in vectors.items()}
    columns = [[None] * X.npartitions if part is None else _blocks(part) for part in (X, *vectors.values())]
    return list(zip(*columns, strict=True))


def map_rows(function: Callable[[Any], np.ndarray], X: Any, empty: np.ndarray) -> da.Array:
    """A function of each block of X, lazily. ``empty`` is its result for no rows."""
    once = shared(function)
    if not isinstance(X, da.Array):
        parts = (dask.delayed(_apply)(block, once, empty) for block in _blocks(X))
        return da.concatenate([da.from_delayed(p, (np.nan, *empty.shape[1:]), meta=empty) for p in parts])
    X = _whole_rows(X)
    layout = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
    return X.map_blocks(_apply, once, empty, meta=empty, **layout)


def sum_blocks(function: Callable[..., Any], X: Any, **vectors: Any) -> np.ndarray:
    once = shared(function)
    return np.sum(dask.compute(*(dask.delayed(call)(once, *p) for p in aligned_blocks(X, **vectors))), axis=0)


def _apply(block: Any, function: Callable[[Any], np.ndarray], empty: np.ndarray) -> np.ndarray:
    return function(plain_block(block)) if block.shape[0] else empty


def _whole_rows(X: Any) -> Any:
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.ndim == 2 and X.numblocks[1] > 1 else X


def _blocks(collection: Any) -> list[Any]:
    if isinstance(collection, da.Array):
        return list(collection.to_delayed().ravel())
    # Optimised apart, a frame and its column of labels would have their partitions merged differently.
    return list(collection.to_delayed(optimize_graph=False))


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    known = isinstance(collection, da.Array) and not np.isnan(collection.shape[0])
    return collection.chunks[0] if known else None


def _in_step(X: Any, vector: Any) -> bool:
    """Whether the partitions pair up. Those of unknown length are taken to, and are checked when read."""
    return bool(X.npartitions == vector.npartitions and _known_lengths(X) == _known_lengths(vector))


def _lengths(collection: Any) -> tuple[int, ...]:
    return _known_lengths(collection) or dask.compute(*(block.shape[0] for block in _blocks(collection)))


def _cut(name: str, vector: Any, lengths: tuple[int, ...]) -> da.Array | None:
    if vector is None:
        return None
    if not dask.is_dask_collection(vector):
        vector = np.asarray(vector)
        vector = da.from_array(np.full(sum(lengths), vector) if vector.ndim == 0 else vector, -1, name=False)
    elif not isinstance(vector, da.Array):
        vector = vector.to_dask_array(lengths=True)
    elif _known_lengths(vector) is None:
        vector = vector.copy().compute_chunk_sizes()
    if vector.shape[0] != sum(lengths):
        raise ValueError(f"X has {sum(lengths):,} rows, but {name} has {vector.shape[0]:,}.")
    return vector.rechunk((lengths, *vector.shape[1:]))
