"""Many two-class problems on one X: the labels of a multilabel fit, or the classes of one-vs-rest.

Panels of labels go to ``solvers.labels``. What that cannot solve, or solves too slowly, goes through
``training.fit`` a label at a time. Nothing here has a dense array of all labels by rows or by features.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from hingeline.jit import clock
from hingeline.matrix.simd import LANES
from hingeline.problem.multipliers import DenseMultipliers, Entries, SparseMultipliers
from hingeline.problem.problem import Problem
from hingeline.solvers.labels.choice import panels_apply, panels_look_cheaper, too_heavy
from hingeline.solvers.labels.label import Label, LabelFit, RowWeights, constant_fit
from hingeline.solvers.labels.rows import PanelRows
from hingeline.solvers.labels.solver import HANDED_OVER, PanelSolver
from hingeline.solvers.labels.tally import LabelProgress
from hingeline.threads import Team, team
from hingeline.training import Arrays, Objective, Settings, Solution, WarmStart, fit

Result = TypeVar("Result")

_SIDES = np.arange(2)
_BATCH = 8  # panels in a Dask job at most; each job checks and measures X again
_MANY_CLASSES = 2 * LANES


class LabelTrainer:
    """X, checked and ready for any number of panels. Threads may share it."""

    def __init__(
        self, objective: Objective, X: Any, weights: np.ndarray, settings: Settings, threads: Team, width: int
    ) -> None:
        """``width`` is the number of labels that can share a panel."""
        self.objective, self.X, self.weights = objective, X, RowWeights(weights)
        self.form, self.penalty = objective.parts(2)
        self.settings = replace(
            settings, verbose=False, cancelled=lambda: threads.stopping or settings.cancelled()
        )
        with _opened(objective, X, weights, settings, threads) as problem:
            suits = panels_apply(objective, settings) and (
                settings.solver == "coordinate" or panels_look_cheaper(problem, settings.tuning, width)
            )
            rows = PanelRows(problem, settings) if suits else None
        self.rows = rows if rows and rows.in_range else None

    def fit(
        self,
        labels: list[Label],
        weights: RowWeights | None = None,
        *,
        with_multipliers: bool = False,
        loosest: float = 0.0,
    ) -> list[LabelFit]:
        """Solve a panel of labels. Other ``weights`` may leave rows out, and ``loosest`` raise tol."""
        weights = weights or self.weights
        settings = replace(self.settings, tol=max(self.settings.tol, loosest))
        fits = [constant_fit(self.form, *weights.totals(label)) for label in labels]
        real = [k for k, constant in enumerate(fits) if constant.status != "converged"]
        if not real or self._interrupted():
            return fits
        if self.rows is not None:
            problems = [labels[k] for k in real], [fits[k] for k in real], weights.values
            solver = PanelSolver(self.rows, *problems, settings, self._interrupted)
            for k, found in zip(real, solver.solve(with_multipliers), strict=True):
                fits[k] = found
        for k in real:
            if self.rows is None or fits[k].status == HANDED_OVER:
                found = self._fit_alone(labels[k], weights.values, fits[k], settings)
                fits[k] = found if with_multipliers else found._replace(multipliers=None)
        return fits

    def _fit_alone(self, label: Label, weights: np.ndarray, so_far: LabelFit, settings: Settings) -> LabelFit:
        if self._interrupted():
            return so_far._replace(status="time")
        sides = label.sides(len(weights))
        data = Arrays(self.X, sides, weights * label.factors[sides], _SIDES)
        start = so_far if so_far.dual > 0.5 * so_far.primal else label.start
        solution = fit(self.objective, data, settings, start and self._warm_start(start, data))
        report, multipliers = solution.report, solution.multipliers
        assert isinstance(multipliers, DenseMultipliers)
        return LabelFit(
            Entries.of(solution.coef[0]),
            float(solution.intercept[0]),
            report.primal,
            report.dual,
            multipliers.compact().lines[0],
            report.status,
            "+".join(filter(None, (so_far.solver, report.solver))),
            report.iterations,
            solution.scale,
        )

    def _warm_start(self, start: LabelFit, data: Arrays) -> WarmStart:
        (n_rows, n_features), multipliers = self.X.shape, None
        if start.multipliers is not None:
            alpha, u = np.abs(start.multipliers.dense(n_rows)), data.weights
            np.divide(alpha, u, out=alpha, where=u > 0)
            multipliers = DenseMultipliers(self.form, alpha[None], data.labels, u)
        return WarmStart(_SIDES, start.coef.dense(n_features)[None], np.array([start.intercept]), multipliers)

    def _interrupted(self) -> bool:
        settings = self.settings
        return settings.cancelled() or clock() - settings.began >= (settings.max_time or math.inf)


def _opened(
    objective: Objective, X: Any, weights: np.ndarray, settings: Settings, threads: Team
) -> AbstractContextManager[Problem]:
    """Some two-class problem on X, which checks and measures it."""
    sides = Label(weights.argmax(0, keepdims=True), np.ones(2)).sides(len(weights))
    return Arrays(X, sides, weights, _SIDES).open(objective, threads, settings.tuning.compression)


def panels_of(labels: Sequence[Label], n_threads: int) -> list[np.ndarray]:
    """The labels' numbers in panels, enough for every thread. Labels of one size take similar work."""
    keys = np.array([(label.rows[0] if len(label.rows) else 0, -len(label.rows)) for label in labels])
    count = n_threads * -(-len(labels) // (LANES * n_threads))
    return np.array_split(np.lexsort(keys.T), min(count, len(labels)))


def each_panel(
    objective: Objective,
    X: Any,
    weights: np.ndarray,
    settings: Settings,
    labels: Sequence[Label],
    task: Callable[[LabelTrainer, list[Label]], list[Result]],
    deliver: Callable[[np.ndarray, list[Result]], None],
    on_cluster: bool = False,
) -> None:
    """Run ``task`` on every panel. ``deliver`` gets its labels' numbers and results, one panel at a time.

    With ``on_cluster``, the workers of the current Dask client take the panels, if there is one.
    """
    if on_cluster and len(labels) > LANES and "distributed" in sys.modules:
        from hingeline.backends.dask.panels import current_client, spread  # Dask is an extra

        if client := current_client():
            batches = _batches(labels, sum(client.nthreads().values()), settings)
            for delivered in spread(client, _run_batch, (objective, X, weights, task), batches):
                for numbers, results in delivered:
                    deliver(numbers, results)
            return
    lock = threading.Lock()
    with team(settings.n_jobs) as threads:
        panels = panels_of(labels, threads.size)
        each = replace(settings, n_jobs=max(1, threads.size // len(panels)))
        trainer = LabelTrainer(objective, X, weights, each, threads, min(len(labels), LANES))

        def run(numbers: np.ndarray) -> None:
            results = task(trainer, [labels[k] for k in numbers])
            with lock:
                deliver(numbers, results)

        threads.each(run, panels)


@dataclass
class _Batch:
    """One job for a Dask worker."""

    panels: list[tuple[np.ndarray, list[Label]]]
    settings: Settings
    elapsed: float  # machines share no clock


def _batches(labels: Sequence[Label], n_threads: int, settings: Settings) -> Iterator[_Batch]:
    panels, alone = panels_of(labels, n_threads), replace(settings, n_jobs=1)
    size = min(max(len(panels) // (4 * n_threads), 1), _BATCH)
    for first in range(0, len(panels), size):
        part = [(numbers, [labels[k] for k in numbers]) for numbers in panels[first : first + size]]
        yield _Batch(part, alone, clock() - settings.began)


def _run_batch(
    objective: Objective, X: Any, weights: np.ndarray, task: Callable[..., Any], batch: _Batch
) -> list[Any]:
    settings = replace(batch.settings, began=clock() - batch.elapsed)
    with team(1) as thread:
        trainer = LabelTrainer(objective, X, weights, settings, thread, LANES)
        return [(numbers, task(trainer, labels)) for numbers, labels in batch.panels]


def suits_panels(objective: Objective, data: Arrays, settings: Settings) -> bool:
    """Whether one-vs-rest has so many classes that ``training.fit`` would spend its time and memory on zeros.

    That keeps three arrays of classes by rows. Where they are small, it is as quick as the panels.
    """
    count = len(data.classes)
    many = count > _MANY_CLASSES and 3 * count * len(data.labels) > settings.tuning.matrix_budget
    if not (many and objective.multi_class == "ovr" and panels_apply(objective, settings)):
        return False
    with (
        team(settings.n_jobs) as threads,
        _opened(objective, data.X, data.weights, settings, threads) as problem,
    ):
        return not too_heavy(problem, settings.tuning)


def fit_arrays(objective: Objective, data: Arrays, settings: Settings, warm: WarmStart | None) -> Solution:
    """``training.fit``, or the panels where they suit."""
    method = fit_one_vs_rest if suits_panels(objective, data, settings) else fit
    return method(objective, data, settings, warm)


def fit_one_vs_rest(
    objective: Objective, data: Arrays, settings: Settings, warm: WarmStart | None
) -> Solution:
    """As ``training.fit``, with each class as a label."""
    X, classes, weights, names = data
    coef, intercept = np.zeros((len(names), X.shape[1])), np.zeros(len(names))
    members = np.split(
        classes.argsort(kind="stable"), np.bincount(classes, minlength=len(names)).cumsum()[:-1]
    )
    labels = [Label(rows, np.ones(2)) for rows in members]
    if warm is not None and warm.coef.shape == coef.shape and np.array_equal(warm.classes, names):
        labels = with_starts(labels, warm, len(weights))
    tally, multipliers = (
        LabelProgress(objective, weights, settings, labels),
        [Entries.of(np.empty(0))] * len(names),
    )

    def deliver(numbers: np.ndarray, fits: list[LabelFit]) -> None:
        tally.add(numbers, fits)
        for k, found in zip(numbers, fits, strict=True):
            assert found.multipliers is not None
            coef[k][found.coef.indices], intercept[k] = found.coef.values, found.intercept
            multipliers[k] = found.multipliers

    def task(trainer: LabelTrainer, panel: list[Label]) -> list[LabelFit]:
        return trainer.fit(panel, with_multipliers=True)

    each_panel(objective, X, weights, settings, labels, task, deliver)
    return Solution(
        names, coef, intercept, None, tally.report(), SparseMultipliers(multipliers, len(weights))
    )


def with_starts(labels: list[Label], warm: WarmStart, n_rows: int) -> list[Label]:
    """The labels, each with its part of an earlier fit. Multipliers carry over if the rows are as many."""
    earlier = (
        warm.multipliers.compact() if isinstance(warm.multipliers, DenseMultipliers) else warm.multipliers
    )
    lines: Sequence[Entries | None] = [None] * len(labels)
    if isinstance(earlier, SparseMultipliers) and earlier.n_rows == n_rows:
        lines = earlier.lines
    starts = zip(labels, Entries.of_rows(warm.coef), warm.intercept.tolist(), lines, strict=True)
    return [label._replace(start=LabelFit(w, b, math.inf, 0.0, alpha, "")) for label, w, b, alpha in starts]
