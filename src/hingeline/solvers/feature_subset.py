"""Under L1 most weights of a wide model are zero, so solve on a growing subset of the features.

The certificate is always that of the whole problem. The features that spoil it join the subset.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from hingeline.errors import NotSeparableError
from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.solvers.base import Settings
from hingeline.solvers.choice import choose_solver
from hingeline.solvers.tuning import Tuning


def needs_subset(problem: Problem, tuning: Tuning) -> bool:
    wide = problem.n_features > tuning.subset_saving * _first_size(problem, tuning)
    return (
        wide
        and problem.penalty.l2 < tuning.subset_l2
        and bool(problem.rows.in_memory)
        and tuning.feature_subset
    )


def _first_size(problem: Problem, tuning: Tuning) -> int:
    return max(tuning.subset_fewest, int(tuning.subset_per_row * problem.class_sizes.sum()))


class FeatureSubset:
    def __init__(self, certificate: Certificate, settings: Settings, start: np.ndarray | None) -> None:
        self.certificate, self.settings, self.tuning = certificate, settings, settings.tuning
        self.problem = problem = certificate.problem
        self.names: dict[str, None] = {}
        self.stalled: str | None = None
        self.features = np.empty(0, np.intp) if start is None else np.flatnonzero(start[:, :-1].any(axis=0))
        self._grow(problem.column_moments().mean_square, _first_size(problem, settings.tuning))
        self._restart(start, self.tuning.subset_tol)

    @property
    def name(self) -> str:
        return "+".join(self.names)

    def step(self) -> bool:
        with self._noting_inseparability():
            if self.solver.step():
                self.solver.certify(final=False)
        return self._part_is_done()

    def certify(self, final: bool) -> None:
        if not self._part_is_done():
            with self._noting_inseparability():
                self.solver.certify(final=True)
        self.names |= dict.fromkeys(self.solver.name.split("+"))
        whole, part = self.problem.memory, self.part.problem.memory
        whole.alpha[:] = part.alpha if self.inseparable else part.certified
        model = np.zeros(self.problem.model_shape)
        model[:, np.append(self.features, -1)] = self.part.model
        At_alpha = self.certificate.update(model, np.ones(self.problem.form.n_blocks, bool)).At_alpha
        if final or self.certificate.gap <= self.settings.tol:
            return
        strength = np.maximum(At_alpha.max(axis=0), -At_alpha.min(axis=0))[:-1]
        strength[self.features] = -1.0
        if self.inseparable:
            whole.alpha[:] = 0.0
            self._grow(strength, len(self.features))
            self._restart(None, self.tuning.subset_tol)
        else:
            self._go_on(model, strength)

    def _go_on(self, model: np.ndarray, strength: np.ndarray) -> None:
        threshold, size = self.problem.penalty.l1, len(self.features)
        missing = np.count_nonzero(strength > threshold)
        if not missing and self.solver.stalled:
            self.stalled = self.solver.stalled
            return
        self._grow(strength, min(size, int((strength > self.tuning.subset_nearly * threshold).sum())))
        exact = min(0.7 * self.settings.tol, self.tol if missing else self.tol / 2)
        self._restart(model, self.tuning.subset_tol if missing > self.tuning.subset_missing * size else exact)

    def _grow(self, strength: np.ndarray, count: int) -> None:
        if count := min(count, len(strength)):
            self.features = np.union1d(self.features, np.argpartition(strength, -count)[-count:])

    def _restart(self, start: np.ndarray | None, tol: float) -> None:
        self.part = Certificate(self.problem.on_features(self.features))
        self.tol, self.inseparable = tol, False
        start = None if start is None else start.take(np.append(self.features, -1), axis=1)
        self.solver = choose_solver(self.part, replace(self.settings, tol=tol), start)

    def _part_is_done(self) -> bool:
        return self.inseparable or self.part.gap <= self.tol or self.solver.stalled is not None

    @contextmanager
    def _noting_inseparability(self) -> Iterator[None]:
        """More features may separate what these do not; the whole problem's certificate decides."""
        try:
            yield
        except NotSeparableError:
            self.inseparable = True
