"""The loop that every solver runs in: limits, history, progress, and what happens after convergence."""

import time
from dataclasses import replace

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.intercept import centre_intercepts
from hingeline.problem.problem import Problem
from hingeline.problem.separability import fits_bound
from hingeline.solvers import progress
from hingeline.solvers.base import Settings, Solver
from hingeline.solvers.choice import choose_solver
from hingeline.solvers.feature_subset import FeatureSubset, needs_subset
from hingeline.solvers.polish import polish
from hingeline.solvers.report import Record, Report


def solve(
    problem: Problem, settings: Settings, start: np.ndarray | None = None
) -> tuple[Certificate, Report]:
    """Solve from zero, or from the model ``start`` and the multipliers that the rows hold."""
    if problem.form.hard and problem.penalty.bounded:
        # Only the problem without the bound can tell inseparable classes from too small a bound.
        unbounded = replace(problem, penalty=problem.penalty._replace(max_norm=np.inf))
        certificate, report = solve(unbounded, settings, start)
        if fits_bound(problem, certificate.model, certificate.dual):
            return certificate, report
        start = certificate.model.copy()
        problem.rows.change_form(problem.form, 1.0)
    run = _Run(Certificate(problem), settings)
    return run.certificate, run.finish(start)


class _Run:
    def __init__(self, certificate: Certificate, settings: Settings) -> None:
        self.certificate, self.settings, self.began = certificate, settings, settings.began
        self.history: list[Record] = []

    def finish(self, start: np.ndarray | None) -> Report:
        certificate, settings = self.certificate, self.settings
        build = FeatureSubset if needs_subset(certificate.problem, settings.tuning) else choose_solver
        solver = build(certificate, replace(settings, cancelled=self._out_of_time), start)
        if settings.verbose:
            progress.print_header()
        status = self._iterate(solver)
        if status == "converged":
            polish(certificate, solver, settings.tuning)
            centre_intercepts(certificate)
            self.history[-1] = self._record(self.history[-1].iteration)
        last = self.history[-1]
        report = Report(status, solver.name, last.primal, last.dual, last.seconds, tuple(self.history))
        if settings.verbose:
            progress.print_outcome(report)
        return report

    def _iterate(self, solver: Solver) -> str:
        """Step until the gap closes or something ends the fit. Returns the status."""
        settings, iteration = self.settings, 0
        while True:
            due = solver.step()
            iteration += 1
            spent = iteration >= (settings.max_iter or settings.tuning.most_iterations)
            limit = "iterations" if spent else "time" if self._out_of_time() else None
            if not (due or limit):
                continue
            solver.certify(final=limit is not None)
            self.history.append(self._record(iteration))
            if settings.verbose:
                progress.print_record(self.history[-1], solver.name)
            if status := "converged" if self.certificate.gap <= settings.tol else limit or solver.stalled:
                return status

    def _out_of_time(self) -> bool:
        limit = self.settings.max_time
        return self.settings.cancelled() or (limit is not None and time.perf_counter() - self.began >= limit)

    def _record(self, iteration: int) -> Record:
        certificate = self.certificate
        primal = float(certificate.primal.sum())
        dual = min(primal, float(certificate.dual.sum()))
        return Record(iteration, time.perf_counter() - self.began, primal, dual, certificate.gap)
