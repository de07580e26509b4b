"""What a long round does between its sweeps to get there sooner."""

import math
from typing import Protocol

import numpy as np

from hingeline.solvers.coordinate.sweep import SweepPlan, SweepResult
from hingeline.solvers.coordinate.tasks import Task
from hingeline.solvers.tuning import Tuning


class Extrapolating(Protocol):
    def extrapolate(self, rows: np.ndarray, share: float) -> None: ...


class Momentum:
    """With a large C or uneven features the sweeps creep along narrow valleys, where speed can build up."""

    def __init__(self, task: Extrapolating, tuning: Tuning, coupled: bool = False) -> None:
        self.task, self.tuning = task, tuning
        self.due, self.count, self.least = (
            tuning.plain_sweeps * (tuning.coupled_delay if coupled else 1),
            -1,
            math.inf,
        )
        self.near, self.paused_at = self.tuning.momentum_near, 0.0

    def observe(self, rows: np.ndarray, result: SweepResult, distance: float) -> None:
        """``distance`` is the gap over the goal. Near it, extrapolation would only disturb the model."""
        self.due -= result.sweeps
        if self.due < -self.tuning.momentum_pause:
            if distance > self.tuning.momentum_nearer * self.paused_at:  # the goal is not so near after all
                self.near = min(self.near, self.tuning.momentum_nearer * distance)
            self.due = 0
        if self.due == 0:
            self.paused_at = distance
        if self.due > 0 or distance <= self.near or not self.tuning.momentum:
            return
        if result.seen > self.tuning.momentum_restart * self.least:
            self.count, self.least = -1, math.inf
        self.due, self.count = self.tuning.momentum_interval, self.count + 1
        self.least = min(self.least, result.seen)
        self.task.extrapolate(rows, self.count / (self.count + self.tuning.momentum_inertia))

    def conclude(self) -> None:
        pass


class Average:
    """Around a moving centre the sweeps circle the optimum, and their average lies much nearer to it."""

    def __init__(self, task: Task) -> None:
        self.task, self.tuning, self.count = task, task.state.tuning, -task.state.tuning.plain_sweeps
        self.sums: list[np.ndarray] = []

    def observe(self, rows: np.ndarray, result: SweepResult, distance: float) -> None:
        self.count += 1
        if self.count > 0 and self.tuning.averaging:
            self.sums = self.sums or [np.zeros_like(array) for array in self.task.variables()]
            for total, array in zip(self.sums, self.task.variables(), strict=True):
                total += array

    def conclude(self) -> None:
        """End a round that missed its goal at the average."""
        task = self.task
        if self.count >= self.tuning.fewest_averaged and self.sums:
            for total, array in zip(self.sums, task.variables(), strict=True):
                np.divide(total, self.count, out=array)
            np.minimum(task.alpha, task.form.cap, out=task.alpha)  # against the sums' rounding


def hot_rows(
    order: np.ndarray,
    corrections: np.ndarray,
    plan: SweepPlan,
    result: SweepResult,
    tuning: Tuning,
    coupled: bool = False,
) -> tuple[np.ndarray, SweepPlan] | None:
    """Near-duplicate rows keep undoing each other long after the rest have settled: sweep them again."""
    hot = order[corrections[order] > result.radius / plan.caution]
    share = tuning.coupled_hot_share if coupled else tuning.hot_share
    if not (0 < len(hot) < share * len(order) and tuning.hot_rows):
        return None
    visits = min(tuning.hot_sweeps * len(hot), tuning.hot_budget * len(order)) * result.visits / len(order)
    return hot, plan._replace(goal=0.0, visits=visits, radius=np.inf, balancing=False)
