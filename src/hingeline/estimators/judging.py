"""The score of a fold's model: the default one, or a scikit-learn scorer's."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import sklearn

from hingeline.estimators.calibration import fit_temperature
from hingeline.estimators.cross_validation import HeldOut
from hingeline.estimators.linear_svm import LinearSVM
from hingeline.metrics import merit, predicted
from hingeline.training import Arrays

_TIE = 1e-12  # mean scores this close differ by rounding only


def judge_of(scoring: Any, data: Arrays, row_weights: np.ndarray | None) -> Callable[[HeldOut], float]:
    """A scorer is given the `row_weights`. The default score counts class weights too, as the fit does."""
    if scoring is None:
        return lambda held: merit(data.labels[held.rows], held.scores, data.weights[held.rows])
    scorer = sklearn.metrics.get_scorer(scoring)  # imported here, as loading a model does without

    def judge(held: HeldOut) -> float:
        model, y = _FoldModel(**vars(held.objective), probability=True), data.classes[data.labels[held.rows]]
        weighted = {} if row_weights is None else {"sample_weight": row_weights[held.rows]}
        return float(scorer(model.holding(held, data), held.X, y, **weighted))

    return judge


def mean_scores(scores: np.ndarray) -> np.ndarray:
    """Over the folds, down. A fold that has no score at all, such as AUC's on one class, does not count."""
    scored = scores[~np.isnan(scores).all(axis=1)]
    return np.asarray(scored.mean(axis=0)) if len(scored) else np.full(scores.shape[1], np.nan)


def first_best(means: np.ndarray) -> int:
    if np.isnan(means).all():
        raise ValueError("scoring gave NaN on the folds, so no C can be chosen. Use other folds or scoring.")
    best = np.nanmax(means)
    return int(np.argmax(means >= best - _TIE * abs(best)))


class _FoldModel(LinearSVM):
    """A fold's model, for a scorer.

    Scorers of scores and probabilities want a column for each class among the held-out rows and for no other.
    So those methods leave out the classes that the fold lacks, while ``predict`` can still answer with them.
    """

    def holding(self, held: HeldOut, data: Arrays) -> "_FoldModel":
        self._held, self._data = held, data
        present = np.unique(data.labels[held.rows])
        self._shown = present if len(present) > 1 else np.arange(len(data.classes))
        self.coef_, self.intercept_, self.scale_ = held.solution[1:4]
        self.classes_, self.n_features_in_ = data.classes[self._shown], data.X.shape[1]
        return self

    @cached_property
    def temperature_(self) -> float:  # type: ignore[override]
        held, data = self._held, self._data
        return fit_temperature(held.scores, data.labels[held.rows], data.weights[held.rows])

    def decision_function(self, X: Any) -> np.ndarray:
        scores = super().decision_function(X)
        if scores.ndim == 1:
            return scores
        shown = scores[:, self._shown]
        return shown[:, 1] - shown[:, 0] if len(self._shown) == 2 else shown

    def predict(self, X: Any) -> np.ndarray:
        return self._data.classes[predicted(super().decision_function(X))]
