"""The one way in: ``fit(objective, data, settings, warm)``, or a ``Session`` for several fits on one X."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from hingeline.backends.cpu.arrays import Arrays, measured
from hingeline.backends.small.arrays import small_problem
from hingeline.jit import clock
from hingeline.matrix.compression import without_empty_columns
from hingeline.problem.multipliers import Multipliers
from hingeline.problem.objective import Objective
from hingeline.problem.problem import Problem
from hingeline.solvers.base import Settings
from hingeline.solvers.choice import starts_with_interior
from hingeline.solvers.driver import solve
from hingeline.solvers.report import Report
from hingeline.solvers.tuning import Tuning
from hingeline.threads import Team, team

__all__ = [
    "Arrays",
    "Data",
    "Objective",
    "Session",
    "Settings",
    "Solution",
    "Tuning",
    "WarmStart",
    "fit",
    "session",
]


class Data(Protocol):
    """Labelled rows in some backend: ``Arrays`` in memory, or Dask's ``Partitions``."""

    def open(self, objective: Objective, team: Team, compress: bool) -> AbstractContextManager[Problem]:
        """Check and measure the rows, and keep them ready until the block ends.

        ``compress`` allows a sparse copy of dense rows that are mostly zeros.
        """


class Solution(NamedTuple):
    classes: np.ndarray
    coef: np.ndarray  # in X's own units, as is the intercept
    intercept: np.ndarray
    scale: np.ndarray | None  # what ``standardize`` divided each output by
    report: Report
    multipliers: Multipliers | None


class WarmStart(NamedTuple):
    """An earlier fit. Whatever does not match the data at hand is ignored."""

    classes: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    multipliers: Multipliers | None = None


def fit(objective: Objective, data: Data, settings: Settings, warm: WarmStart | None = None) -> Solution:
    """Minimise the objective. A fit that falls short says so in its report, and does not warn."""
    if isinstance(data, Arrays) and sparse.issparse(data.X) and data.X.size < data.X.shape[1]:
        return _fit_stored_columns(objective, data, settings, warm)
    with session(objective, data, settings) as opened:
        return opened.fit(objective, warm)


def _fit_stored_columns(
    objective: Objective, data: Arrays, settings: Settings, warm: WarmStart | None
) -> Solution:
    """A few rows of a large vocabulary leave most columns empty, and passes over the model would dominate."""
    (used, X), width = without_empty_columns(data.X), data.X.shape[1]
    warm = warm._replace(coef=warm.coef[:, used]) if warm and warm.coef.shape[1] == width else None
    with session(objective, data._replace(X=X), settings) as opened:
        solution = opened.fit(objective, warm)
    coef, scale = np.zeros((len(solution.coef), width)), None
    coef[:, used] = solution.coef
    if solution.scale is not None:
        scale = np.ones(width)
        scale[used] = solution.scale
    return solution._replace(coef=coef, scale=scale)


@contextmanager
def session(objective: Objective, data: Data, settings: Settings) -> Iterator["Session"]:
    settings = replace(settings, began=settings.began or clock())
    with team(settings.n_jobs) as threads, _opened(objective, data, settings, threads) as problem:
        yield Session(problem, settings)


def _opened(
    objective: Objective, data: Data, settings: Settings, threads: Team
) -> AbstractContextManager[Problem]:
    """What the interior-point method solves at once is certified in NumPy too, so that nothing compiles."""
    most = settings.tuning.small_entries
    if isinstance(data, Arrays) and max(data.X.size, len(data.labels) * len(data.classes)) < most:
        problem = small_problem(data, objective, threads)
        if starts_with_interior(problem, settings):
            return nullcontext(measured(problem, objective.standardize))
    return data.open(objective, threads, settings.tuning.compression)


class Session:
    """Rows that are ready for fits. Their objectives may differ in C, loss, delta and penalty.

    A solution's multipliers hold until the session's next fit.
    """

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self.settings, self.team = problem, settings, problem.team
        self._model: np.ndarray | None = None  # of the last fit, in the problem's units
        self._trail: list[tuple[float, float]] = []  # C and the multipliers' sum, along the current path

    def fit(self, objective: Objective, warm: WarmStart | None = None) -> Solution:
        """Start from zero or from ``warm``, whatever was fitted before."""
        self._trail.clear()
        self._pose(objective, growth=0.0)
        return self._solve(None if warm is None else self._warm_model(warm))

    def refit(self, objective: Objective) -> Solution:
        """Start from the last fit, if there is one. Calls with ascending C follow a path."""
        if self._model is None:
            return self.fit(objective)
        self._trail.append((self.problem.form.C, float(self.problem.rows.certified_sum())))
        self._pose(objective, self._growth(objective.C))
        return self._solve(self._model.copy())

    def _pose(self, objective: Objective, growth: float) -> None:
        """Change the objective, and start from ``growth`` times the last fit's multipliers."""
        form, penalty = objective.parts(len(self.problem.classes))
        if self._model is not None or form != self.problem.form:
            self.problem.rows.change_form(form, growth)
        self.problem = replace(self.problem, form=form, penalty=penalty)

    def _solve(self, start: np.ndarray | None) -> Solution:
        problem = self.problem
        certificate, report = solve(problem, self.settings, start)
        self._model, multipliers = certificate.model, problem.rows.multipliers()
        coef, intercept = problem.units.to_user(self._model)
        return Solution(problem.classes, coef, intercept, problem.units.scale, report, multipliers)

    def _warm_model(self, warm: WarmStart) -> np.ndarray | None:
        """The earlier model in the problem's units. Its multipliers go to the rows, if those are the same."""
        problem = self.problem
        shape = problem.form.n_outputs, problem.n_features
        if warm.coef.shape != shape or not np.array_equal(warm.classes, problem.classes):
            return None
        if problem.rows.in_memory is not None:
            problem.rows.in_memory.start_from(warm.multipliers)
        model = problem.units.from_user(warm.coef, warm.intercept)
        model[:, -1] *= problem.form.bias
        return model

    def _growth(self, C: float) -> float:
        """The multipliers' likely growth on the way to this C: the same power of C as in the last step.

        With fewer rows than features the classes come apart, and scaling the multipliers overshoots.
        """
        (earlier_C, earlier), (last_C, last) = self._trail[-2:][0], self._trail[-1]
        wide = self.problem.n_rows < self.problem.n_features
        if wide or np.inf in (C, last_C, earlier_C) or not (earlier and last):
            return 1.0
        power = 1.0 if last_C == earlier_C else math.log(last / earlier, last_C / earlier_C)
        return min(float((C / last_C) ** min(max(power, 0.0), 1.0)), self.settings.tuning.path_growth)
