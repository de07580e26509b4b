"""Everything that defines one fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.matrix import as_matrix
from hingeline.matrix.compression import without_zeros
from hingeline.problem.columns import Moments, Units, choose_units, measure
from hingeline.problem.form import Form
from hingeline.problem.penalty import Penalty
from hingeline.problem.shards import Shard, Shards, ThreadShards
from hingeline.threads import PARALLEL_WORK, Team

_ROW_OVERHEAD = 24  # visiting a row costs about as much as this many of its entries
_SPARSE_ENTRY_COST = 4  # a sparse entry costs about this many dense ones, which are read as vectors
_SPARSE_FAR_NORM = 1e3  # shorter rows cannot hold a column far enough from 0 to cost precision


@dataclass
class Problem:
    form: Form
    penalty: Penalty
    shards: Shards
    n_features: int
    n_entries: int
    dense: bool
    class_sizes: np.ndarray  # rows with any weight
    total_weight: float
    units: Units = field(default_factory=Units)
    moments: Moments | None = None  # of the columns; wide sparse data may never need them
    squared_norms: np.ndarray | None = None  # of the rows, likewise
    n_rows: int = 0  # with those of no weight
    classes: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def model_shape(self) -> tuple[int, int]:
        return self.form.n_columns, self.n_features + 1

    @cached_property
    def row_weight(self) -> float:
        """The mean weight of the rows that have any."""
        return self.total_weight / int(self.class_sizes.sum())

    @property
    def row_length(self) -> float:
        return self.n_entries / self.n_rows

    @property
    def row_work(self) -> float:
        """The cost of one product with one row, in dense multiplications: the unit of all work counts."""
        return _row_work(self.row_length, self.dense)

    @property
    def pass_work(self) -> float:
        """The cost of visiting every constraint once."""
        return self.n_rows * self.form.n_columns * self.row_work

    @property
    def whole(self) -> Shard | None:
        """All rows as one shard, if they are in memory."""
        return self.shards.whole if isinstance(self.shards, ThreadShards) else None

    def set_units(self, standardize: bool) -> None:
        self.units, self.moments = choose_units(
            self.shards,
            self.total_weight,
            self.n_features,
            intercept=bool(self.form.bias),
            standardize=standardize,
            centre=self.dense and bool(self.form.bias),
        )
        self.squared_norms = None

    def column_moments(self) -> Moments:
        if self.moments is None:
            self.moments = measure(self.shards, self.total_weight)
        return self.moments

    def row_norms(self) -> np.ndarray:
        """Each row's squared length. In memory only."""
        if self.squared_norms is None:
            self.squared_norms = np.concatenate(self.shards.total(_squared_norms, work=self.n_entries))
        return self.squared_norms

    def on_features(self, features: np.ndarray) -> "Problem":
        """The problem on a copy of some columns, from a copy of the multipliers. In memory only."""
        whole, moments, shift = self.whole, self.column_moments(), self.units.shift
        assert whole is not None
        part = Shard.of(self.form, whole.matrix.subset(columns=features), whole.labels, whole.weights)
        part.alpha[:] = whole.alpha
        return replace(
            self,
            shards=_thread_shards(part, self.shards.team),
            n_features=len(features),
            n_entries=part.matrix.size,
            units=Units(None if shift is None else self.units.scaled_shift[features]),
            moments=Moments(moments.mean[features], moments.mean_square[features]),
            squared_norms=None,
        )

    def with_form(self, form: Form, penalty: Penalty) -> "Problem":
        """Another problem on the same rows. The two share their multipliers."""
        self.shards.total(_set_form, form, work=0)
        return replace(self, form=form, penalty=penalty)


def problem_in_memory(
    X: Any,
    labels: np.ndarray,
    weights: np.ndarray,
    form: Form,
    penalty: Penalty,
    standardize: bool,
    team: Team,
) -> Problem:
    """Check X's values and lay its rows out for the team's threads."""
    matrix = without_zeros(as_matrix(X), team)
    shards = _thread_shards(Shard.of(form, matrix, labels, weights), team)
    if sparse.issparse(X) and shards.total(_has_repeated_entries):
        X = X.copy()
        X.has_canonical_format = False
        X.sum_duplicates()
        return problem_in_memory(X, labels, weights, form, penalty, standardize, team)
    sizes = class_counts(labels if weights.min() > 0 else labels[weights > 0])
    total = float(weights.sum())
    problem = Problem(form, penalty, shards, X.shape[1], matrix.size, matrix.is_dense, sizes, total)
    problem.n_rows = len(labels)
    if matrix.is_dense or standardize or not problem.row_norms().max() < _SPARSE_FAR_NORM**2:
        problem.set_units(standardize)
    return problem


def class_counts(labels: np.ndarray) -> np.ndarray:
    """``np.bincount(labels)``, which is slow when most labels hit the same counter."""
    if labels.max(initial=0) != 1:
        return np.bincount(labels)
    ones = np.count_nonzero(labels)
    return np.array([len(labels) - ones, ones])


def _row_work(row_length: float, dense: bool) -> float:
    return _ROW_OVERHEAD + row_length * (1 if dense else _SPARSE_ENTRY_COST)


def _thread_shards(whole: Shard, team: Team) -> ThreadShards:
    """One shard for each thread, as long as each is worth waking a thread for."""
    matrix = whole.matrix
    work = whole.alpha.size * _row_work(matrix.size / matrix.shape[0], matrix.is_dense)
    return ThreadShards(whole, team, max(1, min(team.size, int(work / (2 * PARALLEL_WORK)))))


def _has_repeated_entries(shard: Shard) -> bool:
    return shard.matrix.has_repeated_entries(shard.rows)


def _squared_norms(shard: Shard) -> list[np.ndarray]:
    return [shard.matrix.squared_norms(shard.rows)]


def _set_form(shard: Shard, form: Form) -> None:
    shard.form = form
