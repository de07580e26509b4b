"""The loop that every solver runs in: limits, history, progress, and what happens after convergence."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.intercept import centre_intercepts
from hingeline.problem.problem import Problem
from hingeline.solvers import progress
from hingeline.solvers.choice import allows_coordinate, prefers_coordinate, should_hand_over
from hingeline.solvers.coordinate.solver import Coordinate
from hingeline.solvers.newton.costs import factoring_work
from hingeline.solvers.newton.solver import Newton
from hingeline.solvers.report import Record, Report

_POLISH_WORK = 400_000  # a step this cheap costs no more than the Python around it
_POLISH_TOL = 1e-12
_POLISH_STEPS = 15
_PROGRESS = 0.98  # a gap must fall below this share of the last to count as progress


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-4
    max_iter: int | None = None
    max_time: float | None = None
    solver: str = "auto"
    seed: int = 0
    verbose: bool = False
    cancelled: Callable[[], bool] = bool  # Ctrl-C reaches only the main thread, which passes it on here


class Solver(Protocol):
    name: str
    max_iter: int
    patience: int  # certificates without progress, after which there will be none

    def step(self) -> bool: ...
    def certify(self, final: bool) -> None: ...


def solve(problem: Problem, settings: Settings, start: np.ndarray | None = None, began: float | None = None) -> tuple[Certificate, Report]:
    """Solve from zero, or from the model ``start`` and the multipliers in the problem's shards."""
    run = _Run(Certificate(problem), settings, time.perf_counter() if began is None else began)
    if settings.verbose:
        progress.print_header()
    solver: Solver
    status, automatic = "", settings.solver == "auto"
    if allows_coordinate(problem) and (prefers_coordinate(problem) if automatic else settings.solver == "coordinate"):
        solver = Coordinate(run.certificate, settings.tol, start, run.out_of_time, settings.seed)
        # Only Newton can prove that no hard margin exists.
        status = run.iterate(solver, may_hand_over=automatic or problem.form.hard)
        if not status:
            start = run.certificate.model.copy()
    if not status:
        solver = Newton(run.certificate, settings.tol, start, run.out_of_time)
        status = run.iterate(solver)
    if status == "converged":
        run.polish(solver)
    report = run.report(status)
    if settings.verbose:
        progress.print_outcome(report)
    return run.certificate, report


class _Run:
    def __init__(self, certificate: Certificate, settings: Settings, began: float) -> None:
        self.certificate, self.settings, self.began = certificate, settings, began
        self.iteration = 0
        self.history: list[Record] = []
        self.solvers: list[str] = []

    def out_of_time(self) -> bool:
        limit = self.settings.max_time
        return self.settings.cancelled() or (limit is not None and time.perf_counter() - self.began >= limit)

    def iterate(self, solver: Solver, may_hand_over: bool = False) -> str:
        """Step until the gap closes or something ends the fit. Returns the status."""
        self.solvers.append(solver.name)
        last = self.settings.max_iter or self.iteration + solver.max_iter
        best, idle = np.array([np.inf, 0.0]), 0
        trail = []
        while True:
            due = solver.step()
            self.iteration += 1
            limit = "iterations" if self.iteration >= last else "time" if self.out_of_time() else None
            if not (due or limit):
                continue
            solver.certify(final=limit is not None)
            record = self._record()
            if record.gap <= self.settings.tol:
                return "converged"
            if limit:
                return limit
            trail.append((solver.work_done, record.gap))
            if may_hand_over and should_hand_over(self.certificate.problem, self.settings.tol, trail):
                return ""
            advanced = record.primal - record.dual < _PROGRESS * (best[0] - best[1]) or _PROGRESS * record.dual > best[1]
            best, idle = ((record.primal, record.dual), 0) if advanced else (best, idle + 1)
            if idle >= solver.patience:
                return "" if may_hand_over else "precision"

    def polish(self, solver: Solver) -> None:
        """Make a small problem exact, and settle an intercept that the optimum leaves open."""
        certificate, problem = self.certificate, self.certificate.problem
        if certificate.gap > _POLISH_TOL and problem.pass_work + factoring_work(problem) <= _POLISH_WORK:
            if not isinstance(solver, Newton):
                solver = Newton(certificate, _POLISH_TOL, certificate.model.copy(), self.out_of_time)
            solver.aim_for(_POLISH_TOL, 100.0)
            for _ in range(_POLISH_STEPS):
                solver.step()
                if not solver.live:
                    break
            solver.certify(final=True)
        centre_intercepts(certificate)
        self.history[-1] = self._snapshot()

    def report(self, status: str) -> Report:
        last = self.history[-1]
        return Report(status, "+".join(self.solvers), last.primal, last.dual, last.seconds, tuple(self.history))

    def _snapshot(self) -> Record:
        certificate = self.certificate
        primal = float(certificate.primal.sum())
        dual = min(primal, float(certificate.dual.sum()))
        return Record(self.iteration, time.perf_counter() - self.began, primal, dual, certificate.gap)

    def _record(self) -> Record:
        self.history.append(self._snapshot())
        if self.settings.verbose:
            progress.print_record(self.history[-1], self.solvers[-1])
        return self.history[-1]
