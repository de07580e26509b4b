"""Dual coordinate ascent: maximise ``delta * u . alpha - |A' (u alpha)|^2 / 2`` over ``0 <= alpha <= cap``.

``A``, ``u``, ``alpha`` and the violations ``z`` are those of problem/form.py; state.py adds L1 and the
intercept. Each row in turn gets its best multipliers, and ``W = A' (u * alpha)`` follows. A *sweep* visits
each listed row once, and a *round* is the sweeps between two certificates. See docs/solvers.md.

Hsieh et al. (2008), A dual coordinate descent method for large-scale linear SVM.
Keerthi et al. (2008), A sequential dual method for large scale multi-class linear SVMs.
Ma et al. (2015), Adding vs. averaging in distributed primal-dual optimization: the shared sweeps.
"""

import numpy as np

from hingeline.matrix.simd import LANES
from hingeline.problem.certificate import Certificate
from hingeline.problem.repair import repaired
from hingeline.solvers.base import Settings, Watch
from hingeline.solvers.coordinate.joint import affordable_size, joint_work, solve_jointly
from hingeline.solvers.coordinate.rounds import Goal, Rounds
from hingeline.solvers.coordinate.state import DualState
from hingeline.solvers.coordinate.tasks import CoupledTask, IndependentTask

_ROUNDING_GAP = 1e-10


class Coordinate:
    name = "coordinate"

    def __init__(self, certificate: Certificate, settings: Settings, start: np.ndarray | None) -> None:
        self.certificate, self.tol, self.tuning = certificate, settings.tol, settings.tuning
        self.problem = problem = certificate.problem
        self.team, form = problem.team, problem.form
        self.state = DualState(problem, self.tuning, start)
        # Rows of sparse data overlap little, so threads can work on them side by side.
        together = form.n_blocks == 1 and self.team.size > 1 and not (problem.dense or problem.penalty.l1)
        self.rounds = Rounds(problem, self.tuning, settings.cancelled, together)
        suited = not problem.dense and form.n_outputs > 1 and self.state.fits_float32
        self.panelled = suited and self.tuning.panels
        self.random, self.watch = np.random.default_rng(settings.seed), Watch(self.tuning.least_progress)
        self.open = certificate.open_blocks()
        self.target = self.tol * (self.tuning.coupled_aim if form.coupled else 1)  # for the sweeps' estimate
        self.aimed = True  # whether the last round had a list with which to reach it
        self.work = np.zeros(form.n_blocks)
        self.seen = np.zeros(form.n_blocks)  # the gap among the listed constraints
        self.missed = np.zeros(form.n_blocks)  # what the evaluation found beyond that
        self.work_at_joint_step = np.zeros(form.n_blocks)

    @property
    def stalled(self) -> str | None:
        if self.watch.idle < self.tuning.round_patience:
            return None
        return "precision" if self.certificate.gap < _ROUNDING_GAP else "iterations"

    def step(self) -> bool:
        """One round in every open block."""
        groups = self._groups()
        self.rebuilt = True  # unless a task leaves its running sums in the weights, with their rounding
        jobs = zip(groups, self.random.integers(2**62, size=len(groups)).tolist(), strict=True)
        self.team.each(lambda job: self._round(*job), jobs, work=self.problem.pass_work * (len(groups) - 1))
        self.state.cold = False
        return True

    def certify(self, final: bool) -> None:
        certificate, state = self.certificate, self.state
        plain = not (state.threshold or len(state.heavy.columns))
        if plain and state.form.coupled and not self.rebuilt:  # in place, whereas A' alpha would be a copy
            state.rebuild(np.arange(len(state.model)))
            self.rebuilt = True
        model = state.weights()
        before, intercepts = certificate.gap, model[:, -1].copy()
        model[:, -1] *= state.form.bias
        rescaling = not (state.form.squared or state.form.hard) and self.tuning.rescaling
        outputs, heavy = state.form.outputs_of(self.open), state.heavy.columns
        fresh = self.rebuilt and plain
        with repaired(self.problem, outputs, heavy, state.heavy_gradient(model)):
            found = certificate.update(
                model, self.open, from_multipliers=fresh, rescaling=rescaling, giving=True
            )
        if final or certificate.closed:
            return
        model[:, -1] = intercepts
        self.watch.observe(certificate, self.tol)
        gap = np.where(self.open, np.minimum(found.primal, 2 * found.dual + self.seen) - found.dual, 0.0)
        self.missed = np.maximum(gap - self.seen, 0.0)
        if self.aimed and gap.sum() < 5 * self.seen[self.open].sum():
            self.target *= 0.7  # the list was right, but the estimate too low
        self.panelled &= 2 * self.tuning.panel_gap < certificate.gap < 0.5 * before or before == np.inf
        self.open = certificate.open_blocks()

    def _joint_size(self, blocks: np.ndarray) -> int:
        """How many constraints a joint step could take after the next round; 0 if none is due."""
        problem, work = self.problem, float((self.work - self.work_at_joint_step)[blocks].sum())
        tuning, pass_work = self.tuning, problem.n_rows * problem.row_work
        due = self.state.centre is None and work > tuning.joint_interval * pass_work and tuning.joint_step
        return affordable_size(problem, tuning, tuning.joint_share * work) if due else 0

    def _groups(self) -> list[np.ndarray]:
        """The blocks of each task: one, or as many as fit a panel while every thread has work."""
        blocks = self.open.nonzero()[0]
        count = len(blocks)
        if self.panelled and count > 2 * self.team.size:
            count = self.team.size * -(-count // (LANES * self.team.size))
        return np.array_split(blocks, count)

    def _round(self, blocks: np.ndarray, seed: int) -> None:
        """List the unsettled constraints, sweep them, and take a joint step if that was slow."""
        form, tuning = self.problem.form, self.tuning
        bound, missed = float(self.certificate.dual[blocks].sum()), float(self.missed[blocks].sum())
        outputs = np.arange(form.n_outputs) if form.coupled else blocks
        panelled, kind = self.panelled and len(outputs) > 1, CoupledTask if form.coupled else IndependentTask
        task = kind(self.state, outputs, panelled, self._radius(missed / bound if bound else 1.0), seed)  # 1
        self.aimed = task.has_all_violators
        beyond = tuning.beyond_missed if self.aimed else tuning.beyond_cut_list
        goal = Goal(max(self.target, tuning.panel_gap * panelled), bound, beyond * missed)
        size = self._joint_size(blocks) if self.aimed else 0
        before = self.state.rows.alpha[outputs] if size else None
        gap, work = self.rounds.run(task, goal, seed)  # 2
        del task
        far = gap > tuning.joint_distance * goal.tol * bound
        if before is not None and far and not (self.team.stopping or self.rounds.interrupted()):
            solve_jointly(self.state, outputs, before, size)  # 3
            self.work[blocks] += joint_work(self.problem, size) / len(blocks)
            self.work_at_joint_step[blocks], self.rebuilt = self.work[blocks], False
        if not panelled:
            self.rebuilt = False
        self.seen[blocks] = gap / len(blocks)
        self.work[blocks] += work / len(blocks) + self.problem.pass_work / (3 * form.n_blocks)

    def _radius(self, missed: float) -> float:
        """The screening radius, given the share of the bound that the last list missed."""
        tuning = self.tuning
        if (self.watch.idle + 1) % tuning.full_list_every == 0 or not tuning.shrinking:
            return float(np.finfo(np.float64).max)
        return self.problem.form.delta * min(tuning.narrowest_radius + missed**0.25, tuning.widest_radius)
