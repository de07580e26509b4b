"""What a fit says about itself."""

from dataclasses import dataclass
from typing import Any

from hingeline.solvers.tuning import Tuning


@dataclass(frozen=True)
class Record:
    """The bounds at one check of the certificate."""

    iteration: int
    seconds: float
    primal: float
    dual: float
    gap: float


@dataclass(frozen=True)
class Report:
    status: str  # "converged", or what ended the fit: "iterations", "time" or "precision"
    solver: str  # all that ran: "interior", "newton" or "coordinate", or several, as in "coordinate+newton"
    primal: float
    dual: float
    seconds: float
    history: tuple[Record, ...]

    @property
    def gap(self) -> float:
        return self.history[-1].gap

    @property
    def iterations(self) -> int:
        return self.history[-1].iteration

    def shortfall(self, asked: Any) -> str:
        """Why the fit did not converge, and what to do about it. ``asked`` has the fit's parameters."""
        cause, remedies = _ADVICE[self.status]
        if self.status == "precision" and not getattr(asked, "standardize", True):
            remedies = (*remedies, "set standardize=True")
        if self.status == "iterations" and self.iterations < (asked.max_iter or Tuning.most_iterations):
            cause, remedies = "the limit of its solver", ("raise tol",)
        if self.status != "time" and asked.solver == "coordinate":
            remedies = (*remedies, 'use solver="auto"')
        return (
            f"The fit stopped at a duality gap of {self.gap:.3g}, above tol={asked.tol:g}, because it "
            f"reached {cause}. The best model found is returned. R{', or '.join(remedies)[1:]}."
        )


_ADVICE: dict[str, tuple[str, tuple[str, ...]]] = {
    "iterations": ("the limit on iterations", ("raise max_iter",)),
    "time": ("the time limit", ("raise max_time",)),
    "precision": ("the limit of floating-point precision", ("raise tol", "lower C")),
}
