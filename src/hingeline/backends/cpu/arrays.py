"""Rows in this process's memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from hingeline.problem.multipliers import DenseMultipliers
from hingeline.problem.objective import Objective
from hingeline.problem.problem import Problem, problem_in_memory
from hingeline.threads import Team


class Arrays(NamedTuple):
    X: Any  # an array or a CSR matrix
    labels: np.ndarray  # int32 indices into ``classes``, each of which has some weight
    weights: np.ndarray
    classes: np.ndarray

    @contextmanager
    def open(self, objective: Objective, team: Team) -> Iterator[Problem]:
        form, penalty = objective.parts(len(self.classes))
        problem = problem_in_memory(
            self.X, self.labels, self.weights, form, penalty, objective.standardize, team
        )
        problem.classes = self.classes
        yield problem

    def multipliers(self, problem: Problem) -> DenseMultipliers:
        assert problem.whole is not None
        return DenseMultipliers(problem.form, problem.whole.certified, self.labels, self.weights)
