"""LinearSVM's fit on partitions: the rows, their labels and their multipliers never come together."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from hingeline.backends.dask.hosts import Partition, available_hosts
from hingeline.backends.dask.shards import ClusterShards
from hingeline.estimators.certified import CertifiedClassifier
from hingeline.estimators.dask_blocks import aligned_blocks, example_row, plain_block
from hingeline.estimators.lazy_multipliers import LazyMultipliers
from hingeline.estimators.validation import (
    check_features,
    check_labels,
    check_weights,
    encode_labels,
    kept_indices,
    weigh_classes,
)
from hingeline.matrix import as_matrix
from hingeline.problem.certificate import Certificate
from hingeline.problem.form import Form
from hingeline.problem.problem import Problem
from hingeline.problem.shards import Shard
from hingeline.solvers.driver import solve
from hingeline.solvers.report import Report
from hingeline.threads import team

Block = tuple[Any, np.ndarray, np.ndarray | None]  # X, y and the sample weights


class _Contents(NamedTuple):
    """What a shard tells of itself before the classes are known. Until then, it is the shard's ``work``."""

    place: tuple[int, int]
    classes: np.ndarray
    weights: np.ndarray  # of each class, as are the sizes
    sizes: np.ndarray
    n_rows: int
    n_entries: int
    dense: bool


class Solution(NamedTuple):
    certificate: Certificate
    report: Report
    classes: np.ndarray
    multipliers: LazyMultipliers | None


def solve_collection(
    estimator: CertifiedClassifier, X: Any, y: Any, sample_weight: Any, began: float
) -> Solution:
    """Solve on a Dask array or data frame."""
    if y is None:
        check_labels(estimator, X, y)
    check_features(estimator, example_row(X), reset=True)
    width = estimator.n_features_in_
    blocks = aligned_blocks(X, y=y, sample_weight=sample_weight)
    partitions = [Partition(_read_block, (n, width, *parts)) for n, parts in enumerate(blocks)]
    return solve_partitions(estimator, partitions, began, with_multipliers=True)


def solve_partitions(
    estimator: CertifiedClassifier,
    partitions: Sequence[Partition],
    began: float,
    with_multipliers: bool = False,
) -> Solution:
    """Each partition reads through ``shards_of``. The estimator's ``n_features_in_`` must be set."""
    if estimator.probability:
        raise ValueError("Probabilities need cross-validation, which works in memory only. Fit without them.")
    with (
        team(estimator.n_jobs) as threads,
        ClusterShards(partitions, available_hosts(threads), threads) as shards,
    ):
        parts = shards.total(_contents)
        problem, classes = _problem(estimator, shards, parts)
        start = estimator._warm_model(problem, classes)
        certificate, report = solve(problem, estimator._settings(), start, began)
        filled = [part.place[0] for part in parts]
        multipliers = LazyMultipliers.of(shards, problem.form, filled) if with_multipliers else None
    estimator.temperature_ = None
    return Solution(certificate, report, classes, multipliers)


def shards_of(number: int, blocks: Iterable[Block]) -> Iterator[Shard]:
    """A shard for each block of partition ``number``. Its labels index its own classes for now."""
    for index, (X, y, sample_weight) in enumerate(blocks):
        matrix, weights = as_matrix(X), check_weights(X, sample_weight)
        rows = slice(0, len(y))
        if matrix.has_repeated_entries(rows):
            matrix = as_matrix(sparse.coo_array(X).tocsr())
        classes, labels = encode_labels(y)
        totals, sizes = np.bincount(labels, weights), np.bincount(labels, weights > 0).astype(np.intp)
        contents = _Contents((number, index), classes, totals, sizes, len(y), matrix.size, matrix.is_dense)
        unsized: Any = None
        yield Shard(unsized, matrix, labels, weights, rows, unsized, unsized, unsized, work=contents)


def _read_block(number: int, width: int, X: Any, y: Any, sample_weight: Any) -> Iterator[Shard]:
    try:
        for name, vector in ("y", y), ("sample_weight", sample_weight):
            if vector is not None and len(vector) != X.shape[0]:
                raise ValueError(f"X has {X.shape[0]:,} rows, but {name} has {len(vector):,}.")
        if X.shape[0]:
            X = check_array(plain_block(X), accept_sparse="csr", ensure_all_finite=False)
            if X.shape[1] != width:
                raise ValueError(f"X has {X.shape[1]:,} features, where {width:,} are expected.")
            yield from shards_of(number, [(X, check_labels(None, X, y), sample_weight)])
    except ValueError as error:
        raise ValueError(f"Partition {number}: {error}") from None


def _problem(
    estimator: CertifiedClassifier, shards: ClusterShards, parts: list[_Contents]
) -> tuple[Problem, np.ndarray]:
    if not parts:
        raise ValueError("X has no rows, so there is nothing to fit.")
    classes, indices = encode_labels(np.concatenate([part.classes for part in parts]))
    totals = np.bincount(indices, np.concatenate([part.weights for part in parts]))
    sizes = np.bincount(indices, np.concatenate([part.sizes for part in parts])).astype(np.intp)
    factors, kept = weigh_classes(estimator.class_weight, classes, totals)
    form = estimator._form(int(kept.sum()), estimator.C)
    bounds = np.cumsum([0, *(part.n_rows for part in parts)]).tolist()
    layout = {part.place: extent for part, *extent in zip(parts, bounds, bounds[1:], strict=False)}
    shards.total(_begin, form, classes, factors, kept_indices(kept), layout)
    n_entries, dense = sum(part.n_entries for part in parts), all(part.dense for part in parts)
    width, total = estimator.n_features_in_, float(totals @ factors)
    problem = Problem(form, estimator._penalty(), shards, width, n_entries, dense, sizes[kept], total)
    problem.n_rows = bounds[-1]
    problem.set_units(bool(estimator.standardize))
    return problem, classes[kept]


def _contents(shard: Shard) -> list[_Contents]:
    return [shard.work]


def _begin(
    shard: Shard,
    form: Form,
    classes: np.ndarray,
    factors: np.ndarray,
    indices: np.ndarray,
    layout: dict[tuple[int, int], list[int]],
) -> None:
    """Number the shard's classes and rows as the whole data's, and give it multipliers."""
    contents = shard.work
    first, end = layout.get(contents.place, (0, 0))
    if end - first != contents.n_rows or not np.isin(contents.classes, classes).all():
        raise ValueError(f"Partition {contents.place[0]} has changed since the fit began.")
    own = np.searchsorted(classes, contents.classes)
    if (factors != 1).any():
        shard.weights *= factors[own][shard.labels]
    shard.labels[:] = indices[own][shard.labels]
    vars(shard).update(vars(Shard.of(form, shard.matrix, shard.labels, shard.weights)), first_row=first)
