"""What the driver asks of a solver."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from hingeline.problem.certificate import Certificate
from hingeline.solvers.tuning import Tuning

_DIVERGED = 1e40  # times the first bound on a hard margin: any margin that is left is far below rounding


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-4
    max_iter: int | None = None
    max_time: float | None = None
    solver: str = "auto"
    seed: int = 0
    verbose: bool = False
    n_jobs: int | None = None
    began: float = 0.0  # the ``jit.clock`` from which ``max_time`` counts; 0 for the start of the fit
    cancelled: Callable[[], bool] = bool  # Ctrl-C reaches only the main thread, which passes it on here
    tuning: Tuning = field(default_factory=Tuning)


class Solver(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def stalled(self) -> str | None:
        """Why more steps would not help: "iterations" or "precision"."""

    def step(self) -> bool:
        """Do one iteration. Returns whether the certificate is due."""

    def certify(self, final: bool) -> None:
        """Update the certificate. Unless it is ``final`` or the gap has closed, more steps follow."""


@dataclass
class Watch:
    """Counts the certificates since the bounds last made progress."""

    least: float  # the share by which a bound must gain
    idle: int = 0
    primal: float = math.inf
    dual: float = 0.0
    first_dual: float = 0.0

    def observe(self, certificate: Certificate, tol: float) -> None:
        primal, dual = float(certificate.primal.sum()), float(certificate.dual.sum())
        kept = 1 - self.least
        self.first_dual = self.first_dual or dual
        if dual > _DIVERGED * self.first_dual and primal == math.inf:
            self.idle = sys.maxsize
            return
        closer = primal - dual < kept * (self.primal - self.dual) or kept * dual > self.dual
        if closer or primal < (1 - max(tol, 1e-10)) * self.primal:
            self.idle, self.primal, self.dual = 0, primal, dual
        else:
            self.idle += 1
