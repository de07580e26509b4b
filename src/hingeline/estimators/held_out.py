"""The figures that a model can expect on new rows. No row has a say in the choices by which it is scored."""

from typing import Any

import numpy as np

from hingeline.estimators.folds import Fold
from hingeline.estimators.search import Trial, winner
from hingeline.metrics import auc, best_threshold, curves, from_confusion, predicted, rarer_class
from hingeline.training import Arrays


def held_out(
    trials: list[Trial], folds: list[Fold], data: Arrays, threshold: float | str | None
) -> tuple[dict[str, Any], float]:
    """The figures, and the threshold's value. Every row counts once, whatever its weight.

    The winner's own scores would flatter it, as it won by them. So each fold is scored by the trial, and at
    the threshold, that the other folds choose.
    """
    n_classes, n_folds = len(data.classes), len(folds)
    labels = [data.labels[fold.test] for fold in folds]
    if n_folds == 1:  # its halves choose for each other
        trials = [winner(trials)._replace(merits=np.zeros(2), scores=_halves(winner(trials).scores[0]))]
        labels = _halves(labels[0])
    positive = rarer_class(np.bincount(data.labels)) if n_classes == 2 else None

    def cut(trial: Trial, without: int | None = None) -> float:
        if positive is None or not isinstance(threshold, str):
            return float(threshold or 0)
        others = [part for part in range(len(labels)) if part != without]
        true, scores = (np.concatenate([parts[part] for part in others]) for parts in (labels, trial.scores))
        return best_threshold(true, scores, threshold, positive)

    confusion, areas = np.zeros((n_classes, n_classes), np.int64), []
    for part, true in enumerate(labels):
        trial = winner(trials, without=part)
        np.add.at(confusion, (true, predicted(trial.scores[part], cut(trial, part))), 1)
        areas.append(auc(true, trial.scores[part]))  # by fold, as their scores are on different scales
    best, true = winner(trials), np.concatenate(labels)
    scores, known = np.concatenate(best.scores), [area for area in areas if area is not None]
    has_curves = positive is not None and bool(confusion.sum(axis=1).all())
    figures = from_confusion(confusion, positive) | {
        "auc": float(np.mean(known)) if known and n_folds > 1 else auc(true, scores),
        "folds": n_folds,
        "positive": positive,
        "confusion": confusion,
        "curves": curves(true, scores, positive or 0) if has_curves else None,
    }
    return figures, cut(best)


def _halves(values: np.ndarray) -> list[np.ndarray]:
    return [values[::2], values[1::2]]
