"""One block's decisions: when to update its multipliers and raise sigma, and which constraints to keep."""

import math
from dataclasses import dataclass

from hingeline.problem.form import Form
from hingeline.problem.subproblem import Tally
from hingeline.solvers.tuning import Tuning

_STIFFEST = 1e8  # sigma, as a multiple of the objective: beyond it, sigma * z is mostly rounding error
_NO_TALLY = Tally._make([0.0] * len(Tally._fields))


@dataclass
class Schedule:
    form: Form
    tuning: Tuning
    sigma: float
    target: float  # the estimated gap at which to ask for a certificate
    row_weight: float
    fewest: float  # constraints worth keeping, however far they are
    radius: float = math.inf  # the screening radius
    tightest: float = math.inf  # the least radius at which constraints may have been left out
    steps: int = 0  # in this subproblem
    renewed: bool = False  # whether this is not the first
    objective: float = math.inf  # estimated from the working set, as are the next two
    lagrangian: float = 0.0
    slack: float = math.inf  # the part of the gap that only multiplier updates close
    worst: float = math.inf  # violation
    tally: Tally = _NO_TALLY

    def __post_init__(self) -> None:
        self.growth, self.safety = self.tuning.sigma_growth, self.tuning.screening_safety

    def smoothing(self) -> tuple[float, float, float]:
        """The fields of ``Smoothing``. The squared hinge is smooth, so a large sigma may be infinite."""
        form = self.form
        if not form.squared or form.shared_cap:
            return self.sigma, 1.0, self.radius
        if self.sigma >= 0.5 * form.C:
            return 2 * form.C, 0.0, self.radius
        memory = 1 / (1 + self.sigma * form.softness)
        return self.sigma * memory, memory, self.radius

    def observe(
        self, tally: Tally, worst: float, penalty: float, alpha_dot_z: float, mismatch: float
    ) -> None:
        """Estimate the objective and the gap. ``alpha_dot_z`` is ``sum u a z`` over all constraints."""
        form = self.form
        if tally.dropped:
            self.tightest = min(self.tightest, self.radius)
        quadratic = 0.5 * form.softness * tally.alpha_square_sum
        self.tally, self.lagrangian = tally, penalty + alpha_dot_z - quadratic
        slack = math.inf if form.hard else form.C * tally.loss - tally.alpha_dot_z + quadratic
        objective = self.lagrangian + slack
        self.worst = worst
        if worst < form.delta:  # rescaling a model that separates the classes removes the loss
            rescale = form.delta / (form.delta - max(worst, 0.0))
            rescaled = penalty * (rescale * rescale - 1) + abs(alpha_dot_z - quadratic)
            slack, objective = min(slack, rescaled), min(objective, penalty + rescaled)
        self.slack = slack + mismatch
        self.objective = max(penalty, objective if objective < math.inf else self.lagrangian)

    def strays(self, move: float) -> bool:
        """Whether a step that moves z this far would need constraints that were left out."""
        if move <= self.tightest:
            return False
        self.radius = max(self.radius, self.safety * move)
        return True

    def follow(self, move: float) -> None:
        """Set the radius from how far z has just moved, and how far the multiplier update will move it."""
        tally, (sigma, memory, _) = self.tally, self.smoothing()
        pending = math.sqrt(memory * tally.change / sigma / tally.free_weight) if tally.free_weight else 0.0
        # Constraints lie about evenly in z, so this radius keeps the fewest.
        least = min(self.radius, 10 * self.form.delta) * min(self.fewest / max(tally.size - tally.far, 1), 4)
        if (self.radius < math.inf or tally.size > 2 * self.fewest) and self.tuning.working_set:
            self.radius = max(self.safety * max(move, pending), least)
        self.steps += 1

    def renew(self, decrement: float, penalty_change: float) -> float:
        """If the next subproblem should start, raise sigma and return the factor by which. Otherwise 0."""
        sigma, memory, _ = self.smoothing()
        change = memory * self.tally.change + penalty_change
        ceiling = _STIFFEST * self.objective / (self.row_weight * self.form.delta**2) or math.inf
        tuning = self.tuning
        solved = decrement <= tuning.subproblem_solved * change or self.steps >= tuning.subproblem_steps
        if sigma < 100 * ceiling and not (solved and change > 0 and self.slack > 0.5 * self.allowed):
            return 0.0
        wanted = max(tuning.easy_growth, self.growth) if self.steps <= tuning.easy_steps else self.growth
        growth = min(wanted, ceiling / self.sigma)
        self.sigma *= growth
        self.steps, self.renewed = 0, True
        return growth

    def outgrows_sample(self, error: float) -> bool:
        """Whether free constraints lie in a band so narrow that the sample's error would displace them."""
        solved = self.slack <= max(self.tuning.sample_gap * self.objective, self.allowed)
        return solved or error == math.inf or self.form.cap < self.tuning.sample_band * error * self.sigma

    def leaves_sample(self, decrement: float, error: float) -> bool:
        if decrement > self.tuning.sample_solved * self.objective and self.steps < self.tuning.sample_steps:
            return False
        least = min(self.tuning.sample_radius * error, self.form.delta)
        if self.tuning.working_set:
            self.radius = least if self.renewed else max(self.radius, self.form.delta)
        self.steps = 0
        return True

    def may_be_done(self, decrement: float) -> bool:
        """Whether the gap could be small enough that the dual bound is worth working out."""
        return self.slack <= self.allowed and decrement <= self.tuning.nearly_done * self.objective

    @property
    def allowed(self) -> float:
        return self.target * self.objective

    def relax(self) -> None:
        """The multipliers are right but the bound is not: sigma magnifies their rounding, so lower it."""
        if self.smoothing()[1] > 0:
            self.sigma *= self.tuning.sigma_relaxation

    def review(self, expected: float, finished: bool) -> None:
        """Learn from an evaluation that did not close the gap. ``expected`` was the objective before it."""
        if self.objective - expected > max(self.slack, self.allowed):
            self.safety *= 2
        if finished:
            self.target *= 0.3
