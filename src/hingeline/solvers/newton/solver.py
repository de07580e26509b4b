"""Minimise ``C * sum u h(z) + R(W)`` with ``z = delta - A model``, by the augmented Lagrangian method.

For fixed multipliers ``alpha`` and a stiffness ``sigma``, the subproblem is smooth and piecewise quadratic:
with ``a = project(alpha + sigma z)`` its gradient is ``R'(W) - A' a``, and its Hessian is ``R'' + sigma A' A``
over the constraints whose ``a`` is free. Newton steps solve it; then ``alpha = a``, and sigma grows.
See docs/solvers.md.
"""

import os
from collections.abc import Callable

import numpy as np

from hingeline.problem.certificate import Certificate
from hingeline.problem.dual import dual_bound, without_rounding
from hingeline.problem.separability import seems_inseparable
from hingeline.solvers.newton import line_search, steps
from hingeline.solvers.newton.factored import FactoredHessian
from hingeline.solvers.newton.iterative import IterativeHessian
from hingeline.solvers.newton.preconditioners import MATRIX_BUDGET
from hingeline.solvers.newton.smooth_penalty import Curvature, QuadraticPenalty, SmoothedPenalty
from hingeline.solvers.newton.working_set import (
    ALIGNED,
    CHANGE,
    FREE,
    FREE_WEIGHT,
    LOSS,
    SIZE,
    SQUARES,
    Smoothing,
)

def E(name, default): return float(os.environ.get(name, default))
ETA, GROW, FAST, SAFETY, S0, SAMPLE, SDONE, TRACE = E("ETA", .3), E("GROW", 3), E("FAST", 10), E("SAFETY", 3), E("S0", .5), E("SAMPLE", 10), E("SDONE", .01), E("TRACE", 0)
DAMP = E("DAMP", 1)
STEP_OVERHEAD = 300_000
_TINY = 1e-300


def factoring_work(problem) -> float:
    form = problem.form
    unknowns = problem.model_shape[0] * problem.model_shape[1] // form.n_blocks
    return form.n_blocks * unknowns**3 / 36


def can_factor(problem) -> bool:
    form = problem.form
    unknowns = problem.model_shape[0] * problem.model_shape[1] // form.n_blocks
    return form.n_blocks * unknowns**2 <= MATRIX_BUDGET and factoring_work(problem) < 10 * problem.pass_work + 10 * STEP_OVERHEAD


