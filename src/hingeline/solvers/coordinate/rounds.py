"""Sweep one task's rows until their share of the gap is small."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hingeline.problem.form import Form
from hingeline.problem.problem import Problem
from hingeline.solvers.coordinate.acceleration import Average, Momentum
from hingeline.solvers.coordinate.sweep import CAUTION, FARTHEST_DRIFT, Outcome, Pace, move_centre, shuffle
from hingeline.solvers.coordinate.tasks import Task
from hingeline.threads import PARALLEL_WORK

_CALL_WORK = 4e6  # short lists are swept for this much work between two visits to Python
_CALL_OVERHEAD = 1e5
_PANEL_WORK = 4  # a visit to a panel costs about this many visits to one column
_ROUND_PASSES = 40  # a round's work at most, in sweeps over all rows
_ROUND_CALLS = 300
_SIZING_SWEEPS = 3  # the objective's size is read off the first sweeps, before rows drop out at the cap
_FIRST_GOAL = 0.3  # of the objective, for a list that is only a sample
_LONG_SWEEP = 2e6  # work from which looking for hot rows after each sweep pays
_HOT_SHARE = 0.12  # with more rows than this above the typical correction, none stands out
_HOT_SWEEPS, _HOT_BUDGET = 8, 0.75  # extra sweeps over the hot rows, and their most work in full sweeps
_NEAR_LIMIT = 0.7  # of a round's work: from here on its end is near, whatever its gap
_STRETCH_SHARE, _MOST_STRETCH = 0.6, 0.01  # of the goal, that stretching the model may cost; of the model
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
        helper = Momentum(task) if task.centre is None else Average(task)
        for call in range(1, _ROUND_CALLS + 1):
            if not len(order) or problem.shards.team.stopping:
                break
            outcome = self._sweep(task, order, pace, call)
            order, visits = order[: outcome.rows], visits + outcome.visits
            if call <= _SIZING_SWEEPS:
                size = max(goal.bound, outcome.size)
                listed_at = task.model[:, -1].copy() if iterate.cold else listed_at
            gap = outcome.gap + size * _move_centres(task)
            overhead += _CALL_OVERHEAD + (0 if task.centre is None else task.centre.size)
            wanted = max(goal.tol * size, goal.floor if task.complete else _FIRST_GOAL * size)
            if gap <= wanted:
                break
            if visits >= limit or call == _ROUND_CALLS or _strayed(task, listed_at) or self.interrupted():
                helper.conclude()
                break
            helper.observe(order, outcome, 0.0 if visits > _NEAR_LIMIT * limit else gap / (wanted or gap))
            long, sizing = len(order) * visit_work > _LONG_SWEEP, call < _SIZING_SWEEPS
            if long and not sizing:
                visits += _sweep_hot_rows(task, order, pace, outcome)
            one_at_a_time = long or task.centre is not None or (sizing and iterate.cold)
            pace = pace._replace(
                goal=wanted,
                visits=0.0 if one_at_a_time else _CALL_WORK / visit_work,
                seen=outcome.seen,
                reach=outcome.reach,
                seed=seed + (call << 32),
                stretch=_affordable_stretch(problem.form, wanted, outcome.size),
            )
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
        return total._replace(sweeps=1, reach=total.reach / team.size)


def _strayed(task: Task, listed_at: np.ndarray) -> bool:
    """Whether an intercept has gone so far that rows which were left out may matter."""
    form = task.iterate.form
    drift = form.bias * np.abs(task.model[:, -1] - listed_at).max()
    return task.centre is None and drift > FARTHEST_DRIFT * form.delta


def _affordable_stretch(form: Form, gap: float, size: float) -> float:
    """Stretching a model by e adds about ``2 e size`` to the objective."""
    return 0.0 if form.squared or size <= 0 else min(_STRETCH_SHARE * gap / (2 * size), _MOST_STRETCH)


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
