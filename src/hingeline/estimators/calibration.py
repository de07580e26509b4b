"""Probabilities by temperature scaling: ``softmax(scores / temperature)``, which never changes the winner."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from scipy.special import log_softmax, softmax
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from hingeline.estimators.base import LinearClassifier, lazy_on_dask
from hingeline.estimators.folds import weight_of_one_row

_LOG_RANGE = 14.0  # the temperature stays within this many natural logs of the scores' own size


def _has_probabilities(estimator: Any) -> bool:
    if not estimator.probability:
        raise AttributeError("Probabilities need probability=True.")
    return True


class CalibratedClassifier(LinearClassifier):
    temperature_: float | None

    @available_if(_has_probabilities)
    @lazy_on_dask
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability. The likeliest class is always the one that ``predict`` gives."""
        return self._calibrated(softmax, X)

    @available_if(_has_probabilities)
    @lazy_on_dask
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of ``predict_proba``, finite even where that rounds to 0."""
        return self._calibrated(log_softmax, X)

    def _calibrated(self, link: Callable[..., np.ndarray], X: Any) -> np.ndarray:
        scores = _per_class(self.decision_function(X))
        if (temperature := getattr(self, "temperature_", None)) is None:
            raise NotFittedError("This model was fitted without probability=True. Fit it again.")
        values, winners = link(scores / temperature, axis=1), scores.argmax(axis=1)
        # Where rounding has tied the best-scoring class with another, put it one step ahead again.
        tied = (values.argmax(axis=1) != winners).nonzero()[0]
        values[tied, winners[tied]] = np.nextafter(values[tied].max(axis=1), np.inf)
        return values


def fit_temperature(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The temperature that minimises the weighted log loss of held-out scores."""
    lines = np.array(_per_class(scores).T, np.float64, order="C")  # by class: NumPy is slow on short rows
    lines -= lines.max(axis=0)
    shares = weights / weights.sum()
    size = -float(lines.mean(axis=0) @ shares)
    if size == 0:
        return 1.0
    # As in Platt's method, labels are slightly doubted. Held-out rows that are all right would give 0.
    doubt = 2 / (weights.sum() / weight_of_one_row(weights) + 2)
    target = (1 - doubt) * float(lines[labels, np.arange(len(labels))] @ shares) - doubt * size

    def excess(log_sharpness: float) -> float:
        """The slope of the log loss: the expected score, less that of the true class."""
        odds = np.exp(lines * (np.exp(log_sharpness) / size))
        return float(np.einsum("ki,ki->i", odds, lines) / odds.sum(axis=0) @ shares) - target

    if excess(-_LOG_RANGE) >= 0:  # the scores are no better than chance
        return size * float(np.exp(_LOG_RANGE))
    if excess(_LOG_RANGE) <= 0:
        return size / float(np.exp(_LOG_RANGE))
    return size / float(np.exp(scipy.optimize.brentq(excess, -_LOG_RANGE, _LOG_RANGE, xtol=1e-8)))


def _per_class(scores: np.ndarray) -> np.ndarray:
    return scores if scores.ndim == 2 else np.column_stack([np.zeros_like(scores), scores])
