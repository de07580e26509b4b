"""Minimise ``C * sum u h(z) + R(W)`` with ``z = delta - A model``, by the augmented Lagrangian method.

For fixed multipliers ``alpha`` and a stiffness ``sigma``, the subproblem is piecewise quadratic:
with ``a = project(alpha + sigma z)`` its gradient is ``R'(W) - A' a``. Its Hessian is ``R'' + sigma A' A``
over the constraints whose ``a`` is free. Newton steps solve it; then ``alpha = a``, and sigma grows.
Independent blocks take their steps together, each on its own schedule. See docs/solvers.md.
"""

from collections.abc import Callable

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.dual import dual_bound, without_rounding
from hingeline.problem.separability import seems_inseparable
from hingeline.problem.survey import survey
from hingeline.solvers.base import Watch
from hingeline.solvers.newton import line_search, steps
from hingeline.solvers.newton.costs import STEP_OVERHEAD, can_factor, fewest_constraints
from hingeline.solvers.newton.factored import FactoredHessian, foresee
from hingeline.solvers.newton.iterative import IterativeHessian
from hingeline.solvers.newton.schedule import Schedule
from hingeline.solvers.newton.smooth_penalty import Curvature, QuadraticPenalty, SmoothedPenalty
from hingeline.solvers.newton.start import damping, first_sigma, sample_errors, sample_strides
from hingeline.solvers.newton.working_set import Smoothing, Tally

_STEPS_PER_SURVEY = 12  # as work, in steps on all constraints
_STUCK, _PATIENCE = 2, 40  # certificates without progress, before sigma falls and before the fit ends
_NEARLY_EXACT = 1e-7
_NOISE = 1e-16  # a decrement below this share of the objective is rounding error


