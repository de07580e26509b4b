"""Sweep one task's rows until their share of the gap is small."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.solvers.coordinate.sweep import CAUTION, FARTHEST_DRIFT, Outcome, Pace, move_centre, shuffle
from hingeline.solvers.coordinate.tasks import Task
from hingeline.threads import PARALLEL_WORK

_CALL_WORK = 1e8  # a kernel returns after about this much, so that Ctrl-C and max_time are heard
_CALL_OVERHEAD = 1e5
_AVERAGED_SWEEPS = 10  # the fewest worth averaging, after as many that are left out
_PANEL_WORK = 4  # a visit to a panel costs about this many visits to one column
_ROUND_PASSES = 40  # a round's work at most, in sweeps over all rows
_ROUND_CALLS = 300
_SIZING_SWEEPS = 3  # the objective's size is read off the first sweeps, before rows drop out at the cap
_FIRST_GOAL = 0.3  # of the objective, for a list that is only a sample
_LONG_SWEEP = 2e6  # work from which looking for hot rows after each sweep pays
_HOT_SHARE = 0.25  # with more rows than this above the typical correction, none stands out
_HOT_SWEEPS, _HOT_BUDGET = 8, 0.75  # extra sweeps over the hot rows, and their most work in full sweeps
_COPIES_PER_SWEEP = 5  # threads share a sweep only if it costs this many copies of the model


class Goal(NamedTuple):
    tol: float
    bound: float  # on the objective, from below; 0 while there is none
    floor: float  # a gap not worth undercutting, given what the last list missed


@dataclass
class Rounds:
    problem: Problem
    interrupted: Callable[[], bool]
    together: bool  # whether all threads may share one task; given up once a shared sweep gains nothing

    def run(self, task: Task, goal: Goal, seed: int) -> tuple[float, float]:
        """Returns the gap that is left among the listed constraints, and the work done."""
        problem, iterate, order = self.problem, task.iterate, task.order
        visit_work = problem.row_work * (_PANEL_WORK if task.panelled else 1)
        limit = _ROUND_PASSES * max(problem.n_rows, 1000) * min(len(task.model), 4)
        pace = Pace(np.inf, 0.0, np.inf, np.inf, iterate.gain, iterate.threshold, seed)
        visits, overhead, gap, size = 0, 0.0, 0.0, goal.bound
        listed_at = task.model[:, -1].copy()
        average = _Average(task.variables())
        for call in range(1, _ROUND_CALLS + 1):
            if not len(order) or problem.shards.team.stopping:
                break
            outcome = self._sweep(task, order, pace, call)
            order, visits = order[: outcome.rows], visits + outcome.visits
            size = max(goal.bound, outcome.size) if call <= _SIZING_SWEEPS else size
            gap = outcome.gap + size * _move_centres(task)
            if task.centre is not None and call > _AVERAGED_SWEEPS:
                average.add()
            overhead += _CALL_OVERHEAD + (0 if task.centre is None else task.centre.size)
            wanted = max(goal.tol * size, goal.floor if task.complete else _FIRST_GOAL * size)
            if call <= _SIZING_SWEEPS and iterate.cold:
                listed_at = task.model[:, -1].copy()
            drift = iterate.form.bias * np.abs(task.model[:, -1] - listed_at).max()
            strayed = task.centre is None and drift > FARTHEST_DRIFT * iterate.form.delta
            if gap <= wanted or strayed or visits >= limit or self.interrupted():
                break
            long, sizing = len(order) * visit_work > _LONG_SWEEP, call < _SIZING_SWEEPS
            if long and not sizing:
                visits += _sweep_hot_rows(task, order, pace, outcome)
            one_at_a_time = long or task.centre is not None or (sizing and iterate.cold)
            allowed = 0.0 if one_at_a_time else min(_CALL_WORK / visit_work, float(limit - visits))
            pace = pace._replace(
                goal=wanted, visits=allowed, seen=outcome.seen, reach=outcome.reach, seed=seed + (call << 32)
            )
        if average.count >= _AVERAGED_SWEEPS and gap > wanted:
            average.adopt()
            np.minimum(task.alpha, task.form.cap, out=task.alpha)  # against the sums' rounding
        task.finish()
        return gap, visits * visit_work + overhead

    def _sweep(self, task: Task, order: np.ndarray, pace: Pace, call: int) -> Outcome:
        least = max(2 * PARALLEL_WORK, _COPIES_PER_SWEEP * task.model.size)
        if not self.together or len(order) * self.problem.row_work < least:
            return task.sweep(order, task.model, pace)
        outcome = self._sweep_together(task, order, pace)
        self.together = outcome.seen < pace.seen or call <= _SIZING_SWEEPS
        return outcome

    def _sweep_together(self, task: Task, order: np.ndarray, pace: Pace) -> Outcome:
        """One sweep, each thread on a random share of the rows, supposing that the others move as it does."""
        team = self.problem.shards.team
        shuffle(order, len(order), pace.seed)
        shares = np.array_split(order, team.size)
        pace = pace._replace(
            visits=0.0, seen=pace.seen / team.size, boost=pace.boost * team.size, balancing=False
        )
        models = [task.model, *(task.model.copy() for _ in shares[1:])]
        outcomes = team.map(lambda part: task.sweep(shares[part], models[part], pace), range(team.size))
        for copy in models[1:]:
            task.model += copy
        task.model *= 1 / team.size
        intercepts = task.model[:, -1].copy()
        task.model[:, -1], task.anchors[:] = 2 * intercepts - task.anchors, intercepts
        kept = np.concatenate(
            [share[: outcome.rows] for share, outcome in zip(shares, outcomes, strict=True)]
        )
        order[: len(kept)] = kept
        total = Outcome._make(map(sum, zip(*outcomes, strict=True)))
        return total._replace(reach=total.reach / team.size)


class _Average:
    """With a moving centre the iterates circle the optimum, and their average lies much nearer to it."""

    def __init__(self, arrays: list[np.ndarray]) -> None:
        self.arrays, self.count = arrays, 0
        self.sums: list[np.ndarray] = []

    def add(self) -> None:
        self.sums = self.sums or [np.zeros_like(array) for array in self.arrays]
        self.count += 1
        for total, array in zip(self.sums, self.arrays, strict=True):
            total += array

    def adopt(self) -> None:
        for total, array in zip(self.sums, self.arrays, strict=True):
            np.divide(total, self.count, out=array)


def _sweep_hot_rows(task: Task, order: np.ndarray, pace: Pace, outcome: Outcome) -> int:
    """Near-duplicate rows keep undoing each other long after the rest have settled. Returns the visits."""
    hot = order[task.heat[order] > outcome.reach / CAUTION]
    if not 0 < len(hot) < _HOT_SHARE * len(order):
        return 0
    visits = min(_HOT_SWEEPS * len(hot), _HOT_BUDGET * len(order)) * outcome.visits / len(order)
    return task.sweep(
        hot, task.model, pace._replace(goal=0.0, visits=visits, reach=np.inf, balancing=False)
    ).visits


def _move_centres(task: Task) -> float:
    """Returns the share of the objective that the move shows to be in doubt."""
    if task.centre is None:
        return 0.0
    threshold, share = task.iterate.threshold, task.iterate.share
    farthest = max(move_centre(*pair, threshold, share) for pair in zip(task.model, task.centre, strict=True))
    return min(1.0, farthest * share / threshold)
