"""Minimise ``C * sum u h(z) + R(W)``, by the augmented Lagrangian method with semismooth Newton steps.

``z = delta - A W`` are the violations, ``u`` the weights and ``alpha`` the multipliers (problem/form.py).
For fixed ``alpha`` and a penalty parameter ``sigma``, the subproblem is piecewise quadratic. With
``a = project(alpha + sigma z)`` its gradient is ``R'(W) - A' a``, and its Hessian is ``R'' + sigma A' A``
over the constraints whose ``a`` is free. Newton steps solve it; then ``alpha = a``, and sigma grows.
Independent blocks take their steps together, each on its own schedule. See docs/solvers.md.

Rockafellar (1976), Augmented Lagrangians and applications of the proximal point algorithm
    in convex programming.
Li, Sun and Toh (2018), A highly efficient semismooth Newton augmented Lagrangian method
    for solving Lasso problems.
Yan and Li (2020), An efficient augmented Lagrangian method for support vector machine.
"""

from dataclasses import dataclass

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.columns import EPSILON, largest_columns
from hingeline.problem.dual import dual_bound
from hingeline.problem.penalty import soft_threshold
from hingeline.problem.repair import MOST_REPAIRED, repaired
from hingeline.problem.smoothing import Curvature, smoothed_penalty
from hingeline.problem.subproblem import RunningSums, Smoothing, Tally
from hingeline.solvers.base import Settings, Watch
from hingeline.solvers.costs import can_factor, fewest_constraints
from hingeline.solvers.newton import line_search
from hingeline.solvers.newton.blocking import Blocking
from hingeline.solvers.newton.factored import FactoredHessian, predict
from hingeline.solvers.newton.iterative import IterativeHessian
from hingeline.solvers.newton.schedule import Schedule
from hingeline.solvers.newton.start import damping, first_sigma, sample_errors, sample_strides

_NEARLY_EXACT = 1e-7  # a gap from which on little patience is needed
_NOISE = 1e-16  # a decrement below this share of the objective is rounding error


@dataclass
class Phase:
    """The steps on one working set, from one certificate to the next."""

    live: list[int]  # the blocks that still take steps
    finished: np.ndarray  # for each block, whether its estimated gap has closed
    stride: float  # one row in this many is listed
    smoothing: Smoothing
    sums: RunningSums
    work: float = 0.0

    @property
    def sampling(self) -> bool:
        return self.stride > 1