class Newton:
    name = "newton"

    # Set by ``_load``, from each survey to the next:
    live: list[int]  # the blocks that still take steps
    stride: float  # one row in this many is listed
    pull: np.ndarray  # A' (u * a)
    mass: np.ndarray  # sum(u * a)
    work_done: float

    def __init__(
        self, certificate: Certificate, tol: float, start: np.ndarray | None, interrupted: Callable[[], bool]
    ) -> None:
        self.certificate, self.tol = certificate, tol
        self.problem = problem = certificate.problem
        self.form = form = problem.form
        sigma = first_sigma(problem)
        fewest = fewest_constraints(problem)
        self.schedules = [
            Schedule(form, sigma, 0.9 * tol, problem.row_weight, fewest) for _ in range(form.n_blocks)
        ]
        self.penalty: QuadraticPenalty = (
            QuadraticPenalty(problem) if problem.penalty.quadratic else SmoothedPenalty(problem, sigma, tol)
        )
        self.hessian: FactoredHessian | IterativeHessian = (
            FactoredHessian(problem) if can_factor(problem) else IterativeHessian(problem, interrupted)
        )
        # Row lengths sharpen the pruning, which is worth a pass over X only under the hinge.
        prunes = problem.pass_work > 2 * fewest * form.n_blocks * problem.row_work and not form.squared
        self.leverage = problem.moments if prunes else None
        self.damping = damping(problem)
        self.open = certificate.open_blocks(tol)
        self.watch = Watch()
        self.finished = np.zeros(form.n_blocks, bool)
        if start is None:
            self.model, strides = np.zeros(problem.model_shape), sample_strides(problem)
        else:
            self.model, strides = start, None
            self._survey()
        self._load(strides)
        if start is not None:
            self.penalty.warm_up(start, self.pull)

    @property
    def stalled(self) -> str | None:
        patience = _PATIENCE if self.certificate.gap > _NEARLY_EXACT else _PATIENCE // 5
        return "precision" if self.watch.idle >= patience else None

    @property
    def sampling(self) -> bool:
        return self.stride > 1

    def step(self) -> bool:
        """One Newton step in every live block. Returns whether the certificate is due."""
        blocks, problem = np.array(self.live), self.problem
        listed = sum(self.schedules[block].tally.size for block in self.live)
        direction, decrement = self._direction(blocks)
        lengths, spreads = self._search(direction, decrement, blocks, listed)
        growth, paused = self._plan(lengths, spreads, decrement.tolist())
        self.model += lengths[:, None] * direction
        renewed = growth.nonzero()[0]
        if len(renewed):
            self.penalty.recentre(self.model, growth)
        work = listed * problem.row_work
        foreseen = np.zeros(len(lengths))
        if self.form.squared and not self.form.coupled and isinstance(self.hessian, FactoredHessian):
            # Under the hinge, sigma would magnify the Gram matrix's rounding error.
            foreseen = lengths * self.smoothing.sigma * ((self.smoothing.memory == 0) & (growth == 0))
            self.pull += foresee(self.hessian.grams.matrices, foreseen[:, None] * direction)
        sums = problem.shards.total(
            steps.advance, lengths, blocks, renewed, self._smoothing(), foreseen, work=work
        )
        self.pull += sums.pull
        self.mass += sums.mass
        self._observe(sums)
        if not self.sampling:
            self._mark_finished(decrement)
        self.live = [block for block in self.live if block not in paused and not self.finished[block]]
        self.work_done += work + self.hessian.work + STEP_OVERHEAD
        return not self.live or self.work_done > _STEPS_PER_SURVEY * (problem.pass_work + 2 * STEP_OVERHEAD)

    def certify(self, final: bool) -> None:
        """Update the certificate and, unless that ends the fit, go on from the violations that it found."""
        finished, certificate = self.finished.copy(), self.certificate
        stuck = np.array(
            [self.watch.idle >= _STUCK and each.slack <= each.allowed for each in self.schedules]
        )
        # Between multiplier updates, the last update is the better dual point.
        committed = self.open & (finished | final | stuck | (self.smoothing.memory == 0))
        self.problem.shards.total(steps.commit, committed.nonzero()[0], work=0)
        candidate = self.penalty.feasible(self.model)
        certificate.update(candidate, self.open)
        self.watch.observe(certificate, self.tol)
        self.open = certificate.open_blocks(self.tol)
        if final or certificate.gap <= self.tol:
            return
        if candidate is not self.model:
            self._survey()
        for block in stuck.nonzero()[0].tolist():
            self.schedules[block].relax()
        expected, sampled = [schedule.objective for schedule in self.schedules], self.sampling
        if sampled:
            renewed = self.form.columns_of(self.open & [each.renewed for each in self.schedules])
            self.problem.shards.total(steps.guess, renewed, self.form.per_column(self.smoothing.sigma))
        self._load(None)
        for block in [] if sampled else self.live:
            self.schedules[block].review(expected[block], finished[block])

    def aim_for(self, tol: float, growth: float) -> None:
        """Go on past a certificate that ended the fit."""
        self.tol, self.open = tol, self.certificate.open_blocks(tol)
        for schedule in self.schedules:
            schedule.target, schedule.growth, schedule.reach = tol, growth, np.inf
        if not self.problem.penalty.quadratic:
            self._survey()
        self._load(None)

    def _survey(self) -> None:
        problem, columns = self.problem, self.form.columns_of(self.open)
        problem.shards.total(survey, self.model, columns, len(problem.class_sizes), work=problem.pass_work)

    def _load(self, strides: np.ndarray | None) -> None:
        self.certificate.release()
        blocks = self.open.nonzero()[0]
        self.live = blocks.tolist()
        self.stride = 1.0 if strides is None else float(strides.max())
        self.finished[:], self.work_done = False, 0.0
        for schedule in self.schedules:
            schedule.tightest = np.inf
        sums = self.problem.shards.total(
            steps.load, self._smoothing(), blocks, strides, self.leverage, work=self.problem.pass_work
        )
        self.pull, self.mass = sums.pull, sums.mass
        self.hessian.forget()
        self._observe(sums)

    def _smoothing(self) -> Smoothing:
        table = np.array([*zip(*(schedule.smoothing() for schedule in self.schedules), strict=True)])
        self.smoothing = Smoothing(table[0], table[1], table[2])
        return self.smoothing

    def _direction(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Newton direction, and each block's decrement: twice what a full step would gain."""
        sigma = self.smoothing.sigma
        self.penalty.best_shift(self.model)
        descent = self.pull - self.penalty.gradient(self.model)
        diagonal, rank_one = self.penalty.curvature(self.model)
        curvature = Curvature(diagonal + self.form.per_column(sigma)[:, None] * self.damping, rank_one)
        direction = self.hessian.solve(descent, sigma, curvature, self.tallies, blocks)
        if self.form.coupled:  # no score notices a shift common to all classes
            unseen = direction if self.problem.penalty.quadratic else direction[:, -1:]
            unseen -= np.add.reduce(unseen) / len(unseen)
        return direction, self.form.dot(descent, direction)

    def _search(
        self, direction: np.ndarray, decrement: np.ndarray, blocks: np.ndarray, listed: float
    ) -> tuple[np.ndarray, list[float]]:
        shards, line = self.problem.shards, self.penalty.along(self.model, direction)

        def slopes(lengths: np.ndarray, searching: np.ndarray) -> np.ndarray:
            return line(lengths, shards.total(steps.slopes, lengths, searching, work=4 * listed))

        ones = np.ones(len(decrement))
        spreads, at_one = shards.total(
            steps.aim, direction, ones, blocks, work=listed * self.problem.row_work
        )
        lengths = line_search.search(slopes, line(ones, at_one), decrement, blocks)
        for block in self.live:  # slopes this small are rounding error, and only a full step is exact
            if decrement[block] < _NOISE * self.schedules[block].objective and lengths[block] > 0.1:
                lengths[block] = 1.0
        return lengths, spreads.tolist()

    def _plan(
        self, lengths: np.ndarray, spreads: list[float], decrement: list[float]
    ) -> tuple[np.ndarray, set[int]]:
        """Each block's growth in stiffness (0 for none), and the blocks that must wait for a survey."""
        growth, paused = np.zeros(len(lengths)), set()
        changes = self.penalty.change(self.model).tolist()
        errors = sample_errors(self.problem, self.stride, self.mass) if self.sampling else []
        for block in self.live:
            schedule, length = self.schedules[block], float(lengths[block])
            spread = (spreads[block] / max(schedule.tally.size, 1)) ** 0.5
            if schedule.strays(length * spread):
                lengths[block] = 0.0
                paused.add(block)
                continue
            schedule.follow(max(length, 1.0) * spread)
            if not (self.sampling and schedule.outgrows_sample(errors[block])):
                growth[block] = schedule.renew(decrement[block], changes[block])
            elif schedule.leaves_sample(decrement[block], errors[block]):
                paused.add(block)
        return growth, paused

    def _observe(self, sums: steps.Sums) -> None:
        form, model = self.form, self.model
        self.tallies = sums.tallies
        aligned = form.delta * self.mass - form.dot(self.pull, model)
        columns = (
            sums.worst.values,
            self.penalty.value(model),
            aligned,
            self.penalty.mismatch(model, self.pull),
        )
        tallies, others = sums.tallies.tolist(), np.array(columns).T.tolist()
        for block in self.live:
            schedule = self.schedules[block]
            schedule.observe(Tally._make(tallies[block]), *others[block])
            if schedule.tally.dropped:
                schedule.tightest = min(schedule.tightest, schedule.reach)

    def _mark_finished(self, decrement: np.ndarray) -> None:
        """Mark the blocks whose gap, judged from the running sums, has closed."""
        form, problem, schedules = self.form, self.problem, self.schedules
        close = [block for block in self.live if schedules[block].may_be_done(decrement[block])]
        if not (close or form.hard):
            return
        imbalance = form.per_block(np.abs(self.pull[:, -1]))
        if form.hard and seems_inseparable(problem, self.mass, 2 * self.pull, imbalance)[self.live].any():
            self.finished[self.live] = True
        elif close:
            squares = (
                np.abs(self.mass) * form.cap
                if form.cap < np.inf
                else np.array([s.tally.squares for s in schedules])
            )
            squares = np.minimum(squares, self.mass**2 / problem.row_weight)
            pull, _ = without_rounding(problem, squares, self.pull, self.model)
            dual = dual_bound(problem, self.mass, squares, pull, np.arange(form.n_columns))[0]
            for block in close:
                schedule = schedules[block]
                gap = schedule.lagrangian + schedule.slack - dual[block] + form.delta * imbalance[block]
                self.finished[block] = gap <= schedule.allowed
