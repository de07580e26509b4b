"""What a long round does between its sweeps to get there sooner."""

import math

import numpy as np

from hingeline.solvers.coordinate.sweep import Outcome
from hingeline.solvers.coordinate.tasks import Task

_PLAIN_SWEEPS = 12  # most rounds end before this, and need no help
_SWEEPS_PER_PUSH = 3  # they settle what the last push disturbed
_FIRST_INERTIA = 3  # Nesterov's share of the last move is pushes / (pushes + this)
_SETBACK = 3.0  # momentum starts again once the gap is this many times its least
_NEAR = 10.0  # the distance at which pushes pause
_CALM_SWEEPS, _NEARER = 4, 0.6  # they resume unless this many plain sweeps cut the distance to this share
_FEWEST_AVERAGED = 10


class Momentum:
    """With a large C or uneven columns the sweeps creep along narrow valleys, where speed can build up."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.due, self.pushes, self.least = _PLAIN_SWEEPS, -1, math.inf
        self.near, self.paused_at = _NEAR, 0.0

    def observe(self, rows: np.ndarray, outcome: Outcome, distance: float) -> None:
        """``distance`` is the gap over the goal. A push shakes the model, so none is made near the goal."""
        self.due -= outcome.sweeps
        if self.due < -_CALM_SWEEPS:
            if distance > _NEARER * self.paused_at:  # the goal is not so near after all
                self.near = min(self.near, _NEARER * distance)
            self.due = 0
        if self.due == 0:
            self.paused_at = distance
        if self.due > 0 or distance <= self.near:
            return
        if outcome.seen > _SETBACK * self.least:
            self.pushes, self.least = -1, math.inf
        self.due, self.pushes, self.least = _SWEEPS_PER_PUSH, self.pushes + 1, min(self.least, outcome.seen)
        self.task.coast(rows, self.pushes / (self.pushes + _FIRST_INERTIA))

    def conclude(self) -> None:
        pass


class Average:
    """Around a moving centre the sweeps circle the optimum, and their average lies much nearer to it."""

    def __init__(self, task: Task) -> None:
        self.task, self.count = task, -_PLAIN_SWEEPS
        self.sums: list[np.ndarray] = []

    def observe(self, rows: np.ndarray, outcome: Outcome, distance: float) -> None:
        self.count += 1
        if self.count > 0:
            self.sums = self.sums or [np.zeros_like(array) for array in self.task.variables()]
            for total, array in zip(self.sums, self.task.variables(), strict=True):
                total += array

    def conclude(self) -> None:
        """End a round that missed its goal at the average."""
        task = self.task
        if self.count >= _FEWEST_AVERAGED:
            for total, array in zip(self.sums, task.variables(), strict=True):
                np.divide(total, self.count, out=array)
            np.minimum(task.alpha, task.form.cap, out=task.alpha)  # against the sums' rounding
