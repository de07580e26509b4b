"""Under L1 most weights of a wide model are zero, so solve on a growing subset of the features.

The certificate is always that of the whole problem. The features that spoil it join the subset.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from hingeline.errors import NotSeparableError
from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.solvers.base import Settings
from hingeline.solvers.choice import choose_solver

_FEWEST, _PER_ROW = 500, 0.5  # features in the first subset
_WORTH_A_COPY = 3  # X must have this many times as many
_LITTLE_L2 = 0.1  # with more, coordinate ascent needs no help
_NEARLY = 0.8  # of the L1 threshold: a feature pulled this hard may be needed next
_ROUGH_TOL, _MANY_MISSING = 0.02, 0.1  # the subset's gap while this share of its features is still to come


def needs_subset(problem: Problem) -> bool:
    wide = problem.n_features > _WORTH_A_COPY * _first_size(problem)
    return wide and problem.penalty.l2 < _LITTLE_L2 and problem.whole is not None


def _first_size(problem: Problem) -> int:
    return max(_FEWEST, int(_PER_ROW * problem.class_sizes.sum()))


class FeatureSubset:
    def __init__(
        self,
        certificate: Certificate,
        settings: Settings,
        start: np.ndarray | None,
        interrupted: Callable[[], bool],
    ) -> None:
        self.certificate, self.settings, self.interrupted = certificate, settings, interrupted
        self.problem = problem = certificate.problem
        self.names: dict[str, None] = {}
        self.stalled: str | None = None
        self.features = np.empty(0, np.intp) if start is None else np.flatnonzero(start[:, :-1].any(axis=0))
        self._grow(problem.column_moments().mean_square, _first_size(problem))
        self._restart(start, _ROUGH_TOL)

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
        whole, part = self.problem.whole, self.part.problem.whole
        assert whole is not None
        assert part is not None
        whole.alpha[:] = part.alpha if self.inseparable else part.certified
        model = np.zeros(self.problem.model_shape)
        model[:, np.append(self.features, -1)] = self.part.model
        pull = self.certificate.update(model, np.ones(self.problem.form.n_blocks, bool)).pull
        if final or self.certificate.gap <= self.settings.tol:
            return
        strength = np.maximum(pull.max(axis=0), -pull.min(axis=0))[:-1]
        strength[self.features] = -1.0
        if self.inseparable:
            whole.alpha[:] = 0.0
            self._grow(strength, len(self.features))
            self._restart(None, _ROUGH_TOL)
        else:
            self._go_on(model, strength)

    def _go_on(self, model: np.ndarray, strength: np.ndarray) -> None:
        threshold, size = self.problem.penalty.l1, len(self.features)
        missing = np.count_nonzero(strength > threshold)
        if not missing and self.solver.stalled:
            self.stalled = self.solver.stalled
            return
        self._grow(strength, min(size, int((strength > _NEARLY * threshold).sum())))
        exact = min(0.7 * self.settings.tol, self.tol if missing else self.tol / 2)
        self._restart(model, _ROUGH_TOL if missing > _MANY_MISSING * size else exact)

    def _grow(self, strength: np.ndarray, count: int) -> None:
        if count := min(count, len(strength)):
            self.features = np.union1d(self.features, np.argpartition(strength, -count)[-count:])

    def _restart(self, start: np.ndarray | None, tol: float) -> None:
        self.part, self.tol, self.inseparable = (
            Certificate(self.problem.on_features(self.features)),
            tol,
            False,
        )
        start = None if start is None else start.take(np.append(self.features, -1), axis=1)
        self.solver = choose_solver(self.part, replace(self.settings, tol=tol), start, self.interrupted)

    def _part_is_done(self) -> bool:
        return self.inseparable or self.part.gap <= self.tol or self.solver.stalled is not None

    @contextmanager
    def _noting_inseparability(self) -> Iterator[None]:
        """More features may separate what these do not; the whole problem's certificate decides."""
        try:
            yield
        except NotSeparableError:
            self.inseparable = True
