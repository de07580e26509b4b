"""A search over C, the loss and ramps that fits within a budget of counted work, so that it repeats exactly.

It climbs along C with the squared hinge, without ramps and then with them, and last tries the hinge on the
better features. Large data gets fewer folds, and then a sample of one.
"""

import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hingeline.estimators.cross_validation import CrossValidation
from hingeline.estimators.folds import Fold, sample
from hingeline.estimators.grid import grid_for
from hingeline.estimators.judging import first_best, judge_of, mean_scores
from hingeline.training import Arrays, Objective, Settings, session

BUDGET = 3e8  # the work of one pass over its rows, summed over all fits on folds
_FINAL_FITS = 2  # a search may cost this many fits on all rows, if that is more
_MEASURING_SHARE = 0.3  # of the budget, where the held-out score needs fits of its own
_MOST_ROWS = 40_000  # more would not change the choice
_FEWEST_ROWS = 2000  # to score a model on, or to count the work by
_ROWS_PER_CLASS = 5  # the least in a sample, on average
_FIRST_FITS, _LATER_FITS = 5, 3  # in the first climb, and in one that starts near its top
_USUAL = (0.2, 0.6)  # the part of the default range of C where a climb starts
_BALANCE = 0.45  # and where in it the penalty and the loss balance
# Ramps and the hinge make a fit slower, so each must raise the score by this much.
_HANDICAP = 0.002
# On part of the data a flat top is decided by noise. So for each decade from the balance, C must raise the
# score by this over the root of the rows scored: about a third of a standard error.
_DOUBT = 0.08


class Trial(NamedTuple):
    ramps: bool
    objective: Objective
    handicap: float
    merits: np.ndarray  # by fold
    scores: list[np.ndarray]  # of each fold's test rows


class Plan(NamedTuple):
    """Where to search, and where to measure the winner: nowhere, if the search covers every fold."""

    data: Arrays
    row_weights: np.ndarray | None  # without the class weights
    folds: list[Fold]
    measured: list[Fold]


def winner(trials: list[Trial], without: int | None = None) -> Trial:
    """The best trial, if need be with no regard to one fold."""
    merits = np.array([trial.merits for trial in trials]).T
    means = mean_scores(merits if without is None else np.delete(merits, without, axis=0))
    if without is not None and np.isnan(means).all():
        return trials[0]
    return trials[first_best(means - [trial.handicap for trial in trials])]