class Newton:
    name = "newton"
    max_iter = 2000
    patience = 12

    def __init__(
        self, certificate: Certificate, tol: float, start: np.ndarray | None, interrupted: Callable[[], bool]
    ) -> None:
        self.certificate, self.tol = certificate, tol
        self.problem = problem = certificate.problem
        self.form = form = problem.form
        B = form.n_blocks
        mean_square = problem.column_moments().mean_square
        self.sigma = np.full(B, self._first_sigma(mean_square))
        self.penalty = QuadraticPenalty(problem) if problem.penalty.quadratic else SmoothedPenalty(problem, self.sigma, tol)
        self.hessian = FactoredHessian(problem) if can_factor(problem) else IterativeHessian(problem, interrupted)
        self.row_curvature = np.append(np.where(mean_square > 0, mean_square, 1.0), 1.0) * problem.total_weight / problem.class_sizes.sum()
        self.damping = np.full(B, 1e-3)
        self.target = np.full(B, 0.9 * tol)
        self.safety = np.full(B, SAFETY)
        self.reach = np.full(B, np.inf)
        self.inner_steps = np.zeros(B, int)
        self.gap_part = np.full(B, np.inf)
        self.size = np.full(B, np.inf)
        self.growth = GROW
        self.open = certificate.open_blocks(tol)
        self.sampling = False
        if start is None:
            self.model = np.zeros(problem.model_shape)
            strides = self._strides()
            self.sampling = bool(strides.max() > 1)
            self._load(strides)
        else:
            self.model = start
            certificate.update(self.penalty.feasible(start), self.open) if not problem.penalty.quadratic else None
            problem.shards.total(steps.survey.survey, start, form.columns_of(self.open), len(problem.class_sizes))
            self._load(None)

    def _first_sigma(self, mean_square: np.ndarray) -> float:
        form, problem = self.form, self.problem
        sizes = mean_square[mean_square > 0]
        row_size = np.median(sizes) * len(sizes) if len(sizes) else 1.0
        scale = E("SS", 100) / row_size * problem.class_sizes.sum() / problem.total_weight
        if problem.penalty.l1:
            scale = max(scale * problem.penalty.l2, problem.penalty.l1 * scale * np.sqrt(row_size / max(len(sizes),1)) / form.delta)
        return min(S0 * form.C / (1 if form.squared else form.delta), scale)

    def _strides(self) -> np.ndarray:
        problem = self.problem
        sizes = problem.class_sizes
        wanted = max(SAMPLE * problem.model_shape[1], 1500)
        stride = min(sizes.sum() // wanted, 32)
        if stride < 4 or problem.pass_work < 2 * STEP_OVERHEAD:
            return np.ones(len(sizes))
        return np.clip(sizes // (wanted / 2 / len(sizes)), 1, stride)

    def _smoothing(self) -> Smoothing:
        form, sigma = self.form, self.sigma
        if not form.squared or form.shared_cap:
            return Smoothing(sigma.copy(), np.ones(len(sigma)), self.reach)
        exact = sigma >= S0 * form.C
        memory = np.where(exact, 0.0, 1 / (1 + sigma * form.softness))
        return Smoothing(np.where(exact, 2 * form.C, sigma * memory), memory, self.reach)

    def _load(self, strides: np.ndarray | None) -> None:
        self.live = self.open.copy()
        self.smoothing = self._smoothing()
        self.pull, self.mass, self.tallies, worst = self.problem.shards.total(
            steps.load, self.smoothing, self.live.nonzero()[0], strides
        )
        self.hessian.forget()
        self.work_done = 0.0
        self._estimate(worst.values)

    def step(self) -> bool:
        """One Newton step in every live block. Returns whether the certificate is due."""
        form, problem, shards = self.form, self.problem, self.problem.shards
        blocks = self.live.nonzero()[0]
        listed = self.tallies[blocks, SIZE].sum()
        work = listed * problem.row_work
        direction, decrement = self._direction(blocks)
        spread, at_one = shards.total(steps.aim, direction, blocks, work=work)
        line = self.penalty.along(self.model, direction)
        self.evals = 1
        def slopes(lengths, searching):
            self.evals += 1
            return shards.total(steps.slopes, lengths, searching, work=2 * listed) + line(lengths)
        lengths = line_search.search(slopes, at_one + line(np.ones(len(decrement))), decrement, blocks)
        lost = lengths >= line_search.LONGEST
        if lost.any() and self.reach.min() < np.inf:
            lengths[lost] = 0.0
            self.safety[lost] *= 4
            self.reach = np.where(lost, np.inf, self.reach)
            return True
        change = self.smoothing.memory * self.tallies[:, CHANGE] + self.penalty.change(self.model)
        self.model += lengths[:, None] * direction
        self.inner_steps += self.live
        self.damping = np.where(lengths < 0.1, np.minimum(self.damping * 10 + 1e-6, DAMP), np.where(lengths > 0.5, self.damping * 0.01, self.damping))
        self.damping = np.maximum(self.damping, 1e-14)
        solved = (decrement <= ETA * change) | (self.inner_steps >= 50)
        renewed = self.live & solved & (self.gap_part > 0.5 * self.target * self.size) & (change > 0)
        too_stiff = self.smoothing.sigma * form.delta**2 > 1e10 * self.size * problem.class_sizes.sum() / problem.total_weight
        too_stiff &= self.live & (self.size > 0)
        renewed |= too_stiff
        if self.sampling:
            renewed[:] = False
        moved = np.maximum(lengths, 1) * np.sqrt(spread / np.maximum(self.tallies[:, SIZE], 1))
        pending = np.sqrt(self.smoothing.memory * self.tallies[:, CHANGE] / self.smoothing.sigma / np.maximum(self.tallies[:, FREE_WEIGHT], _TINY))
        self.reach = np.where(self.live, self.safety * np.maximum(moved, pending), self.reach)
        if TRACE: print(f"sig {self.sigma[0]:.1e} live {len(blocks)} list {listed:.0f} J {self.tallies[blocks, FREE].sum():.0f} dec {decrement[0]/self.size[0]:.1e} chg {change[0]/self.size[0]:.1e} gap {self.gap_part[0]/self.size[0]:.1e} size {self.size[0]:.5e} t {lengths[0]:.1e} ev {self.evals} damp {self.damping[0]:.0e} moved {moved[0]:.1e} pend {pending[0]:.1e}", "R" * int(renewed[0]), "S" * self.sampling)
        if renewed.any():
            growth = np.where(self.inner_steps <= 2, max(FAST, self.growth), np.where(self.inner_steps >= 50, 1.0, self.growth))
            ceiling = 1e8 * self.size / form.delta**2 * problem.class_sizes.sum() / problem.total_weight
            capped = np.where(self.size > 0, np.minimum(growth, ceiling / self.sigma), growth)
            self.penalty.recentre(self.model, renewed, capped)
            self.sigma = np.where(renewed, self.sigma * capped, self.sigma)
            self.inner_steps[renewed] = 0
            self.smoothing = self._smoothing()
        else:
            self.smoothing = self.smoothing._replace(reach=self.reach)
        sums = shards.total(steps.advance, lengths, blocks, renewed.nonzero()[0], self.smoothing, work=work)
        self.pull += sums.pull
        self.mass += sums.mass
        self.tallies = sums.tallies
        self._estimate(sums.worst.values)
        self.work_done += work + STEP_OVERHEAD
        if self.sampling:
            self.live &= ~(decrement <= SDONE * self.size)
            if form.hard: self.live &= self.inner_steps < 10
            return not self.live.any()
        self.live &= ~self._finished()
        return not self.live.any() or self.work_done > 8 * (problem.pass_work + STEP_OVERHEAD)

    def _direction(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        form = self.form
        descent = self.pull - self.penalty.gradient(self.model)
        diagonal, rank_one = self.penalty.curvature(self.model)
        damping = np.outer(self.damping * self.smoothing.sigma, self.row_curvature)
        curvature = Curvature(np.broadcast_to(diagonal + damping, descent.shape), rank_one)
        direction = self.hessian.solve(descent, self.smoothing.sigma, curvature, self.tallies, blocks)
        if form.coupled:
            shared = slice(None) if self.problem.penalty.quadratic else slice(-1, None)
            direction[:, shared] -= direction[:, shared].mean(axis=0)
        return direction, form.dot(descent, direction)

    def _estimate(self, worst: np.ndarray) -> None:
        form, tallies, live = self.form, self.tallies, self.live
        regulariser = self.penalty.value(self.model)
        aligned = form.delta * self.mass - form.dot(self.pull, self.model)
        quadratic = 0.5 * form.softness * tallies[:, SQUARES]
        self.lagrangian = regulariser + aligned - quadratic
        part = np.inf if form.hard else form.C * tallies[:, LOSS] - tallies[:, ALIGNED] + quadratic
        size = regulariser if form.hard else self.lagrangian + part
        if (worst < form.delta).any():
            stretch = form.delta / np.maximum(form.delta - np.maximum(worst, 0), 1e-50)
            separated = np.where(worst < form.delta, regulariser * (stretch**2 - 1) + np.abs(aligned - quadratic), np.inf)
            part = np.minimum(part, separated)
            size = np.minimum(size, regulariser + separated)
        if form.hard:
            size = np.where(worst < form.delta, size, np.maximum(size, self.lagrangian))
        self.slack = part
        self.gap_part = np.where(live, part + self.penalty.mismatch(self.model, self.pull), self.gap_part)
        self.size = np.where(live, np.maximum(size, regulariser), self.size)

    def _finished(self) -> np.ndarray:
        form, problem = self.form, self.problem
        allowed = self.target * self.size
        close = self.live & (self.gap_part <= allowed)
        if close.any():
            squares = self.tallies[:, SQUARES] if form.cap == np.inf else np.maximum(self.tallies[:, SQUARES], form.cap * (self.mass - self.tallies[:, FREE_WEIGHT] * form.cap))
            pull, _ = without_rounding(problem, squares, self.pull, self.model)
            dual = dual_bound(problem, self.mass, squares, pull, form.columns_of(close))[0]
            imbalance = form.delta * form.per_block(np.abs(self.pull[:, -1]))
            self.estimate = self.lagrangian + self.gap_part - dual + imbalance
            close &= self.estimate <= allowed
        if form.hard:
            balanced = form.per_block(np.abs(self.pull[:, -1])) <= 1e-12 * self.mass
            if (self.live & balanced & seems_inseparable(problem, self.mass, 2 * self.pull)).any():
                return self.live
        return close

    def certify(self, final: bool) -> None:
        """Bring the certificate up to date and, unless this is the end, go on from the violations found."""
        problem, certificate = self.problem, self.certificate
        finished = self.open & ~self.live & (not self.sampling)
        committed = self.open & (finished | final | (self.smoothing.memory == 0))
        problem.shards.total(steps.commit, committed.nonzero()[0], work=self.tallies[:, SIZE].sum())
        self.model = self.penalty.feasible(self.model)
        found = certificate.update(self.model, self.open)
        if TRACE: print("CERT", found.primal[0], found.dual[0], certificate.gap, "expected", self.size[0])
        self.open = certificate.open_blocks(self.tol)
        if final or certificate.gap <= self.tol:
            return
        if self.sampling:
            self.reach = np.maximum(self.reach, self.form.delta * E("SR", 1))
            self.inner_steps[:] = 0
        expected, expected_part = self.size, self.gap_part
        self._load(None)
        if not self.sampling:
            missed = self.size - expected > np.maximum(expected_part, self.target * expected)
            self.safety[missed] *= 2
            self.target[finished & ~missed] *= 0.3
        self.sampling = False

    def aim_for(self, tol: float) -> None:
        self.tol, self.growth = tol, 100.0
        self.target[:] = tol
        self.reach = np.full(len(self.reach), np.inf)
        self.open = self.certificate.open_blocks(tol)
        self._load(None)
