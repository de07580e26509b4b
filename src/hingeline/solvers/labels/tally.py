"""One report for many labels."""

from collections.abc import Sequence

import numpy as np

from hingeline.jit import clock
from hingeline.problem.objective import Objective
from hingeline.solvers import progress
from hingeline.solvers.base import Settings
from hingeline.solvers.labels.label import Label, LabelFit, RowWeights, constant_fit
from hingeline.solvers.report import Record, Report

_RECORDS = 50  # in a report's history, at most


class LabelProgress:
    """The bounds of the summed problem as labels finish. Until then each counts with its constant model."""

    def __init__(
        self, objective: Objective, weights: np.ndarray, settings: Settings, labels: Sequence[Label]
    ) -> None:
        form, totals = objective.parts(2)[0], RowWeights(weights)
        self.primal = np.array([constant_fit(form, *totals.totals(label)).primal for label in labels])
        self.dual, self.settings = np.zeros(len(labels)), settings
        self.done, self.iterations = 0, 0
        self.statuses: set[str] = set()
        self.solvers: set[str] = set()
        self.history: list[Record] = []
        if settings.verbose:
            progress.print_header()

    def add(self, numbers: np.ndarray, fits: list[LabelFit]) -> None:
        for k, found in zip(numbers, fits, strict=True):
            self.primal[k], self.dual[k] = found.primal, found.dual
            self.iterations = max(self.iterations, found.iterations)
            self.statuses.add(found.status)
            self.solvers.update(filter(None, found.solver.split("+")))
        self.done += len(numbers)
        if self.done * _RECORDS >= (len(self.history) + 1) * len(self.primal):
            primal, dual = float(self.primal.sum()), float(self.dual.sum())
            gap = max(0.0, 1 - dual / primal) if primal else 0.0
            self.history.append(Record(self.iterations, clock() - self.settings.began, primal, dual, gap))
            if self.settings.verbose:
                progress.print_record(self.history[-1], f"{self.done}/{len(self.primal)} done")

    def report(self) -> Report:
        last, shortfalls = self.history[-1], self.statuses - {"converged"}
        status = max(shortfalls) if shortfalls and last.gap > self.settings.tol else "converged"
        solver = "+".join(sorted(self.solvers, key=lambda name: (name != "panels", name))) or "panels"
        report = Report(status, solver, last.primal, last.dual, last.seconds, tuple(self.history))
        if self.settings.verbose:
            progress.print_outcome(report)
        return report
