"""Fits without each fold, along a warm-started path over C. Folds share X: a weight of 0 removes a row."""

import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hingeline.estimators.calibration import fit_temperature
from hingeline.estimators.certified import CertifiedClassifier, objective_of, settings_of
from hingeline.estimators.folds import Fold
from hingeline.estimators.scoring import linear_scores
from hingeline.solvers.report import Report
from hingeline.threads import Team
from hingeline.training import Arrays, Settings, session


class HeldOut(NamedTuple):
    """A fold's test rows, and a model that was fitted without them."""

    rows: np.ndarray
    X: Any
    C: float
    coef: np.ndarray
    intercept: np.ndarray
    scale: np.ndarray | None

    def scores(self) -> np.ndarray:
        scores = linear_scores(self.X, self.coef, self.intercept)
        return scores[:, 0] if len(self.coef) == 1 else scores


@dataclass
class CrossValidation:
    estimator: CertifiedClassifier
    X: Any
    labels: np.ndarray
    weights: np.ndarray
    n_classes: int
    folds: list[Fold]
    began: float
    shortfalls: list[Report] = field(default_factory=list)

    def run(self, Cs: list[float], judge: Callable[[HeldOut], Any], threads: Team) -> list[list[Any]]:
        """What `judge` makes of each fold's model at each of the ascending `Cs`."""
        settings = replace(
            settings_of(self.estimator), began=self.began, verbose=False, cancelled=lambda: threads.stopping
        )
        n_rounds = math.ceil(len(self.folds) / threads.size)
        results = []
        for done in range(n_rounds):
            numbers = range(done * threads.size, min((done + 1) * threads.size, len(self.folds)))
            # A round has one part of max_time, and what earlier ones left. Half a part is the final fit's.
            limit = settings.max_time and settings.max_time * (done + 1) / (n_rounds + 0.5)
            n_jobs = threads.size // len(numbers)
            follow = partial(self._follow_path, Cs, replace(settings, max_time=limit, n_jobs=n_jobs), judge)
            results += threads.map(follow, numbers, work=self.X.size * self.n_classes * len(Cs))
        return results

    def temperature(self, scores: list[np.ndarray]) -> float:
        """The temperature for each fold's held-out scores."""
        rows = np.concatenate([fold.test for fold in self.folds])
        return fit_temperature(np.concatenate(scores), self.labels[rows], self.weights[rows])

    def temperature_at(self, C: float, threads: Team) -> float:
        return self.temperature([scores for (scores,) in self.run([C], HeldOut.scores, threads)])

    def warn_of_shortfalls(self) -> None:
        """A fit warns once, so this speaks only if the final fit did not."""
        if self.shortfalls and self.estimator.converged_:
            worst = max(self.shortfalls, key=lambda report: report.gap)
            summary = f"The final model converged, but {len(self.shortfalls)} of the fits on folds did not."
            warnings.warn(
                f"{summary} {worst.shortfall(self.estimator.tol)}", ConvergenceWarning, stacklevel=3
            )

    def _follow_path(
        self, Cs: list[float], settings: Settings, judge: Callable[[HeldOut], Any], number: int
    ) -> list[Any]:
        objective, (train, test) = objective_of(self.estimator, C=Cs[0]), self.folds[number]
        weights = self.weights * np.bincount(train, minlength=len(self.weights))
        results, X_test = [], self.X[test]
        with session(
            objective, Arrays(self.X, self.labels, weights, np.arange(self.n_classes)), settings
        ) as fold:
            for C in Cs:
                solution = fold.refit(replace(objective, C=C))
                if settings.cancelled():
                    break
                self._note(number, C, solution.report)
                results.append(
                    judge(HeldOut(test, X_test, C, solution.coef, solution.intercept, solution.scale))
                )
        return results

    def _note(self, number: int, C: float, report: Report) -> None:
        if report.status != "converged":
            self.shortfalls.append(report)
        if self.estimator.verbose:
            line = f"fold {number + 1} of {len(self.folds)}, C = {C:.3g}: gap {report.gap:.1e}\n"
            sys.stderr.write(line)  # in one piece, as other threads write too