@dataclass
class Search:
    objective: Objective  # but for C and the loss
    settings: Settings
    Cs: Any  # a count, or a list of which every value is tried
    losses: list[str]
    scoring: Any
    add_ramps: Callable[[Any], Any] | None

    @property
    def n_fits(self) -> int:
        """About how many, on each fold."""
        later_climbs = len(self.losses) + bool(self.add_ramps) - 1
        if isinstance(self.Cs, numbers.Integral):
            return min(int(self.Cs), _FIRST_FITS) + min(int(self.Cs), _LATER_FITS) * later_climbs
        return np.size(self.Cs) * (1 + later_climbs)

    def plan(self, data: Arrays, row_weights: np.ndarray | None, folds: list[Fold], every_fold: bool) -> Plan:
        """With `every_fold`, the held-out score comes from all of them whatever that costs."""
        n_rows, n_folds = len(data.labels), len(folds)
        rows = BUDGET / self._row_work(data)  # that all fits together can visit
        if n_rows * self.n_fits * n_folds <= rows and n_rows <= _MOST_ROWS:
            return Plan(data, row_weights, folds, [])
        affordable = min(_MEASURING_SHARE * rows, 10 * _MOST_ROWS) // n_rows
        measured = folds if every_fold else folds[: max(1, min(int(affordable), n_folds - 1))]
        others = folds[len(measured) :] or folds[-1:]
        rows = min((1 - _MEASURING_SHARE) * max(rows, _FINAL_FITS * n_rows) / self.n_fits, _MOST_ROWS)
        if rows >= n_rows or self.n_fits == 1:
            return Plan(data, row_weights, others[: max(1, int(rows // n_rows))], measured)
        return Plan(*self._sampled(data, row_weights, others[0], int(rows)), measured)

    def _sampled(
        self, data: Arrays, row_weights: np.ndarray | None, fold: Fold, size: int
    ) -> tuple[Arrays, np.ndarray | None, list[Fold]]:
        """A copy of about `size` of the fold's training rows, followed by some of its test rows."""
        size = max(size, _ROWS_PER_CLASS * len(data.classes))
        train = sample(fold.train, data.labels, size, self.settings.seed)
        test = sample(fold.test, data.labels, max(size // 2, _FEWEST_ROWS), self.settings.seed)
        kept, factors = map(np.concatenate, zip(train, test, strict=True))
        weights = factors if row_weights is None else factors * row_weights[kept]
        folds = [Fold(*np.split(np.arange(len(kept)), [len(train[0])]))]
        return _part(data, kept, factors), None if (weights == 1).all() else weights, folds

    def trials(self, plan: Plan) -> list[Trial]:
        """Those that should win a tie come first."""
        data, first = plan.data, self.losses[0]
        trials = self._climb(plan, data, False, first)
        if self.add_ramps:
            ramped = data._replace(X=self.add_ramps(data.X))
            # Ramps can move the best C far, so start afresh where that is cheap.
            near = winner(trials).objective.C if plan.measured else 0
            trials += self._climb(plan, ramped, True, first, near)
        for loss in self.losses[1:]:
            best = winner(trials)
            trials += self._climb(plan, ramped if best.ramps else data, best.ramps, loss, best.objective.C)
        return trials

    def _climb(self, plan: Plan, data: Arrays, ramps: bool, loss: str, near: float = 0.0) -> list[Trial]:
        """Try a few values of C, and go on outward for as long as the outermost is the best."""
        objective, score = replace(self.objective, loss=loss), judge_of(self.scoring, data, plan.row_weights)
        with session(objective, data, self.settings) as opened:
            grid = grid_for(self.Cs, opened.problem, data.weights, loss).tolist()
        validation = CrossValidation(data, plan.folds, self.settings, resumes=True)
        handicaps = np.full(len(grid), _HANDICAP * (ramps + (loss != self.losses[0])))
        low, high = (round(share * (len(grid) - 1)) for share in _USUAL)
        if near:  # with ramps or the hinge, the best C is the same or a little larger
            low = min(int(np.searchsorted(grid, near / 2)), len(grid) - 1)
            high = min(low + 1, len(grid) - 1)
        if not isinstance(self.Cs, numbers.Integral):
            low, high = 0, len(grid) - 1
        elif plan.measured:
            doubt = _DOUBT / np.sqrt(sum(len(fold.test) for fold in plan.folds))
            handicaps += doubt * np.abs(np.log10(grid) - np.log10(grid[round(_BALANCE * (len(grid) - 1))]))
        kept = slice(0 if plan.measured else None)  # the scores are needed only for the held-out figures
        tried: dict[int, Trial] = {}
        steps, usual = list(range(low, high + 1)), high
        while steps:
            path = [replace(objective, C=grid[step]) for step in steps]
            verdicts = validation.run(path, lambda held: (score(held), held.scores[kept].astype(np.float32)))
            for step, each, by_fold in zip(steps, path, zip(*verdicts, strict=True), strict=True):
                merits, scores = zip(*by_fold, strict=True)
                tried[step] = Trial(ramps, each, handicaps[step], np.array(merits), list(scores))
            # Where a few easy rows score the same at any C, a small one would be about to fail.
            trials = [tried[step] for step in sorted(tried, key=lambda step: abs(step - usual))]
            best = grid.index(winner(trials).objective.C)
            steps = [step for step in (best - 1, best + 1) if 0 <= step < len(grid) and step not in tried]
            steps = [step for step in steps if step > low or not near]
        return trials

    def _row_work(self, data: Arrays) -> float:
        rows, factors = sample(data.weights.nonzero()[0], data.labels, _FEWEST_ROWS, self.settings.seed)
        probe = _part(data, rows, factors)
        probe = probe._replace(X=self.add_ramps(probe.X)) if self.add_ramps else probe
        with session(replace(self.objective, loss=self.losses[0]), probe, self.settings) as opened:
            return opened.problem.pass_work / len(rows)


def _part(data: Arrays, rows: np.ndarray, factors: np.ndarray) -> Arrays:
    return Arrays(data.X[rows], data.labels[rows], data.weights[rows] * factors, data.classes)
