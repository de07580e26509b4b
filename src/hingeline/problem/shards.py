"""Rows in shards, and the one way to compute on them: run a step on each, and add up the small results.

A step is a module-level function ``step(shard, *arguments)``. It may change its shard, never its arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from hingeline.matrix import Matrix
from hingeline.problem.form import Examples, Form
from hingeline.threads import Team

Sum = TypeVar("Sum")


@dataclass
class Shard:
    """A range of rows. Arrays are indexed by row number in ``matrix``, so threads' shards share them."""

    form: Form
    matrix: Matrix
    labels: np.ndarray
    weights: np.ndarray
    rows: slice
    alpha: np.ndarray  # (columns, rows), as are the next two
    violations: np.ndarray  # of the model that was scanned last
    certified: np.ndarray  # the multipliers behind the best dual bound
    first_row: int = 0  # the caller's number for row 0 of the matrix
    work: Any = None  # whatever the solver keeps between steps

    @classmethod
    def of(cls, form: Form, matrix: Matrix, labels: np.ndarray, weights: np.ndarray) -> "Shard":
        shape = form.n_columns, len(labels)
        arrays = np.zeros(shape), np.empty(shape), np.zeros(shape)
        return cls(form, matrix, labels, weights, slice(0, len(labels)), *arrays)

    @property
    def data(self) -> Examples:
        return Examples(self.matrix.storage, self.labels, self.weights)


@dataclass
class Peak:
    """Values of which shards report the largest, not the sum."""

    values: Any

    def __add__(self, other: "Peak") -> "Peak":
        return Peak(np.maximum(self.values, other.values))


def add(first: Any, second: Any) -> Any:
    """Two shards' results as one: tuples add field by field, and lists join."""
    if isinstance(first, tuple):
        return tuple.__new__(type(first), map(add, first, second))
    return None if first is None else first + second


class Shards(Protocol):
    team: Team

    def total(self, step: Callable[..., Sum], *arguments: Any, work: float = np.inf) -> Sum:
        """The sum of a step's results, in a fixed order. ``work`` estimates its multiplications."""


class ThreadShards:
    """Rows in memory, one shard for each thread."""

    def __init__(self, whole: Shard, team: Team, parts: int) -> None:
        self.team, self._whole = team, whole
        bounds = whole.matrix.split_rows(parts)
        self.parts = [replace(whole, rows=slice(*pair)) for pair in pairwise(bounds)]

    @property
    def whole(self) -> Shard:
        """All rows as one shard, for the methods that only work in memory."""
        return replace(self._whole, matrix=self.parts[0].matrix)

    def total(self, step: Callable[..., Sum], *arguments: Any, work: float = np.inf) -> Sum:
        if len(self.parts) == 1:
            return step(self.parts[0], *arguments)
        return reduce(add, self.team.map(lambda shard: step(shard, *arguments), self.parts, work))
