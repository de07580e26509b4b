"""X as the panels read it, and the memory that each thread reuses from panel to panel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from hingeline.matrix.entries import Csr
from hingeline.matrix.simd import LANES, zero_panels
from hingeline.problem.problem import Problem
from hingeline.solvers.base import Settings
from hingeline.solvers.costs import fit_work

_FLOAT32_RANGE, _FLOAT64_RANGE = 1e6, 1e20
_PACKED_ENTRIES = 2**22  # up to 16 MB, sweeps read a float32 copy of dense rows, which needs no conversions
_LINE_BYTES = 12 * LANES  # of workspace, for each feature
_SHORTEST_ROW = 1e-6  # of a typical one, squared; overstating a norm only shortens that row's steps


class Workspace(NamedTuple):
    model: np.ndarray  # a line for each feature, then the intercepts
    alpha: np.ndarray  # a line for each row
    At_alpha: np.ndarray  # float64, and zero between certificates
    signed: np.ndarray  # float64: the certified multipliers, a line for each support row
    used: np.ndarray  # the features whose lines of the model may not be zero
    violations: np.ndarray


def typical_norm(problem: Problem) -> float:
    """A row's squared length, which no outlier can move."""
    norms = problem.memory.squared_norms()
    real = norms[(problem.memory.weights > 0) & (norms > 0)]
    return float(np.median(real)) if len(real) else 1.0


class PanelRows:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        """``problem`` is any two-class problem on these rows, with plain L2."""
        self.form, self.penalty, self.row_work = problem.form, problem.penalty, problem.row_work
        self.label_work = fit_work(problem, settings.tuning)  # of the general solvers
        self.tuning = settings.tuning
        self.matrix, self.shift = problem.memory.matrix, problem.units.shift
        self.columns = self._columns_worth_keeping()
        if self.columns is not None:
            self.matrix = self.matrix.subset(columns=self.columns)
            self.shift = None if self.shift is None else self.shift[self.columns]
        norms = problem.memory.squared_norms()
        self.typical = typical_norm(problem)
        self.lengths, self.norms = np.sqrt(norms), np.maximum(norms, _SHORTEST_ROW * self.typical)
        scales = self.typical, self.form.delta, problem.row_weight, self.form.C
        extreme = max(*scales, 1 / min(scales))
        self.in_range = extreme < _FLOAT64_RANGE  # beyond it, the certificate's squares might underflow
        self.dtype = (
            np.float32 if extreme < _FLOAT32_RANGE and settings.tol >= self.tuning.panel_gap else np.float64
        )
        self.swept = self.matrix
        if self.matrix.is_dense and self.dtype == np.float32 and self.matrix.size <= _PACKED_ENTRIES:
            self.swept = self.matrix.packed(np.arange(problem.n_rows, dtype=np.int32))
        self._idle: list[Workspace] = []

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        """With a model and multipliers of zero."""
        try:
            space = self._idle.pop()
            space.model[space.used.nonzero()[0]] = space.model[-1] = space.alpha[:] = space.used[:] = 0
        except IndexError:
            n, d = self.matrix.shape
            shapes = (d + 1, self.dtype), (n, self.dtype), (d, np.float64), (n, np.float64)
            model, alpha, At_alpha, signed = (zero_panels(LANES, *shape)[0] for shape in shapes)
            space = Workspace(model, alpha, At_alpha, signed, np.zeros(d, bool), np.empty(n))
        yield space
        self._idle.append(space)

    def _columns_worth_keeping(self) -> np.ndarray | None:
        """The stored columns, if a copy of X without the others is smaller than their workspace."""
        X, width = self.matrix.storage, self.matrix.shape[1]
        if not isinstance(X, Csr) or width * _LINE_BYTES < 2 * self.matrix.nbytes:
            return None
        stored = np.zeros(width, bool)
        stored[X.indices.view(np.int32)] = True
        return stored.nonzero()[0] if 0 < 2 * np.count_nonzero(stored) < width else None
