"""What a fit says about itself."""

from dataclasses import dataclass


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
    solver: str  # "newton", "coordinate", or "coordinate+newton" after a hand-over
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

    def shortfall(self, tol: float) -> str:
        """Why the fit did not converge, and what to do about it."""
        cause, remedy = _ADVICE[self.status]
        return (
            f"The fit stopped at a duality gap of {self.gap:.3g}, above tol={tol:g}, because it reached "
            f"{cause}. The best model found is returned. {remedy}"
        )


_ADVICE = {
    "iterations": ("the limit on iterations", 'Raise max_iter, or use solver="auto".'),
    "time": ("the time limit", "Raise max_time."),
    "precision": ("the limit of floating-point precision", "Raise tol, lower C, or set standardize=True."),
}
