"""Rows in shards, and the one way to compute on them: run a step on each, and add up the small results."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

import numpy as np

from hingeline.backends.cpu.constraints import Constraints
from hingeline.matrix import Matrix
from hingeline.matrix.entries import Storage
from hingeline.problem.form import NO_FORM, Examples, Form
from hingeline.problem.problem import row_work
from hingeline.problem.subproblem import NO_TERMS, HessianTerms, Smoothing

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_UNUSED = partial(np.empty, (0, 0))
_NO_CONSTRAINTS, _NO_SMOOTHING = Constraints.empty(NO_FORM, 0), Smoothing(*np.empty((3, 0)))


@dataclass
class WorkingSetState:
    leverage: np.ndarray = field(default_factory=_UNUSED)  # of each row; measured once
    constraints: Constraints = _NO_CONSTRAINTS
    smoothing: Smoothing = _NO_SMOOTHING
    alike: bool = False  # whether all outputs have the same free rows, as they do at the zero model
    tallies: np.ndarray = field(default_factory=_UNUSED)
    terms: HessianTerms = NO_TERMS
    packed: Matrix | None = None  # the terms' rows, in their order
    held: Storage | None = None  # scattered X, with a copy of some listed rows


@dataclass
class Shard:
    """A range of rows. Arrays are indexed by row number in ``matrix``, so threads' shards share them."""

    form: Form
    matrix: Matrix
    labels: np.ndarray
    weights: np.ndarray
    rows: slice
    alpha: np.ndarray  # (outputs, rows), as are the next four
    violations: np.ndarray
    certified: np.ndarray
    dz: np.ndarray = field(default_factory=_UNUSED)  # along finite Newton's direction
    crossed: np.ndarray = field(default_factory=_UNUSED)  # whether its last step changed z's sign
    working_set: WorkingSetState = field(default_factory=WorkingSetState)
    columns: tuple[np.ndarray, np.ndarray] | None = None  # the last few that were needed, and their values
    outlying: np.ndarray = field(default_factory=partial(np.empty, 0, np.intp))  # its rows with such cells
    spare: np.ndarray | float = 0.0  # other certified multipliers of its own rows
    first_row: int = 0  # the caller's number for row 0 of the matrix

    @staticmethod
    def of(form: Form, matrix: Matrix, labels: np.ndarray, weights: np.ndarray) -> "Shard":
        shape = form.n_outputs, len(labels)
        arrays = np.zeros(shape), np.empty(shape), np.zeros(shape)
        return Shard(form, matrix, labels, weights, slice(0, len(labels)), *arrays)

    @property
    def data(self) -> Examples:
        return Examples(self.matrix.storage, self.labels, self.weights)

    @property
    def listed_matrix(self) -> Matrix:
        """The same matrix, for reading the rows of the working set."""
        held = self.working_set.held
        return self.matrix if held is None else replace(self.matrix, storage=held)

    @property
    def listed_data(self) -> Examples:
        return Examples(self.working_set.held or self.matrix.storage, self.labels, self.weights)

    @property
    def row_work(self) -> float:
        return row_work(self.matrix.size / self.matrix.shape[0], self.matrix.is_dense)

    @property
    def stiffness(self) -> float:
        """What the squared hinge adds to Crammer-Singer's projection."""
        return float(self.working_set.smoothing.sigma[0]) * self.form.softness

    def on_columns(self, columns: np.ndarray) -> Matrix:
        """A dense copy of a few columns, in the shard's own rows."""
        if self.columns is None or not np.array_equal(self.columns[0], columns):
            self.columns = columns, self.matrix.stored_columns(self.rows, columns)
        return self.matrix.read_alike(self.columns[1], None, columns)

    def own_rows(self, rows: np.ndarray) -> np.ndarray:
        """Which of the caller's row numbers are this shard's."""
        return (rows >= self.first_row + self.rows.start) & (rows < self.first_row + self.rows.stop)

    def zero_model(self) -> np.ndarray:
        return np.zeros((self.form.n_outputs, self.matrix.shape[1] + 1))


@dataclass(frozen=True)
class Step(Generic[Arguments, Result]):
    """A module-level ``function(shard, *arguments)``, and what a distributor may know of it.

    As an attribute of a class with ``shards``, it is a method that returns the sum over them.
    """

    function: Callable[Concatenate[Any, Arguments], Result]
    work: Callable[..., float] | None = None  # on one shard, from the same arguments; None for a pass over X
    answers: bool = True  # whether it returns anything
    changes: bool = True  # whether it changes the shard. It never changes its arguments
    local: bool = False  # whether it needs only the rows of the working set
    shrinks: bool = False  # whether it may make the working set smaller

    def __get__(self, owner: Any, _: type) -> Callable[Arguments, Result]:
        return partial(owner.shards.total, self)


class Shards(Protocol):
    """A distributor: threads, or Dask."""

    def total(self, step: Step, *arguments: Any) -> Any:
        """The sum of a step's results, in a fixed order."""


def add(first: Any, second: Any) -> Any:
    """Two shards' results as one: tuples add field by field, and lists join."""
    if isinstance(first, tuple):
        return tuple.__new__(type(first), map(add, first, second))
    return None if first is None else first + second
