"""Rows in this process's memory, with one shard for each thread."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from hingeline.backends.cpu import evaluation
from hingeline.backends.cpu.rows import ShardedActiveSet, ShardedRows
from hingeline.backends.cpu.shard import Shard, Step, WorkingSetState, add
from hingeline.matrix import Matrix
from hingeline.problem.form import Examples, Form
from hingeline.problem.multipliers import DenseMultipliers, Multipliers
from hingeline.problem.rows import Listing
from hingeline.problem.subproblem import ActiveSet, HessianTerms
from hingeline.threads import PARALLEL_WORK, Team


@dataclass
class ThreadShards:
    parts: list[Shard]
    team: Team

    def total(self, step: Step, *arguments: Any) -> Any:
        if len(self.parts) == 1:
            return step.function(self.parts[0], *arguments)
        work = np.inf if step.work is None else sum(step.work(part, *arguments) for part in self.parts)
        return reduce(add, self.team.map(lambda part: step.function(part, *arguments), self.parts, work))


def _has_repeated_entries(shard: Shard) -> bool:
    return shard.matrix.has_repeated_entries(shard.rows)


def _squared_norms(shard: Shard) -> list[np.ndarray]:
    return [shard.matrix.squared_norms(shard.rows)]


class MemoryRows(ShardedRows):
    shards: ThreadShards

    has_repeated_entries = Step(_has_repeated_entries)

    def __init__(
        self,
        form: Form,
        matrix: Matrix,
        labels: np.ndarray,
        weights: np.ndarray,
        team: Team,
        lines: int | None = None,
    ) -> None:
        """``lines`` is the height of the arrays of constraints, if they are not to have every output."""
        whole = Shard.of(form if lines is None else form._replace(n_outputs=lines), matrix, labels, weights)
        whole.form = form
        self.labels, self.weights = labels, weights
        self.alpha, self.violations, self.certified = whole.alpha, whole.violations, whole.certified
        # Each shard must be worth waking a thread for.
        count = max(
            1, min(team.size, int(form.n_outputs * len(labels) * whole.row_work / (2 * PARALLEL_WORK)))
        )
        bounds = pairwise(matrix.split_rows(count))
        parts = [replace(whole, rows=slice(*pair), working_set=WorkingSetState()) for pair in bounds]
        self.shards, self._first = ThreadShards(parts, team), parts[0]
        self._norms: tuple[Matrix, np.ndarray] | None = None  # with the view of X that they belong to

    @property
    def in_memory(self) -> Self:
        return self

    @property
    def active_set(self) -> ActiveSet:
        if not self._first.dz.size:
            dz, crossed = np.empty(self.alpha.shape), np.empty(self.alpha.shape, bool)
            for part in self.shards.parts:
                part.dz, part.crossed = dz, crossed
        return ShardedActiveSet(self.shards)

    @property
    def matrix(self) -> Matrix:
        return self._first.matrix

    @property
    def data(self) -> Examples:
        return self._first.data

    def squared_norms(self) -> np.ndarray:
        if self._norms is None or self._norms[0] is not self.matrix:
            self._norms = self.matrix, np.concatenate(self.shards.total(Step(_squared_norms)))
        return self._norms[1]

    def in_full(self) -> "MemoryRows":
        return self

    def listing(self, radius: float) -> Listing:
        z = self.violations
        level = np.maximum(z.max(axis=0), 0.0) if self._first.form.shared_cap else 0.0
        rows, outputs = ((z >= level - radius) | (self.alpha != 0)).T.nonzero()
        starts = rows.searchsorted(np.arange(len(self.labels) + 1))
        return Listing(starts, outputs.astype(np.uint32), self.alpha[outputs, rows], z[outputs, rows])

    def adopt(self, listing: Listing) -> None:
        self.alpha[listing.outputs, np.arange(len(self.labels)).repeat(np.diff(listing.starts))] = (
            listing.alpha
        )

    def add_At_alpha(self, form: Form, outputs: np.ndarray, factors: Any, out: np.ndarray) -> None:
        if not np.ndim(factors):
            factors = np.full((form.n_outputs, form.n_outputs + form.first_class), factors)
        evaluation.add_At_alpha(self.data, form, 0, len(self.labels), self.alpha, outputs, factors, out)

    def hessian_terms(self) -> HessianTerms:
        fields = zip(*(part.working_set.terms for part in self.shards.parts), strict=True)
        return HessianTerms(*map(np.concatenate, fields))

    def on_features(self, features: np.ndarray) -> "MemoryRows":
        matrix = self.matrix.subset(columns=features)
        rows = MemoryRows(self._first.form, matrix, self.labels, self.weights, self.shards.team)
        rows.alpha[:] = self.alpha
        return rows

    def start_from(self, multipliers: Multipliers | None) -> None:
        if isinstance(multipliers, DenseMultipliers) and np.array_equal(multipliers.labels, self.labels):
            alpha: Any = multipliers.alpha
            self.certified[:] = alpha.toarray() if sparse.issparse(alpha) else alpha
            self.change_form(self._first.form, 1.0)

    def multipliers(self) -> DenseMultipliers:
        return DenseMultipliers(self._first.form, self.certified, self.labels, self.weights)
