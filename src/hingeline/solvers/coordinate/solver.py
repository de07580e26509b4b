"""Maximise the dual of a problem with the plain L2 penalty, a row at a time, keeping ``W = A' (u * alpha)``.

The free intercept is a feature of size ``bias`` whose weight is drawn to an anchor, which moves after every
sweep. A round lists the constraints that the last survey found unsettled, and sweeps them until their share
of the gap is small. See docs/solvers.md.
"""

from collections.abc import Callable

import numpy as np

from hingeline.matrix.lanes import LANES
from hingeline.problem.certificate import Certificate
from hingeline.problem.penalty import soft_threshold
from hingeline.problem.survey import survey
from hingeline.solvers.base import Watch
from hingeline.solvers.coordinate.sweep import Outcome, Pace, move_centre, shuffle
from hingeline.solvers.coordinate.tasks import Iterate, Task, make_task
from hingeline.solvers.newton.schedule import E
from hingeline.threads import PARALLEL_WORK

_CALL_WORK = 1e8  # a kernel returns after about this much, so that Ctrl-C and max_time are heard
_ROUND_SWEEPS = 40  # a round's work at most, in sweeps over all its rows
_SHORTEST_ROW = 1e-6  # of the mean squared norm; overstating a norm only shortens that row's steps
_PANEL_GAP = 2e-5  # float32 weights do not get the gap much below this
_PATIENCE = 50  # rounds without progress
TRACE = E("TRACE", 0)


