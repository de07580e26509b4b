"""Rows in partitions: they, their labels and their multipliers never come together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hingeline.backends.cpu.rows import ShardedRows
from hingeline.backends.cpu.shard import Shard, Step
from hingeline.backends.dask.hosts import Partition, available_hosts
from hingeline.backends.dask.multipliers import LazyMultipliers
from hingeline.backends.dask.shards import ClusterShards
from hingeline.matrix import canonical_matrix
from hingeline.problem.form import NO_FORM, Form
from hingeline.problem.objective import Objective
from hingeline.problem.problem import Problem
from hingeline.threads import Team


class Block(NamedTuple):
    """Checked rows, of which a partition yields any number. The labels index the block's own classes."""

    X: Any
    classes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class _Contents(NamedTuple):
    """What a shard tells of itself before the classes are known."""

    place: tuple[int, int]
    classes: np.ndarray
    weights: np.ndarray  # of each class, as are the sizes
    sizes: np.ndarray
    n_rows: int
    n_entries: int
    dense: bool


@dataclass
class Partitions:
    partitions: Sequence[Partition]  # each reads to ``Block``s
    n_features: int
    # From the classes and their total weights to each one's factor, and whether it is kept.
    weigh_classes: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    keep_multipliers: bool = False

    @contextmanager
    def open(self, objective: Objective, team: Team, compress: bool) -> Iterator[Problem]:
        sources = [Partition(_shards, (n, read, *rest)) for n, (read, rest) in enumerate(self.partitions)]
        with ClusterShards(sources, available_hosts(team)) as shards:
            parts = shards.total(Step(_contents))
            if not parts:
                raise ValueError("X has no rows, so there is nothing to fit.")
            classes, indices = np.unique(np.concatenate([p.classes for p in parts]), return_inverse=True)
            totals = np.bincount(indices, np.concatenate([part.weights for part in parts]))
            sizes = np.bincount(indices, np.concatenate([part.sizes for part in parts])).astype(np.intp)
            factors, kept = self.weigh_classes(classes, totals)
            form, penalty = objective.parts(int(kept.sum()))
            bounds = np.cumsum([0, *(part.n_rows for part in parts)]).tolist()
            layout = {part.place: extent for part, *extent in zip(parts, bounds, bounds[1:], strict=False)}
            indices = kept * (kept.cumsum() - 1)
            shards.total(Step(_begin, answers=False), form, classes, factors, indices, layout)
            n_entries, dense = sum(part.n_entries for part in parts), all(part.dense for part in parts)
            rows = ClusterRows(shards, form, [part.place[0] for part in parts if self.keep_multipliers])
            sizes, total, shape = sizes[kept], float(totals @ factors), (bounds[-1], self.n_features)
            problem = Problem(
                form, penalty, rows, team, classes[kept], sizes, total, *shape, n_entries, dense
            )
            problem.set_units(objective.standardize)
            yield problem


@dataclass
class ClusterRows(ShardedRows):
    shards: ClusterShards
    form: Form
    kept: list[int]  # the partitions whose multipliers should outlast the fit

    def multipliers(self) -> LazyMultipliers | None:
        return LazyMultipliers.of(self.shards, self.form, self.kept) if self.kept else None


@dataclass(kw_only=True)
class _PartitionShard(Shard):
    contents: _Contents


def _shards(number: int, read: Callable[..., Iterable[Block]], *arguments: Any) -> Iterator[Shard]:
    for index, (X, classes, labels, weights) in enumerate(read(*arguments)):
        matrix, n_rows = canonical_matrix(X), len(labels)
        totals, sizes = np.bincount(labels, weights), np.bincount(labels, weights > 0).astype(np.intp)
        contents = _Contents((number, index), classes, totals, sizes, n_rows, matrix.size, matrix.is_dense)
        yield _PartitionShard(**vars(Shard.of(NO_FORM, matrix, labels, weights)), contents=contents)


def _contents(shard: _PartitionShard) -> list[_Contents]:
    return [shard.contents]


def _begin(
    shard: _PartitionShard,
    form: Form,
    classes: np.ndarray,
    factors: np.ndarray,
    indices: np.ndarray,
    layout: dict[tuple[int, int], list[int]],
) -> None:
    """Number the shard's classes and rows as the whole data's, and give it multipliers."""
    contents = shard.contents
    first, end = layout.get(contents.place, (0, 0))
    if end - first != contents.n_rows or not np.isin(contents.classes, classes).all():
        raise ValueError(f"Partition {contents.place[0]} has changed since the fit began.")
    own = np.searchsorted(classes, contents.classes)
    if (factors != 1).any():
        shard.weights *= factors[own][shard.labels]
    shard.labels[:] = indices[own][shard.labels]
    vars(shard).update(vars(Shard.of(form, shard.matrix, shard.labels, shard.weights)), first_row=first)
