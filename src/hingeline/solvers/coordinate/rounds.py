"""Sweep one task's rows until their share of the gap is small."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hingeline.matrix.columns import room
from hingeline.matrix.entries import Scattered
from hingeline.problem.form import Form
from hingeline.problem.problem import Problem
from hingeline.solvers.coordinate.acceleration import Average, Momentum, hot_rows
from hingeline.solvers.coordinate.sweep import SweepPlan, SweepResult, move_all_anchors, move_centre, shuffle
from hingeline.solvers.coordinate.tasks import Task
from hingeline.solvers.tuning import Tuning
from hingeline.threads import PARALLEL_WORK

_STRIPE = 256  # neighbouring rows that stay in one block
_NEVER = 1e100  # a caution under which no constraint is dropped; infinity times 0 would be NaN


class Goal(NamedTuple):
    tol: float
    bound: float  # on the objective, from below; 0 while there is none
    floor: float  # a gap not worth undercutting, given what the last list missed


@dataclass
class Rounds:
    problem: Problem
    tuning: Tuning
    interrupted: Callable[[], bool]
    together: bool  # whether all threads may share one task; given up once a shared sweep gains nothing

    def run(self, task: Task, goal: Goal, seed: int) -> tuple[float, float]:
        """Returns the gap that is left among the listed constraints, and the work done."""
        problem, tuning, state, order = self.problem, self.tuning, task.state, task.order
        visit_work = problem.row_work * (tuning.panel_work if task.panelled else 1)
        limit = (
            tuning.round_passes
            * max(problem.n_rows, 1000)
            * max(min(len(task.model), 4), len(task.outputs) // 64)
        )
        plan = SweepPlan(np.inf, 0.0, np.inf, np.inf, state.gain, state.threshold, seed)
        caution = tuning.shrinking_caution if tuning.shrinking else _NEVER
        plan = plan._replace(caution=caution, farthest_drift=tuning.farthest_drift)
        visits, overhead, gap, size = 0, 0.0, 0.0, goal.bound
        listed_at = task.model[:, state.anchored].copy()
        coupled, looked = problem.form.coupled, False
        accelerator = Momentum(task, tuning, coupled) if task.centre is None else Average(task)
        for call in range(1, tuning.round_calls + 1):
            if not len(order) or problem.team.stopping:
                break
            result = self._sweep(task, order, plan, call)
            order, visits = order[: result.rows], visits + result.visits
            if call <= tuning.sizing_sweeps:
                size = max(goal.bound, result.size)
                listed_at = task.model[:, state.anchored].copy() if state.cold else listed_at
            gap = result.gap + size * _move_centres(task)
            overhead += tuning.call_overhead + (0 if task.centre is None else task.centre.size)
            wanted = max(goal.tol * size, goal.floor if task.complete else tuning.first_goal * size)
            if gap <= wanted:
                break
            spent = visits >= limit or call == tuning.round_calls
            if spent or _strayed(task, listed_at, result.radius) or self.interrupted():
                accelerator.conclude()
                break
            ending = visits > tuning.round_ending * limit
            accelerator.observe(order, result, 0.0 if ending else gap / (wanted or gap))
            long, sizing = len(order) * visit_work > tuning.long_sweep, call < tuning.sizing_sweeps
            hot = long and not sizing and hot_rows(order, task.corrections, plan, result, tuning, coupled)
            if hot:
                task.hold(hot[0], self._copies)
                visits += task.sweep(hot[0], task.model, hot[1]).visits
            if not (looked or sizing) and gap < tuning.second_look_distance * wanted:
                order, looked = task.second_look(order), True
            one_at_a_time = long or task.centre is not None or (sizing and state.cold)
            plan = plan._replace(
                goal=wanted,
                visits=0.0 if one_at_a_time else tuning.call_work / visit_work,
                seen=result.seen,
                radius=result.radius,
                seed=seed + (call << 32),
                rescale=_affordable_rescale(problem.form, tuning, wanted, result.size),
            )
        task.finish()
        return gap, visits * visit_work + overhead

    @property
    def _copies(self) -> int:
        return 1 if self.together else self.problem.team.size

    def _sweep(self, task: Task, order: np.ndarray, plan: SweepPlan, call: int) -> SweepResult:
        if isinstance(task.data.X, Scattered) and len(order) > (most := room(task.data.X, self._copies)):
            return self._sweep_in_blocks(task, order, plan, most)
        task.hold(order, self._copies)
        least = max(2 * PARALLEL_WORK, self.tuning.shared_sweep_copies * task.model.size)
        if not self.together or len(order) * self.problem.row_work < least or not self.tuning.shared_sweeps:
            return task.sweep(order, task.model, plan)
        result = self._sweep_together(task, order, plan)
        self.together = result.seen < plan.seen or call <= self.tuning.sizing_sweeps
        return result

    def _sweep_together(self, task: Task, order: np.ndarray, plan: SweepPlan) -> SweepResult:
        """One sweep, each thread on a random share of the rows, supposing that the others move as it does."""
        team = self.problem.team
        shuffle(order, len(order), plan.seed)
        shares = np.array_split(order, team.size)
        plan = plan._replace(
            visits=0.0, seen=plan.seen / team.size, boost=plan.boost * team.size, balancing=False
        )
        models = [task.model, *(task.model.copy() for _ in shares[1:])]
        results = team.map(lambda part: task.sweep(shares[part], models[part], plan), range(team.size))
        for copy in models[1:]:
            task.model += copy
        task.model *= 1 / team.size
        return _joined(task, order, shares, results)

    def _sweep_in_blocks(self, task: Task, order: np.ndarray, plan: SweepPlan, most: int) -> SweepResult:
        """One sweep of scattered rows, which are slow to read at random: a copied block at a time."""
        stripes = np.random.default_rng(plan.seed).permutation(self.problem.n_rows // _STRIPE + 1)
        order.sort()
        order[:] = order[stripes[order // _STRIPE].argsort(kind="stable")]
        blocks, results = np.array_split(order, -(-len(order) // most)), []
        plan = plan._replace(visits=0.0, seen=plan.seen / len(blocks), balancing=False)
        for block in blocks:
            task.hold(block, self._copies)
            results.append(task.sweep(block, task.model, plan))
        return _joined(task, order, blocks, results)


def _joined(
    task: Task, order: np.ndarray, shares: list[np.ndarray], results: list[SweepResult]
) -> SweepResult:
    """End a sweep that was made in shares of ``order``."""
    move_all_anchors(task.state.heavy, task.model, task.anchors)
    kept = np.concatenate([share[: result.rows] for share, result in zip(shares, results, strict=True)])
    order[: len(kept)] = kept
    total = SweepResult._make(map(sum, zip(*results, strict=True)))
    return total._replace(sweeps=1, radius=total.radius / len(shares))


def _strayed(task: Task, listed_at: np.ndarray, radius: float) -> bool:
    """Whether an intercept has gone so far that rows which were left out may matter."""
    form = task.state.form
    drift = task.state.heavy.size * float(np.abs(task.model[:, task.state.anchored] - listed_at).max())
    return task.centre is None and drift > max(task.state.tuning.farthest_drift * form.delta, radius)


def _affordable_rescale(form: Form, tuning: Tuning, gap: float, size: float) -> float:
    """Multiplying a model by 1 + e adds about ``2 e size`` to the objective."""
    if form.squared or size <= 0 or not tuning.rescaling:
        return 0.0
    return min(tuning.rescaling_share * gap / (2 * size), tuning.most_rescaling)


def _move_centres(task: Task) -> float:
    """Returns the share of the objective that the move shows to be in doubt."""
    if task.centre is None:
        return 0.0
    threshold, share = task.state.threshold, task.state.share
    farthest = max(move_centre(*pair, threshold, share) for pair in zip(task.model, task.centre, strict=True))
    return min(1.0, farthest * share / threshold)
