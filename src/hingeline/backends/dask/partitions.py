"""Rows in partitions: they, their labels and their multipliers never come together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hingeline.backends.dask.hosts import Partition, available_hosts
from hingeline.backends.dask.multipliers import LazyMultipliers
from hingeline.backends.dask.shards import ClusterShards
from hingeline.matrix import canonical_matrix
from hingeline.problem.form import Form
from hingeline.problem.objective import Objective
from hingeline.problem.problem import Problem
from hingeline.problem.shards import Shard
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
    def open(self, objective: Objective, team: Team) -> Iterator[Problem]:
        sources = [Partition(_shards, (n, read, *rest)) for n, (read, rest) in enumerate(self.partitions)]
        with ClusterShards(sources, available_hosts(team), team) as shards:
            parts = shards.total(_contents)
            if not parts:
                raise ValueError("X has no rows, so there is nothing to fit.")
            classes, indices = np.unique(np.concatenate([p.classes for p in parts]), return_inverse=True)
            totals = np.bincount(indices, np.concatenate([part.weights for part in parts]))
            sizes = np.bincount(indices, np.concatenate([part.sizes for part in parts])).astype(np.intp)
            factors, kept = self.weigh_classes(classes, totals)
            form, penalty = objective.parts(int(kept.sum()))
            bounds = np.cumsum([0, *(part.n_rows for part in parts)]).tolist()
            layout = {part.place: extent for part, *extent in zip(parts, bounds, bounds[1:], strict=False)}
            shards.total(_begin, form, classes, factors, kept * (kept.cumsum() - 1), layout)
            n_entries, dense = sum(part.n_entries for part in parts), all(part.dense for part in parts)
            total = float(totals @ factors)
            problem = Problem(form, penalty, shards, self.n_features, n_entries, dense, sizes[kept], total)
            problem.n_rows, problem.classes = bounds[-1], classes[kept]
            problem.set_units(objective.standardize)
            self._filled = shards, [part.place[0] for part in parts]
            yield problem

    def multipliers(self, problem: Problem) -> LazyMultipliers | None:
        shards, numbers = self._filled
        return LazyMultipliers.of(shards, problem.form, numbers) if self.keep_multipliers else None


def _shards(number: int, read: Callable[..., Iterable[Block]], *arguments: Any) -> Iterator[Shard]:
    for index, (X, classes, labels, weights) in enumerate(read(*arguments)):
        matrix, n_rows = canonical_matrix(X), len(labels)
        totals, sizes = np.bincount(labels, weights), np.bincount(labels, weights > 0).astype(np.intp)
        contents = _Contents((number, index), classes, totals, sizes, n_rows, matrix.size, matrix.is_dense)
        unsized: Any = None
        yield Shard(
            unsized, matrix, labels, weights, slice(0, n_rows), unsized, unsized, unsized, work=contents
        )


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
