"""The loop that every solver runs in, with a fit's limits, history and progress."""

from collections.abc import Callable

import numpy as np

from hingeline.jit import clock
from hingeline.problem.certificate import Certificate
from hingeline.solvers import progress
from hingeline.solvers.base import Settings, Solver
from hingeline.solvers.report import Record, Report


class Run:
    """One fit, which may take several solvers and several simpler problems. They share its limits."""

    def __init__(self, certificate: Certificate, settings: Settings) -> None:
        self.certificate, self.settings = certificate, settings
        self.iterations, self.solvers = 0, dict[str, None]()
        self.history: list[Record] = []
        if settings.verbose:
            progress.print_header()

    def out_of_time(self) -> bool:
        limit = self.settings.max_time
        return self.settings.cancelled() or (limit is not None and clock() - self.settings.began >= limit)

    def limit(self) -> str | None:
        """The limit that has been reached, if any."""
        if self.iterations >= (self.settings.max_iter or self.settings.tuning.most_iterations):
            return "iterations"
        return "time" if self.out_of_time() else None

    def iterate(self, solver: Solver, certificate: Certificate) -> str:
        """Step until the certificate's gap closes, a limit is reached or the solver stalls. Returns which."""
        while True:
            self.solvers[solver.name] = None
            due, self.iterations = solver.step(), self.iterations + 1
            limit = self.limit()
            if due or limit:
                solver.certify(final=limit is not None)
                self.record(certificate)
                if status := "converged" if certificate.closed else limit or solver.stalled:
                    return status

    def record(self, certificate: Certificate) -> None:
        """Progress shows a simpler problem's bounds too. The history has only those of the user's."""
        if certificate is self.certificate:
            self._append()
        if self.settings.verbose:
            progress.print_record(self._now(certificate), "+".join(self.solvers))

    def report(self, status: str) -> Report:
        self._append()
        last, status = self.history[-1], "converged" if self.certificate.gap <= self.settings.tol else status
        report = Report(
            status, "+".join(self.solvers), last.primal, last.dual, last.seconds, (*self.history,)
        )
        if self.settings.verbose:
            progress.print_outcome(report)
        return report

    def _append(self) -> None:
        if self.history and self.history[-1].iteration == self.iterations:
            self.history.pop()
        self.history.append(self._now(self.certificate))

    def _now(self, certificate: Certificate) -> Record:
        primal = float(certificate.primal.sum())
        dual = min(primal, float(certificate.dual.sum()))
        return Record(self.iterations, clock() - self.settings.began, primal, dual, certificate.gap)


# Closes a certificate's gap, from zero or from a model and the rows' multipliers. Returns the status.
Minimise = Callable[[Certificate, np.ndarray | None], str]
