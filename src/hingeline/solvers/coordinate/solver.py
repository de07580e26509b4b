"""Maximise the dual a row at a time, keeping ``W = A' (u * alpha)`` (Hsieh et al., 2008).

A round lists the constraints that the last survey found unsettled, and sweeps them until their share of the
gap is small. Independent columns go to whichever thread is free. See docs/solvers.md.
"""

from collections.abc import Callable

import numpy as np

from hingeline.matrix.simd import LANES
from hingeline.problem.certificate import Certificate
from hingeline.solvers.base import Settings, Watch
from hingeline.solvers.coordinate.iterate import Iterate
from hingeline.solvers.coordinate.joint import affordable_size, joint_work, solve_jointly
from hingeline.solvers.coordinate.rounds import Goal, Rounds
from hingeline.solvers.coordinate.tasks import CoupledTask, IndependentTask

_PANEL_GAP = 2e-5  # float32 weights do not get the gap much below this
_WIDEST_REACH, _NARROWEST_REACH = 0.3, 0.01  # of the margin
_BEYOND_MISSED = 0.003  # a round stops at this share of the gap that the last one's list missed
_PATIENCE = 50  # rounds without progress
_WIDE_EVERY = 5  # such rounds, one lists every constraint
_ROUNDING_GAP = 1e-10
_SLOW_PASSES = 10  # the least work between joint steps, in sweeps over all rows
_JOINT_SHARE = 0.5  # of that work, for the step
_FAR_FROM_GOAL = 3  # times a round's goal: from any nearer, the sweeps will soon get there


class Coordinate:
    name = "coordinate"

    def __init__(
        self,
        certificate: Certificate,
        settings: Settings,
        start: np.ndarray | None,
        interrupted: Callable[[], bool],
    ) -> None:
        self.certificate, self.tol = certificate, settings.tol
        self.problem = problem = certificate.problem
        self.team, form = problem.shards.team, problem.form
        self.iterate = Iterate(problem, start)
        # Rows of sparse data overlap little, so threads can work on them side by side.
        together = form.n_blocks == 1 and self.team.size > 1 and not (problem.dense or problem.penalty.l1)
        self.rounds = Rounds(problem, interrupted, together)
        self.panelled = not problem.dense and form.n_columns > 1 and self.iterate.fits_float32
        self.random, self.watch = np.random.default_rng(settings.seed), Watch()
        self.open = certificate.open_blocks(self.tol)
        self.target = self.tol  # for the sweeps' own estimate of the gap
        self.work = np.zeros(form.n_blocks)
        self.seen = np.zeros(form.n_blocks)  # the gap among the listed constraints
        self.missed = np.zeros(form.n_blocks)  # what the survey found beyond that
        self.work_at_joint_step = np.zeros(form.n_blocks)

    @property
    def stalled(self) -> str | None:
        if self.watch.idle < _PATIENCE:
            return None
        return "precision" if self.certificate.gap < _ROUNDING_GAP else "iterations"

    def step(self) -> bool:
        """One round in every open block."""
        groups = self._groups()
        jobs = zip(groups, self.random.integers(2**62, size=len(groups)).tolist(), strict=True)
        self.team.each(lambda job: self._round(*job), jobs, work=self.problem.pass_work * (len(groups) - 1))
        self.iterate.cold = False
        return True

    def certify(self, final: bool) -> None:
        certificate, iterate, model = self.certificate, self.iterate, self.iterate.weights()
        before, intercepts = certificate.gap, model[:, -1].copy()
        model[:, -1] *= iterate.form.bias
        found = certificate.update(model, self.open, is_pull=not iterate.threshold, stretching=True)
        if final or certificate.gap <= self.tol:
            return
        certificate.release()
        model[:, -1] = intercepts
        self.watch.observe(certificate, self.tol)
        gap = np.where(self.open, np.minimum(found.primal, 2 * found.dual + self.seen) - found.dual, 0.0)
        self.missed = np.maximum(gap - self.seen, 0.0)
        if gap.sum() < 5 * self.seen[self.open].sum():  # the list was right, but the estimate too kind
            self.target *= 0.7
        self.panelled &= 2 * _PANEL_GAP < certificate.gap < 0.5 * before or before == np.inf
        self.open = certificate.open_blocks(self.tol)

    def _joint_size(self, blocks: np.ndarray) -> int:
        """How many constraints a joint step could take after the next round; 0 if none is due."""
        problem, work = self.problem, float((self.work - self.work_at_joint_step)[blocks].sum())
        due = self.iterate.centre is None and work > _SLOW_PASSES * problem.n_rows * problem.row_work
        return affordable_size(problem, _JOINT_SHARE * work) if due else 0

    def _groups(self) -> list[np.ndarray]:
        """The blocks of each task: one, or as many as fit a panel while every thread has work."""
        blocks = self.open.nonzero()[0]
        count = len(blocks)
        if self.panelled and count > 2 * self.team.size:
            count = self.team.size * -(-count // (LANES * self.team.size))
        return np.array_split(blocks, count)

    def _round(self, blocks: np.ndarray, seed: int) -> None:
        form = self.problem.form
        bound, missed = float(self.certificate.dual[blocks].sum()), float(self.missed[blocks].sum())
        doubt = (missed / bound) ** 0.25 if bound else 1.0
        reach = form.delta * min(_NARROWEST_REACH + doubt, _WIDEST_REACH)
        columns = np.arange(form.n_columns) if form.coupled else blocks
        # An intercept on the move needs rows that look settled.
        if self.watch.idle % _WIDE_EVERY == _WIDE_EVERY - 1:
            reach = float(np.finfo(np.float64).max)
        panelled = self.panelled and len(columns) > 1
        task = (CoupledTask if form.coupled else IndependentTask)(
            self.iterate, columns, panelled, reach, seed
        )
        goal = Goal(max(self.target, _PANEL_GAP * panelled), bound, _BEYOND_MISSED * missed)
        size = self._joint_size(blocks)
        before = self.iterate.shard.alpha[columns] if size else None
        gap, work = self.rounds.run(task, goal, seed)
        far = gap > _FAR_FROM_GOAL * goal.tol * bound
        if before is not None and far and not (self.team.stopping or self.rounds.interrupted()):
            solve_jointly(self.iterate, columns, before, size)
            self.work[blocks] += joint_work(self.problem, size) / len(blocks)
            self.work_at_joint_step[blocks] = self.work[blocks]
        self.seen[blocks] = gap / len(blocks)
        self.work[blocks] += work / len(blocks) + self.problem.pass_work / (3 * form.n_blocks)
