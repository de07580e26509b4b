"""Training data in this process's memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hingeline.backends.cpu.listed import ListedRows
from hingeline.backends.cpu.memory import MemoryRows
from hingeline.matrix import as_matrix, canonical_matrix
from hingeline.matrix.compression import without_zeros
from hingeline.problem.objective import Objective
from hingeline.problem.problem import Problem, class_counts
from hingeline.problem.rounding import UNIT_LENGTH
from hingeline.threads import Team


class Arrays(NamedTuple):
    X: Any  # an array, ``Columns`` or a CSR matrix
    labels: np.ndarray  # int32 indices into ``classes``, each of which has some weight
    weights: np.ndarray
    classes: np.ndarray

    @contextmanager
    def open(self, objective: Objective, team: Team, compress: bool) -> Iterator[Problem]:
        X, labels, weights, classes = self
        form, penalty = objective.parts(len(classes))
        matrix = as_matrix(X, scattered=True)
        matrix = without_zeros(matrix, team) if compress else matrix
        kind = ListedRows if form.coupled else MemoryRows
        rows = kind(form, matrix, labels, weights, team)
        if sparse.issparse(X) and rows.has_repeated_entries():
            rows = kind(form, matrix := canonical_matrix(X), labels, weights, team)
        sizes = class_counts(labels if weights.min() > 0 else labels[weights > 0])
        total = float(weights.sum())
        extent = *matrix.shape, matrix.size, matrix.is_dense
        problem = Problem(form, penalty, rows, team, classes, sizes, total, *extent)
        yield measured(problem, objective.standardize)


def measured(problem: Problem, standardize: bool) -> Problem:
    """Rows no longer than 1, as tf-idf's are, hold no column or cell that needs care."""
    if problem.dense or standardize or not problem.memory.squared_norms().max() < UNIT_LENGTH:
        problem.set_units(standardize)
    return problem
