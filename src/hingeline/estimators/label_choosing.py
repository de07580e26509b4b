"""For multilabel data: a fit that chooses C if that is left open, and measures the result."""

import warnings
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.extmath import row_norms

from hingeline.estimators.certified import settings_of
from hingeline.estimators.choosing import Choices, Related, related_folds
from hingeline.estimators.folds import DEFAULT_FOLDS, Fold
from hingeline.estimators.label_figures import LabelScorecard
from hingeline.io.training_set import Encoded
from hingeline.training import Arrays

_WORK = 300_000_000  # values of X times labels: what the folds of one setting may cost together
_SEARCHED_LABELS = 128
_STEP, _MOST_STEPS = 4.0, 4  # of C, from its first guess
_GAIN = 1e-3  # a step must raise the merit by this much
_FOLD_TOL = 3e-3  # predictions settle long before the objective does


def fit_labels(estimator: Any, rows: Encoded, labels: np.ndarray, related: Related, choices: Choices) -> Any:
    """A fitted copy of a `MultiLabelSVM` that answers with lists of `labels`, and has ``held_out_``."""
    estimator, held_out = clone(estimator), None
    if isinstance(choices.threshold, str):
        if choices.threshold != "f1":
            raise ValueError(
                f'The threshold of multilabel data is a score or "f1", not {choices.threshold!r}.'
            )
        estimator.set_params(threshold="f1")
    estimator._validate_params()
    folds, split = _folds(rows, related, choices, settings_of(estimator).seed)
    if folds:
        quick = {"tol": max(estimator.tol, _FOLD_TOL), "probability": False, "verbose": False}
        trial, scorecard = clone(estimator).set_params(**quick), LabelScorecard(len(labels))
        measured, searched = folds[: _affordable(rows, folds, choices)], {}
        with warnings.catch_warnings(action="ignore"):  # the last fit gives those that matter
            if choices.any_C:
                searched = _search(trial, rows, folds, choices)
                estimator.set_params(C=_best(searched))
            for number, fold in enumerate(measured):
                trial.set_params(C=_best(searched, without=number) if searched else trial.C)
                _score(trial, rows, fold, scorecard, choices.threshold)
        held_out = scorecard.result() | {"folds": len(measured), "split": split}
    _fit(estimator, rows, choices.threshold)
    estimator.classes_, estimator._kind = labels, "lists"
    if held_out:
        estimator.held_out_ = held_out
    return estimator


def _folds(rows: Encoded, related: Related, choices: Choices, seed: int) -> tuple[list[Fold], str]:
    """Labels cannot be stratified like classes, so the rows are dealt as two made-up ones."""
    n_rows = rows.X.shape[0]
    if choices.cv == 0 or n_rows < 4:
        return [], ""
    sides = np.arange(n_rows) % 2 * (related.times is None)
    data = Arrays(rows.X, sides, np.ones(n_rows), np.unique(sides))
    return related_folds(choices.cv or DEFAULT_FOLDS, data, seed, related)


def _affordable(rows: Encoded, folds: list[Fold], choices: Choices) -> int:
    """How many folds are scored. `size` counts only the stored values of a sparse X."""
    affordable = _WORK // max(rows.X.size * rows.y.shape[1], 1)
    return len(folds) if choices.cv else int(np.clip(affordable, 1, len(folds)))


def _search(trial: Any, rows: Encoded, folds: list[Fold], choices: Choices) -> dict[float, dict[int, float]]:
    """Each tried C's merit by fold: the mean of nDCG at 1, 3 and 5 and micro F1, on some labels.

    It takes its folds from the end, so that on large data they are not those that are measured.
    """
    is_tuned = trial.threshold == "f1"  # then F1 at a threshold of 0 says nothing
    sizes, trial = rows.y.sum(axis=0), clone(trial).set_params(threshold="zero", prune=0.0)
    if len(sizes) > _SEARCHED_LABELS:
        some = np.random.default_rng(0).choice(len(sizes), _SEARCHED_LABELS, False, sizes / sizes.sum())
        rows = rows._replace(y=rows.y[:, some])
    numbers = range(len(folds))[-_affordable(rows, folds, choices) :]
    merits: dict[float, dict[int, float]] = {}

    @cache
    def merit(C: float) -> float:
        merits[C] = {}
        for number in numbers:
            scorecard = LabelScorecard(rows.y.shape[1])
            _score(
                trial.set_params(C=C), rows, folds[number], scorecard, None if is_tuned else choices.threshold
            )
            result = scorecard.result()
            merits[C][number] = np.mean([*result["ndcg_at"].values(), 0 if is_tuned else result["micro_f1"]])
        return float(np.mean(list(merits[C].values())))

    C = _first_guess(rows, trial.standardize)
    step = _STEP if merit(C) + _GAIN < merit(C * _STEP) else 1 / _STEP
    for _ in range(_MOST_STEPS):
        if merit(C * step) <= merit(C) + _GAIN:
            break
        C *= step
    return merits


def _first_guess(rows: Encoded, standardize: bool) -> float:
    """The power of 2 that does what C = 1 does on rows of length 1 and weight 1."""
    X, _, weights = rows
    some = X[:: max(X.shape[0] // 1000, 1)].astype(np.float64)
    size = X.shape[1] if standardize else row_norms(sparse.csr_array(some), squared=True).mean()
    return float(2 ** -np.rint(np.log2((size or 1) * (1 if weights is None else weights.mean()))))


def _best(merits: dict[float, dict[int, float]], without: int | None = None) -> float:
    """By the other folds than the one to be measured. Of nearly equal ones, the first that was tried."""
    means = {
        C: np.mean([merit for number, merit in by_fold.items() if number != without] or [0])
        for C, by_fold in merits.items()
    }
    return next(C for C, mean in means.items() if mean >= max(means.values()) - _GAIN)


def _fit(estimator: Any, rows: Encoded, threshold: float | str | None) -> None:
    estimator.fit(*rows)
    if not isinstance(threshold, str | None):
        estimator.threshold_[:] = threshold


def _score(trial: Any, rows: Encoded, fold: Fold, scorecard: LabelScorecard, threshold: Any) -> None:
    _fit(trial, rows.part(fold.train), threshold)
    scorecard.add(trial, rows.X[fold.test], rows.y[fold.test])
