"""One block's decisions: when to update its multipliers, how stiff to be, and which constraints to keep."""

import math
from dataclasses import dataclass

from hingeline.problem.form import Form
from hingeline.solvers.newton.working_set import Tally

_SOLVED = 0.1  # a subproblem is, once a step gains this share of what the multiplier update will
_GROWTH, _EASY_GROWTH, _EASY_STEPS = 2.0, 3.0, 2  # of sigma; faster growth costs more steps than it saves
_SAFETY = 3.0  # the reach, as a multiple of how far z is expected to move
_SAMPLE_SOLVED, _SAMPLE_STEPS = 0.05, 10  # a sample is not worth a gain below this share of the objective
_NARROWEST_BAND, _SAMPLE_REACH = 8.0, 6.0  # in units of the sample's error
_SAMPLE_GAP = 0.003  # nor a gap below this
_STIFFEST = 1e8  # sigma, as a multiple of the objective: beyond it, sigma * z is mostly rounding error
_NEARLY_DONE = 0.02  # a step that gains more of the objective is not the last
_RELAXATION = 0.1
_LONGEST_SUBPROBLEM = 300  # steps
_NO_TALLY = Tally._make([0.0] * len(Tally._fields))


@dataclass
class Schedule:
    form: Form
    sigma: float
    target: float  # the estimated gap at which to ask for a certificate
    row_weight: float
    fewest: float  # constraints worth keeping, however far they are
    growth: float = _GROWTH
    safety: float = _SAFETY
    reach: float = math.inf
    tightest: float = math.inf  # the least reach at which constraints may have been left out
    steps: int = 0  # in this subproblem
    renewed: bool = False  # whether this is not the first
    objective: float = math.inf  # estimated from the working set, as are the next two
    lagrangian: float = 0.0
    slack: float = math.inf  # the part of the gap that only multiplier updates close
    tally: Tally = _NO_TALLY

    def smoothing(self) -> tuple[float, float, float]:
        """The fields of ``Smoothing``. The squared hinge is smooth, so a large sigma may be infinite."""
        form = self.form
        if not form.squared or form.shared_cap:
            return self.sigma, 1.0, self.reach
        if self.sigma >= 0.5 * form.C:
            return 2 * form.C, 0.0, self.reach
        memory = 1 / (1 + self.sigma * form.softness)
        return self.sigma * memory, memory, self.reach

    def observe(self, tally: Tally, worst: float, penalty: float, aligned: float, mismatch: float) -> None:
        """Estimate the objective and the gap. ``aligned`` is ``sum u a z`` over all constraints."""
        form = self.form
        quadratic = 0.5 * form.softness * tally.squares
        self.tally, self.lagrangian = tally, penalty + aligned - quadratic
        slack = math.inf if form.hard else form.C * tally.loss - tally.aligned + quadratic
        objective = self.lagrangian + slack
        if worst < form.delta:  # stretching a model that separates the classes removes the loss
            stretch = form.delta / (form.delta - max(worst, 0.0))
            stretched = penalty * (stretch * stretch - 1) + abs(aligned - quadratic)
            slack, objective = min(slack, stretched), min(objective, penalty + stretched)
        self.slack = slack + mismatch
        self.objective = max(penalty, objective if objective < math.inf else self.lagrangian)

    def strays(self, move: float) -> bool:
        """Whether a step that moves z this far would need constraints that were left out."""
        if move <= self.tightest:
            return False
        self.reach = max(self.reach, self.safety * move)
        return True

    def follow(self, move: float) -> None:
        """Set the reach from how far z has just moved, and how far the multiplier update will move it."""
        tally, (sigma, memory, _) = self.tally, self.smoothing()
        pending = math.sqrt(memory * tally.change / sigma / tally.free_weight) if tally.free_weight else 0.0
        # Constraints lie about evenly in z, so this reach keeps the fewest.
        least = min(self.reach, 10 * self.form.delta) * min(self.fewest / max(tally.size - tally.far, 1), 4)
        if self.reach < math.inf or tally.size > 2 * self.fewest:
            self.reach = max(self.safety * max(move, pending), least)
        self.steps += 1

    def renew(self, decrement: float, penalty_change: float) -> float:
        """If the next subproblem should start, stiffen and return the factor by which. Otherwise 0."""
        sigma, memory, _ = self.smoothing()
        change = memory * self.tally.change + penalty_change
        ceiling = _STIFFEST * self.objective / (self.row_weight * self.form.delta**2) or math.inf
        solved = decrement <= _SOLVED * change or self.steps >= _LONGEST_SUBPROBLEM
        if sigma < 100 * ceiling and not (solved and change > 0 and self.slack > 0.5 * self.allowed):
            return 0.0
        growth = min(
            max(_EASY_GROWTH, self.growth) if self.steps <= _EASY_STEPS else self.growth, ceiling / self.sigma
        )
        self.sigma *= growth
        self.steps, self.renewed = 0, True
        return growth

    def outgrows_sample(self, error: float) -> bool:
        """Whether free constraints lie in a band so narrow that the sample's error would displace them."""
        solved = self.slack <= max(_SAMPLE_GAP * self.objective, self.allowed)
        return solved or error == math.inf or self.form.cap < _NARROWEST_BAND * error * self.sigma

    def leaves_sample(self, decrement: float, error: float) -> bool:
        if decrement > _SAMPLE_SOLVED * self.objective and self.steps < _SAMPLE_STEPS:
            return False
        least = min(_SAMPLE_REACH * error, self.form.delta)
        self.reach, self.steps = least if self.renewed else max(self.reach, self.form.delta), 0
        return True

    def may_be_done(self, decrement: float) -> bool:
        """Whether the gap could be small enough that the dual bound is worth working out."""
        return self.slack <= self.allowed and decrement <= _NEARLY_DONE * self.objective

    @property
    def allowed(self) -> float:
        return self.target * self.objective

    def relax(self) -> None:
        """The multipliers are right but the bound is not: sigma magnifies their rounding, so lower it."""
        if self.smoothing()[1] > 0:
            self.sigma *= _RELAXATION

    def review(self, expected: float, finished: bool) -> None:
        """Learn from a survey that did not close the gap. ``expected`` was the objective before it."""
        if self.objective - expected > max(self.slack, self.allowed):
            self.safety *= 2
        if finished:
            self.target *= 0.3
