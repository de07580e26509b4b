"""Under L1 most weights of a wide model are zero, so solve on a growing subset of the features.

The certificate is always that of the whole problem. The features that spoil it join the subset.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hingeline.errors import NotSeparableError
from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.solvers.base import Settings
from hingeline.solvers.choice import choose_solver
from hingeline.solvers.newton.schedule import E

_FEWEST = 500
_NEARLY = 0.8  # of the L1 threshold: a feature pulled this hard may be needed next
_FIRST_TOL = 0.02


def needs_subset(problem: Problem) -> bool:
    """Whether L1 is all that keeps the weights few. With an L2 part, coordinate ascent needs no help."""
    return problem.whole is not None and problem.penalty.l2 < 0.1 and problem.n_features > 4 * _first_size(problem)


def _first_size(problem: Problem) -> int:
    return max(_FEWEST, int(problem.class_sizes.sum() * E("FS", 0.25)))


class FeatureSubset:
    def __init__(
        self, certificate: Certificate, settings: Settings, start: np.ndarray | None, interrupted: Callable[[], bool]
    ) -> None:
        self.certificate, self.settings, self.interrupted = certificate, settings, interrupted
        self.problem = problem = certificate.problem
        whole = problem.whole
        assert whole is not None
        self.whole, self.name = whole, ""
        self.stalled: str | None = None
        self.features = np.empty(0, np.intp) if start is None else start[:, :-1].any(axis=0).nonzero()[0]
        self._grow(problem.column_moments().mean_square, _first_size(problem))
        self._restart(start, _FIRST_TOL)

    def step(self) -> bool:
        try:
            if self.solver.step():
                self.solver.certify(final=False)
        except NotSeparableError:  # on these features; the whole problem's certificate decides for all
            self.inseparable = True
        self.done = self.inseparable or self.part.gap <= self.tol or bool(self.solver.stalled)
        return self.done

    def certify(self, final: bool) -> None:
        problem, certificate, part = self.problem, self.certificate, self.part
        if not self.done:
            try:
                self.solver.certify(final=True)
            except NotSeparableError:
                self.inseparable = True
        self.name = "+".join(dict.fromkeys(filter(None, [*self.name.split("+"), *self.solver.name.split("+")])))
        rows = part.problem.whole
        assert rows is not None
        self.whole.alpha[:] = rows.alpha if self.inseparable else rows.certified
        model = np.zeros(problem.model_shape)
        model[:, np.append(self.features, -1)] = part.model
        found = certificate.update(model, np.ones(problem.form.n_blocks, bool))
        if final or certificate.gap <= self.settings.tol:
            return
        strength, before = np.abs(found.pull[:, :-1]).max(axis=0), len(self.features)
        strength[self.features] = 0.0
        violated = int((strength > problem.penalty.l1).sum())
        if E("TRACE", 0): print("SUBSET", before, violated, part.model.any(axis=0).sum(), part.gap, certificate.gap, self.solver.name)
        if self.inseparable:
            self.whole.alpha[:] = 0.0
            self._grow(strength, before)
            self._restart(None, _FIRST_TOL)
            return
        if not violated and self.solver.stalled:
            self.stalled = self.solver.stalled
            return
        self._grow(strength, min(before, int((strength > _NEARLY * problem.penalty.l1).sum())))
        self._restart(model, _FIRST_TOL if violated > E("VS", 0.1) * before else min(0.7 * self.settings.tol, self.tol if violated else self.tol / 2))

    def _grow(self, strength: np.ndarray, count: int) -> None:
        if count:
            self.features = np.union1d(self.features, np.argpartition(strength, -count)[-count:])

    def _restart(self, start: np.ndarray | None, tol: float) -> None:
        self.part, self.tol = Certificate(self.problem.on_features(self.features)), tol
        self.inseparable = self.done = False
        start = None if start is None else np.ascontiguousarray(start[:, np.append(self.features, -1)])
        self.solver = choose_solver(self.part, replace(self.settings, tol=tol), start, self.interrupted)
