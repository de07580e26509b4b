"""Everything that defines one fit."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from hingeline.problem.columns import Units, choose_units, measure
from hingeline.problem.form import Form
from hingeline.problem.outliers import Outliers
from hingeline.problem.penalty import Penalty
from hingeline.problem.rows import InMemory, Rows
from hingeline.problem.sums import Evaluation, Moments
from hingeline.threads import Team

_none = partial(np.empty, 0, np.intp)


@dataclass
class Problem:
    form: Form
    penalty: Penalty
    rows: Rows
    team: Team  # this process's threads
    classes: np.ndarray
    class_sizes: np.ndarray  # rows with any weight
    total_weight: float
    n_rows: int  # with those of no weight
    n_features: int
    n_entries: int
    dense: bool
    units: Units = field(default_factory=Units)
    moments: Moments | None = None  # of the features; sparse rows no longer than 1 may never need them
    outliers: Outliers | None = None
    outlying_rows: np.ndarray = field(default_factory=_none)  # once their cells have been moderated
    heavy: np.ndarray = field(default_factory=_none)  # a few columns that outweigh all the others

    @property
    def model_shape(self) -> tuple[int, int]:
        return self.form.n_outputs, self.n_features + 1

    @cached_property
    def row_weight(self) -> float:
        """The mean weight of the rows that have any."""
        return self.total_weight / int(self.class_sizes.sum())

    @property
    def row_length(self) -> float:
        return self.n_entries / self.n_rows

    @property
    def row_work(self) -> float:
        return row_work(self.row_length, self.dense)

    @property
    def pass_work(self) -> float:
        """The cost of visiting every constraint once."""
        return self.n_rows * self.form.n_outputs * self.row_work

    @property
    def memory(self) -> InMemory:
        """For the methods that are chosen only where ``rows.in_memory`` exists."""
        assert self.rows.in_memory is not None
        return self.rows.in_memory

    def keep_all_constraints(self) -> None:
        """For any method that cannot do with lists of them."""
        if self.rows.in_memory is not None:
            self.rows = self.rows.in_memory.in_full()

    def evaluate(self, model: np.ndarray, outputs: np.ndarray) -> Evaluation:
        return self.rows.evaluate(model, outputs, len(self.classes))

    def set_units(self, standardize: bool) -> None:
        intercept = bool(self.form.bias)
        self.units, self.moments, self.outliers, self.heavy = choose_units(
            self.rows,
            self.total_weight,
            (int(self.class_sizes.sum()), self.n_features),
            intercept=intercept,
            standardize=standardize,
            centre=self.dense and intercept,
        )

    def column_moments(self) -> Moments:
        if self.moments is None:
            self.moments = measure(self.rows, self.total_weight)
        return self.moments

    def on_features(self, features: np.ndarray) -> "Problem":
        """The problem on a copy of some features, from a copy of the multipliers."""
        rows, moments = self.memory.on_features(features), self.column_moments()
        return replace(
            self,
            rows=rows,
            n_features=len(features),
            n_entries=rows.matrix.size,
            units=Units(None if self.units.shift is None else self.units.scaled_shift[features]),
            moments=Moments._make(each[features] for each in moments),
            heavy=np.flatnonzero(np.isin(features, self.heavy)),
        )


def row_work(row_length: float, dense: bool) -> float:
    """The cost of one product with one row, in dense multiplications: the unit of all *work*.

    A visit costs about 24 of them, and a sparse entry 4, as it cannot be read as part of a vector.
    """
    return 24 + row_length * (1 if dense else 4)


def class_counts(labels: np.ndarray) -> np.ndarray:
    """``np.bincount(labels)``, which is slow when most labels hit the same counter."""
    if labels.max(initial=0) != 1:
        return np.bincount(labels)
    ones = np.count_nonzero(labels)
    return np.array([len(labels) - ones, ones])
