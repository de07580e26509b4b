"""Fits without each fold, along a warm-started path. Folds share X: a weight of 0 removes a row."""

import math
import sys
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hingeline.estimators.calibration import fit_temperature
from hingeline.estimators.folds import Fold
from hingeline.estimators.scoring import linear_scores
from hingeline.label_training import fit_one_vs_rest, suits_panels
from hingeline.solvers.report import Report
from hingeline.threads import team
from hingeline.training import Arrays, Objective, Settings, Solution, WarmStart, session


@dataclass
class HeldOut:
    """A fold's test rows, and a model that was fitted without them."""

    rows: np.ndarray
    X: Any
    objective: Objective
    solution: Solution

    @cached_property
    def scores(self) -> np.ndarray:
        scores = linear_scores(self.X, self.solution.coef, self.solution.intercept)
        return scores[:, 0] if scores.shape[1] == 1 else scores


@dataclass
class CrossValidation:
    data: Arrays
    folds: list[Fold]
    settings: Settings
    resumes: bool = False  # whether each `run` starts from the last one's fits, which are then kept
    last: dict[int, WarmStart] = field(default_factory=dict)  # by fold
    shortfalls: list[Report] = field(default_factory=list)

    def run(self, path: Sequence[Objective], judge: Callable[[HeldOut], Any]) -> list[list[Any]]:
        """What `judge` makes of each fold's model for each objective. Within a loss, C should ascend."""
        results = []
        with team(self.settings.n_jobs) as threads:
            settings = replace(self.settings, cancelled=lambda: threads.stopping)
            n_rounds = math.ceil(len(self.folds) / threads.size)
            for done in range(n_rounds):
                numbers = range(done * threads.size, min((done + 1) * threads.size, len(self.folds)))
                # A round has one part of max_time, and what earlier ones left. The final fit has a half.
                limit = settings.max_time and settings.max_time * (done + 1) / (n_rounds + 0.5)
                own = replace(settings, max_time=limit, n_jobs=threads.size // len(numbers), verbose=False)
                work = self.data.X.size * len(self.data.classes) * len(path)
                results += threads.map(partial(self._follow, path, own, judge), numbers, work=work)
        return results

    def temperature(self, scores: list[np.ndarray]) -> float:
        """The temperature for each fold's held-out scores."""
        rows = np.concatenate([fold.test for fold in self.folds])
        return fit_temperature(np.concatenate(scores), self.data.labels[rows], self.data.weights[rows])

    def temperature_at(self, objective: Objective) -> float:
        return self.temperature([scores for (scores,) in self.run([objective], lambda held: held.scores)])

    def warn_of_shortfalls(self, final: Report) -> None:
        """A fit warns once, so this speaks only if the final fit did not."""
        if self.shortfalls and final.status == "converged":
            worst = max(self.shortfalls, key=lambda report: report.gap)
            summary = f"The final model converged, but {len(self.shortfalls)} of the fits on folds did not."
            warnings.warn(f"{summary} {worst.shortfall(self.settings)}", ConvergenceWarning, stacklevel=3)

    def _follow(
        self, path: Sequence[Objective], settings: Settings, judge: Callable[[HeldOut], Any], number: int
    ) -> list[Any]:
        data, (train, test) = self.data, self.folds[number]
        weights = data.weights * np.bincount(train, minlength=len(data.weights))
        results, X_test = [], data.X[test]
        with closing(
            _solutions(path, data._replace(weights=weights), settings, self.last.get(number))
        ) as fits:
            for objective, solution in zip(path, fits, strict=True):
                if settings.cancelled():
                    break
                self._note(number, objective, solution.report)
                results.append(judge(HeldOut(test, X_test, objective, solution)))
        if self.resumes:
            self.last[number] = WarmStart(*solution[:3], solution.multipliers)
        return results

    def _note(self, number: int, objective: Objective, report: Report) -> None:
        if report.status != "converged":
            self.shortfalls.append(report)
        if self.settings.verbose:
            place = f"fold {number + 1} of {len(self.folds)}, {objective.loss}, C = {objective.C:.3g}"
            sys.stderr.write(f"{place}: gap {report.gap:.1e}\n")  # in one piece, as other threads write too


def _solutions(
    path: Sequence[Objective], data: Arrays, settings: Settings, warm: WarmStart | None
) -> Generator[Solution, None, None]:
    """One for each objective. Each starts from the one before, unless the loss changes."""
    follows = [step > 0 and objective.loss == path[step - 1].loss for step, objective in enumerate(path)]
    if all(suits_panels(objective, data, settings) for objective in path):
        for step, objective in enumerate(path):
            solution = fit_one_vs_rest(objective, data, settings, warm if follows[step] or not step else None)
            warm = WarmStart(*solution[:3], solution.multipliers)
            yield solution
        return
    with session(path[0], data, settings) as fold:
        for step, objective in enumerate(path):
            yield fold.refit(objective) if follows[step] else fold.fit(objective, None if step else warm)