class Coordinate:
    name = "coordinate"

    def __init__(
        self,
        certificate: Certificate,
        tol: float,
        start: np.ndarray | None,
        interrupted: Callable[[], bool],
        seed: int,
    ) -> None:
        self.certificate, self.tol, self.interrupted = certificate, tol, interrupted
        self.problem = problem = certificate.problem
        self.team, form = problem.shards.team, problem.form
        whole, norms = problem.whole, problem.row_norms()
        assert whole is not None
        typical = float(norms @ whole.weights) / problem.total_weight or 1.0
        form = form._replace(bias=form.bias * (E("RHO", 0.1) * typical) ** 0.5)
        penalty = problem.penalty
        proximal = max(0.0, E("MU", 0.1 if form.squared else 0.3) * penalty.l1 * typical**0.5 / form.delta - penalty.l2)
        gain = 1 / (penalty.l2 + proximal)
        norms = gain * ((E("RELAX", 0.6) if penalty.l1 else 1) * np.maximum(norms, _SHORTEST_ROW * typical) + form.bias**2)
        cold = start is None or not whole.alpha.any()
        self.iterate = Iterate(whole, form, norms, problem.class_sizes, np.zeros(problem.model_shape), np.zeros(form.n_columns), gain, gain * penalty.l1, gain * proximal, np.zeros(problem.model_shape) if proximal else None, cold)
        if start is not None and not cold:
            self._warm_up(start)
        self.random = np.random.default_rng(seed)
        self.open = certificate.open_blocks(tol)
        self.visits = np.zeros(form.n_blocks)
        self.seen = np.zeros(form.n_blocks)  # the gap as the last sweep saw it
        self.unseen = np.zeros(form.n_blocks)  # and what the survey found beyond that
        self.strictness = E("STRICT", 1.0)
        in_float32_range = 1e-6 < min(typical, form.delta, form.C) and max(typical, form.delta, problem.row_weight) < 1e6
        self.panelled = not problem.dense and form.n_columns > 2 and in_float32_range and bool(E("PANEL", 1))
        self.together = form.n_blocks == 1 and not problem.dense and self.team.size > 1 and not penalty.l1 and bool(E("PAR", 1))
        self.rounds, self.watch = 0, Watch()

    @property
    def stalled(self) -> str | None:
        if self.watch.idle < _PATIENCE:
            return None
        return "precision" if self.certificate.gap < 1e-10 else "iterations"

    @property
    def work_done(self) -> float:
        return float(self.visits.sum()) * self.problem.row_work + self.rounds * self.problem.pass_work / 3

    def step(self) -> bool:
        """One round in every open block."""
        groups = self._groups()
        seeds = self.random.integers(2**62, size=len(groups)).tolist()
        work = self.problem.pass_work * _ROUND_SWEEPS * (len(groups) > 1)
        self.team.each(lambda job: self._round(*job), zip(groups, seeds, strict=True), work)
        self.rounds, self.iterate.cold = self.rounds + 1, False
        return True

    def certify(self, final: bool) -> None:
        certificate, model, bias = self.certificate, self._weights(), self.iterate.form.bias
        before, intercepts = certificate.gap, model[:, -1].copy()
        model[:, -1] *= bias
        found = certificate.update(model, self.open, None if bias or self.iterate.threshold else lambda factors: model)
        if final or certificate.gap <= self.tol:
            return
        certificate.release()
        self.watch.observe(certificate, self.tol)
        model[:, -1] = intercepts
        gap = np.where(self.open, np.minimum(found.primal, 2 * found.dual + self.seen) - found.dual, 0.0)
        self.unseen = np.maximum(gap - self.seen, 0.0)
        if gap.sum() < 5 * self.seen[self.open].sum():
            self.strictness *= 0.7
        self.panelled &= 2 * _PANEL_GAP < certificate.gap < 0.5 * before or self.rounds < 2
        self.open = certificate.open_blocks(self.tol)
        if TRACE: print("CERT", self.certificate.gap, self.open.sum(), self.visits.sum() / self.problem.n_rows / len(model))

    def _weights(self) -> np.ndarray:
        iterate = self.iterate
        if not iterate.threshold:
            return iterate.model
        return np.column_stack([soft_threshold(iterate.model[:, :-1], iterate.threshold), iterate.model[:, -1]])

    def _warm_up(self, start: np.ndarray) -> None:
        problem, iterate, intercepts = self.problem, self.iterate, start[:, -1]
        if iterate.centre is not None:
            iterate.centre[:] = start
        columns = np.arange(problem.form.n_columns)
        iterate.rebuild(columns)
        iterate.model[:, -1] = intercepts
        problem.shards.total(survey, self._weights(), columns, len(problem.class_sizes))
        iterate.anchors[:] = iterate.model[:, -1] = intercepts / (iterate.form.bias or 1.0)

    def _groups(self) -> list[np.ndarray]:
        """The blocks that each task takes: one, or as many as fit a panel while every thread has work."""
        blocks = self.open.nonzero()[0]
        count = len(blocks)
        if self.panelled and count > 1:
            count = min(count, self.team.size * -(-count // (LANES * self.team.size)))
        return np.array_split(blocks, count)

    def _round(self, blocks: np.ndarray, seed: int) -> None:
        problem, form = self.problem, self.problem.form
        bound, unseen = self.certificate.dual[blocks].sum(), self.unseen[blocks].sum()
        reach = form.delta * min(E("REACH", 0.3), E("RG", 1) * (unseen / bound) ** 0.25 + 0.01 if bound else 1.0)
        columns = np.arange(form.n_columns) if form.coupled else blocks
        panelled = self.panelled and len(columns) > 2 or len(blocks) > 1
        task = make_task(self.iterate, columns, panelled, reach, seed)
        tol = max(self.strictness * self.tol, _PANEL_GAP * panelled)
        limit = _ROUND_SWEEPS * max(problem.n_rows, 1000) * (min(len(task.model), 4) if form.coupled else 1)
        pace, order = Pace(np.inf, 0.0, np.inf, np.inf, E("SH", 2.5), self.iterate.gain, self.iterate.threshold, seed), task.order
        visits, sweeps, size, gap = 0, 0, bound, 0.0
        while len(order) and not self.team.stopping:
            together = self.together and len(order) * problem.row_work > max(2 * PARALLEL_WORK, E("TG", 5) * task.model.size)
            outcome = self._sweep_together(task, order, pace) if together else task.sweep(order, task.model, pace)
            self.together &= outcome.seen < pace.seen or sweeps < 3
            order, gap, visits, sweeps = order[: outcome.rows], outcome.gap, visits + outcome.visits, sweeps + 1
            size = max(bound, outcome.size) if sweeps <= 3 else size  # D >= delta * mass / 2
            if task.centre is not None:
                moved = max(move_centre(w, c, pace.threshold, self.iterate.share) for w, c in zip(task.stack, task.centre))
                gap += size * min(1, moved * self.iterate.share / pace.threshold)
            goal = max(tol * size, E("LOOSE", 0.003) * unseen if task.complete else E("FIRST", 0.3) * size)
            if TRACE and blocks[0] == 0: print("  ", outcome, goal, together)
            if gap <= goal or visits >= limit or sweeps >= 300 or self.interrupted():
                break
            large = len(order) * problem.row_work * (4 if panelled else 1) > E("HOTW", 2e6)
            if large and sweeps >= 3:
                hot = order[task.heat[order] > E("HOT", 1) * outcome.reach / pace.caution]
                if 0 < len(hot) < E("HOTS", .25) * len(order):
                    extra = min(E("HOTM", 8) * len(hot), E("HOTB", .75) * len(order)) * outcome.visits / len(order)
                    visits += task.sweep(hot, task.model, Pace(0.0, extra, np.inf, np.inf, np.inf, pace.boost, pace.threshold, seed + sweeps, False)).visits
            allowed = (not large and task.centre is None) * min(_CALL_WORK / problem.row_work, limit - visits) * (sweeps >= 3 or not self.iterate.cold)
            pace = pace._replace(goal=goal, visits=float(allowed), seen=outcome.seen, reach=outcome.reach, seed=seed + sweeps * 2**32)
        task.finish()
        self.visits[blocks] += (visits * (4 if panelled else 1) + sweeps * (1e5 + (task.centre is not None) * task.model.size) / problem.row_work) / len(blocks)
        self.seen[blocks] = gap / len(blocks)

    def _sweep_together(self, task: Task, order: np.ndarray, pace: Pace) -> Outcome:
        """One sweep, each thread on a random share of the rows, supposing that the others move as it does."""
        team = self.team
        shuffle(order, len(order), pace.seed)
        shares = np.array_split(order, team.size)
        pace = pace._replace(visits=0.0, seen=pace.seen / team.size, boost=pace.boost * team.size, balancing=False)
        models = [task.model, *(task.model.copy() for _ in shares[1:])]
        outcomes = team.map(lambda part: task.sweep(shares[part], models[part], pace), range(team.size))
        for copy in models[1:]:
            task.model += copy
        task.model *= 1 / team.size
        task.intercepts[:], task.anchors[:] = 2 * task.intercepts - task.anchors, task.intercepts.copy()
        kept = np.concatenate([share[: outcome.rows] for share, outcome in zip(shares, outcomes, strict=True)])
        order[: len(kept)] = kept
        _, visits, seen, gap, size, reach = map(sum, zip(*outcomes, strict=True))
        return Outcome(len(kept), visits, seen, gap, size, reach / team.size)
