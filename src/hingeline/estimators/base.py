"""What every fitted linear classifier can do, however it was trained."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from hingeline.estimators.scoring import linear_scores
from hingeline.estimators.validation import as_labels, check_features, is_dask


def lazy_on_dask(method: Callable[[Any, Any], np.ndarray]) -> Callable[[Any, Any], Any]:
    """Given a Dask collection, the method returns a Dask array and computes nothing."""

    @functools.wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        from hingeline.estimators.dask_blocks import lazily  # Dask is an extra

        return lazily(self, method.__name__, X)

    return dispatch


class LinearClassifier(ClassifierMixin, BaseEstimator):
    coef_: np.ndarray
    intercept_: np.ndarray
    classes_: np.ndarray

    @lazy_on_dask
    def decision_function(self, X: Any) -> np.ndarray:
        """The scores ``W x + b``: one per row for two classes, else one per row and class."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        scores = linear_scores(check_features(self, X, reset=False), self.coef_, self.intercept_)
        return scores[:, 0] if len(self.coef_) == 1 else scores

    @lazy_on_dask
    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score; for two classes, ``classes_[1]`` where the score is positive."""
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that ``predict`` gets right."""
        if not is_dask(X):
            return float(super().score(X, as_labels(y), sample_weight))
        from hingeline.estimators.dask_blocks import accuracy  # Dask is an extra

        return accuracy(self, X, y, sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which ``hingeline.load`` opens."""
        from hingeline.estimators.saving import save  # it imports every estimator

        save(self, path)

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        """Checking X records its columns, so a refused or interrupted fit must put the old ones back."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