class Newton:
    name = "newton"

    def __init__(self, certificate: Certificate, settings: Settings, start: np.ndarray | None) -> None:
        problem, tuning, form = certificate.problem, settings.tuning, certificate.problem.form
        self.certificate, self.problem, self.form, self.tuning = certificate, problem, form, tuning
        self.working_set, self.tol = problem.rows.working_set, settings.tol
        sigma, fewest = first_sigma(problem, tuning), fewest_constraints(problem, tuning)
        first = sigma, 0.9 * self.tol, problem.row_weight, fewest
        self.schedules = [Schedule(form, tuning, *first) for _ in range(form.n_blocks)]
        self.penalty, self.damping = smoothed_penalty(problem, sigma, self.tol), damping(problem, tuning)
        self.hessian = (
            FactoredHessian(problem, tuning)
            if can_factor(problem, tuning)
            else IterativeHessian(problem, tuning, settings.cancelled)
        )
        # Row lengths sharpen the screening, which is worth a pass over X only under the hinge.
        screens = problem.pass_work > 2 * fewest * form.n_blocks * problem.row_work and not form.squared
        self.leverage = problem.moments if screens else None
        self._work = 0.0
        self.witness_sought_at = 0.0  # the multipliers' sum
        self.open, self.watch = certificate.open_blocks(), Watch(tuning.least_progress)
        # A Cholesky factor gets every column right, whatever its size. Conjugate gradients do not.
        inexact = isinstance(self.hessian, IterativeHessian) and len(problem.heavy) and tuning.heavy_columns
        self.heavy = problem.heavy if inexact else problem.heavy[:0]
        walled = len(problem.outlying_rows) and form.coupled and problem.rows.in_memory
        self.blocking = (
            Blocking(problem) if walled and can_factor(problem, tuning) and tuning.blocking else None
        )
        self.model = np.zeros(problem.model_shape) if start is None else start
        if start is None:
            self._begin_phase(sample_strides(problem, tuning))
        else:
            self._evaluate()
            self._begin_phase(None)
            self.penalty.warm_start(start, self.phase.sums.At_alpha)

    @property
    def stalled(self) -> str | None:
        patience = self.tuning.newton_patience // (1 if self.certificate.gap > _NEARLY_EXACT else 5)
        return "precision" if self.watch.idle >= patience else None

    @property
    def work(self) -> float:
        """So far."""
        hessian = self.hessian
        return self._work + (hessian.preconditioners.work if isinstance(hessian, IterativeHessian) else 0.0)

    def step(self) -> bool:
        """One Newton step in every live block. Returns whether the certificate is due."""
        phase, blocks = self.phase, np.array(self.phase.live)
        listed = sum(self.schedules[block].tally.size for block in phase.live)
        direction, decrement = self._direction(blocks)  # 1
        lengths, spreads = self._line_search(direction, decrement, blocks)  # 2
        growth, paused = self._plan_updates(lengths, spreads, decrement.tolist())  # 3
        self._advance(direction, lengths, growth, blocks)  # 4
        if not phase.sampling:
            self._estimate_gaps(decrement)  # 5
        phase.live = [block for block in phase.live if block not in paused and not phase.finished[block]]
        overhead = self.tuning.step_overhead
        work = listed * self.problem.row_work + self.hessian.work + overhead
        phase.work, self._work = phase.work + work, self._work + work
        budget = self.tuning.passes_per_certificate * (self.problem.pass_work + 2 * overhead)
        return not phase.live or phase.work > budget

    def certify(self, final: bool) -> None:
        """Update the certificate and, unless that ends the fit, go on from the violations that it found."""
        phase, certificate, idle = self.phase, self.certificate, self.watch.idle >= self.tuning.stuck_after
        stuck = np.array([idle and schedule.slack <= schedule.allowed for schedule in self.schedules])
        # Between multiplier updates, the last update is the better dual point.
        committed = self.open & (phase.finished | final | stuck | (phase.smoothing.memory == 0))
        self.working_set.commit(committed.nonzero()[0])
        candidate = self.penalty.feasible(self.model)
        with repaired(self.problem, self.form.outputs_of(self.open), *self._repair(bool(stuck.any()))):
            certificate.update(candidate, self.open)
        self.watch.observe(certificate, self.tol)
        self.open = certificate.open_blocks()
        if final or certificate.closed:
            return
        if candidate is not self.model:
            self._evaluate()
        for block in stuck.nonzero()[0].tolist():
            self.schedules[block].relax()
        expected = [schedule.objective for schedule in self.schedules]
        if phase.sampling:
            renewed = self.form.outputs_of(self.open & [each.renewed for each in self.schedules])
            self.working_set.guess(renewed, self.form.per_output(phase.smoothing.sigma))
        self._begin_phase(None)
        for block in [] if phase.sampling else self.phase.live:
            self.schedules[block].review(expected[block], phase.finished[block])

    def _repair(self, stuck: bool) -> tuple[np.ndarray, np.ndarray]:
        """The columns in which to repair the multipliers, and what ``A' alpha`` should be."""
        columns = self.heavy
        if stuck and self.watch.idle % 2 == 0:  # rounding in the large columns may be all that is left
            columns = np.sort(largest_columns(self.problem.column_moments().mean_square, MOST_REPAIRED))
        return columns, self.penalty.gradient(self.model)[:, columns] if len(columns) else np.empty(0)

    def _direction(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Newton direction, and each block's decrement: twice what a full step would gain."""
        sigma, sums = self.phase.smoothing.sigma, self.phase.sums
        self.penalty.best_shift(self.model)
        descent = sums.At_alpha - self.penalty.gradient(self.model)
        diagonal, rank_one = self.penalty.curvature(self.model)
        curvature = Curvature(diagonal + self.form.per_output(sigma)[:, None] * self.damping, rank_one)
        direction = self.hessian.solve(descent, sigma, curvature, sums.tallies, blocks)
        if self.blocking and isinstance(self.hessian, FactoredHessian) and self.hessian.factors:
            self.blocking.correct(direction, self.hessian.factors[0], self.model, self.phase.smoothing)
        if self.form.coupled:  # no score notices a shift common to all classes
            unseen = direction if self.problem.penalty.quadratic else direction[:, -1:]
            unseen -= np.add.reduce(unseen) / len(unseen)
        return direction, self.form.dot(descent, direction)

    def _line_search(
        self, direction: np.ndarray, decrement: np.ndarray, blocks: np.ndarray
    ) -> tuple[np.ndarray, list[float]]:
        """Each block's step length, and the sum of the squares of dz."""
        line, ones = self.penalty.along(self.model, direction), np.ones(len(decrement))

        def slopes(lengths: np.ndarray, searching: np.ndarray) -> np.ndarray:
            return line(lengths, self.working_set.slopes(lengths, searching))

        spreads, at_one = self.working_set.set_direction(direction, ones, blocks)
        lengths = line_search.search(slopes, line(ones, at_one), decrement, blocks)
        for block in self.phase.live:  # slopes this small are rounding error, and only a full step is exact
            if decrement[block] < _NOISE * self.schedules[block].objective and lengths[block] > 0.1:
                lengths[block] = 1.0
        return lengths, spreads.tolist()

    def _plan_updates(
        self, lengths: np.ndarray, spreads: list[float], decrement: list[float]
    ) -> tuple[np.ndarray, set[int]]:
        """Each block's growth in sigma (0 for no multiplier update), and the blocks that need a new list."""
        phase, growth, paused = self.phase, np.zeros(len(lengths)), set()
        changes = self.penalty.change(self.model).tolist()
        errors = sample_errors(self.problem, phase.stride, phase.sums.alpha_sum) if phase.sampling else []
        for block in phase.live:
            schedule, length = self.schedules[block], float(lengths[block])
            spread = (spreads[block] / max(schedule.tally.size, 1)) ** 0.5
            if schedule.strays(length * spread):
                lengths[block] = 0.0
                paused.add(block)
                continue
            schedule.follow(max(length, 1.0) * spread)
            if not (phase.sampling and schedule.outgrows_sample(errors[block])):
                growth[block] = schedule.renew(decrement[block], changes[block])
            elif schedule.leaves_sample(decrement[block], errors[block]):
                paused.add(block)
        return growth, paused

    def _advance(
        self, direction: np.ndarray, lengths: np.ndarray, growth: np.ndarray, blocks: np.ndarray
    ) -> None:
        """Move the model, update the multipliers where sigma grows, and bring the running sums up to date."""
        phase, renewed, (At_alpha, alpha_sum, *_) = self.phase, growth.nonzero()[0], self.phase.sums
        self.model += lengths[:, None] * direction
        if len(renewed):
            self.penalty.update_multipliers(self.model, growth)
        predicted = np.zeros(len(lengths))
        if self.form.squared and not self.form.coupled and isinstance(self.hessian, FactoredHessian):
            # Under the hinge, sigma would magnify the Gram matrix's rounding error.
            predicted = lengths * phase.smoothing.sigma * ((phase.smoothing.memory == 0) & (growth == 0))
            At_alpha += predict(self.hessian.grams.matrices, predicted[:, None] * direction)
        phase.smoothing = self._smoothing()
        change = self.working_set.advance(lengths, blocks, renewed, phase.smoothing, predicted)
        At_alpha += change.At_alpha
        phase.sums = RunningSums(At_alpha, alpha_sum + change.alpha_sum, change.tallies, change.worst)
        self._observe()

    def _estimate_gaps(self, decrement: np.ndarray) -> None:
        """Mark the blocks whose gap, judged from the running sums, has closed."""
        form, problem, schedules, phase = self.form, self.problem, self.schedules, self.phase
        close = [block for block in phase.live if schedules[block].may_be_done(decrement[block])]
        if not (close or form.hard):
            return
        At_alpha, alpha_sum, *_ = phase.sums
        imbalance = form.per_block(np.abs(At_alpha[:, -1]))
        if form.hard and self._diverging():
            phase.work = np.inf
        elif close:
            listed = [schedule.tally.alpha_square_sum for schedule in schedules]
            most = np.abs(alpha_sum) * form.cap if form.cap < np.inf else listed
            alpha_square_sum = np.minimum(most, alpha_sum**2 / problem.row_weight)
            # The certificate will forgive rounding errors, and repair the heavy columns.
            sizes = np.append(problem.column_moments().mean_square * problem.total_weight, 0.0)
            At_alpha = soft_threshold(At_alpha, EPSILON * np.sqrt(np.outer(alpha_square_sum, sizes)))
            if len(self.heavy):
                At_alpha[:, self.heavy] = self.penalty.gradient(self.model)[:, self.heavy]
            dual = dual_bound(problem, alpha_sum, alpha_square_sum, At_alpha, np.arange(form.n_outputs))[0]
            for block in close:
                schedule = schedules[block]
                gap = schedule.lagrangian + schedule.slack - dual[block] + form.delta * imbalance[block]
                phase.finished[block] = gap <= schedule.allowed

    def _diverging(self) -> bool:
        """Whether the multipliers have grown so much, with no separator yet, that a witness may be found."""
        unseparated = [block for block in self.phase.live if self.schedules[block].worst >= self.form.delta]
        size = self.phase.sums.alpha_sum[unseparated].max(initial=0.0)
        grown = size > self.tuning.witness_growth * self.witness_sought_at > 0
        if grown or not self.witness_sought_at:
            self.witness_sought_at = size
        return bool(grown)

    def _evaluate(self) -> None:
        self.problem.evaluate(self.model, self.form.outputs_of(self.open))

    def _begin_phase(self, strides: np.ndarray | None) -> None:
        blocks, smoothing = self.open.nonzero()[0], self._smoothing()
        for schedule in self.schedules:
            schedule.tightest = np.inf
        sums = self.working_set.open(smoothing, blocks, strides, self.leverage)
        stride = 1.0 if strides is None else float(strides.max())
        self.phase = Phase(blocks.tolist(), np.zeros(len(self.open), bool), stride, smoothing, sums)
        self.hessian.forget()
        self._observe()

    def _smoothing(self) -> Smoothing:
        table = np.array([*zip(*(schedule.smoothing() for schedule in self.schedules), strict=True)])
        return Smoothing(table[0], table[1], table[2])

    def _observe(self) -> None:
        """Tell each live block's schedule the running sums."""
        form, model, (At_alpha, alpha_sum, tallies, worst) = self.form, self.model, self.phase.sums
        alpha_dot_z = form.delta * alpha_sum - form.dot(At_alpha, model)
        table = worst.values, self.penalty.value(model), alpha_dot_z, self.penalty.mismatch(model, At_alpha)
        lines, others = tallies.tolist(), np.array(table).T.tolist()
        for block in self.phase.live:
            self.schedules[block].observe(Tally._make(lines[block]), *others[block])
