"""What every fitted linear classifier can do, however it was trained."""

import functools
import numbers
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from hingeline.estimators.onnx_hooks import OnnxHooks
from hingeline.estimators.scoring import best_scores, linear_scores, map_scores
from hingeline.estimators.validation import as_labels, check_features, is_dask
from hingeline.problem.multipliers import DenseMultipliers

_SPARSE_PICKLE = 0.25  # the share of weights that may be non-zero in a model that is pickled sparsely


def lazy_on_dask(method: Callable[[Any, Any], np.ndarray]) -> Callable[[Any, Any], Any]:
    """Given a Dask collection, the method returns a Dask array and computes nothing."""

    @functools.wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        from hingeline.estimators.dask_blocks import lazily  # Dask is an extra

        return lazily(self, lambda model, block: getattr(model, method.__name__)(block), X)

    return dispatch


def dense_coef(estimator: Any) -> np.ndarray:
    """A fitted estimator's ``coef_`` as a NumPy array, also after ``sparsify``."""
    coef = estimator.coef_
    return coef.toarray(order="C") if sparse.issparse(coef) else coef


class LinearClassifier(OnnxHooks, ClassifierMixin, BaseEstimator):
    coef_: Any  # an array, or a CSC array once sparsified
    intercept_: np.ndarray
    classes_: np.ndarray

    @lazy_on_dask
    def decision_function(self, X: Any) -> np.ndarray:
        """The scores ``W x + b``: one per row for two classes, else one per row and class."""
        scores = linear_scores(self._checked(X), self.coef_, self.intercept_)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @lazy_on_dask
    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score; for two classes, ``classes_[1]`` where the score is positive."""
        scores, threshold = self.decision_function(X), getattr(self, "threshold_", 0.0)
        return self.classes_.take(scores > threshold if scores.ndim == 1 else scores.argmax(axis=1))

    def top_k(self, X: Any, k: int = 5) -> tuple[Any, Any]:
        """Two arrays of rows by k: the best classes or labels, in order, and their scores.

        Of two classes, the second has the decision function as its score and the first has its negative.
        """
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        if isinstance(k, bool) or not isinstance(k, numbers.Integral) or not 1 <= k <= len(self.classes_):
            raise ValueError(
                f"k must be a whole number from 1 to the model's {len(self.classes_):,} classes, not {k!r}."
            )
        if is_dask(X):
            from hingeline.estimators.dask_blocks import lazily  # Dask is an extra

            return tuple(lazily(self, lambda model, block, n=n: model.top_k(block, k)[n], X) for n in (0, 1))
        two_sided = len(self.intercept_) < len(self.classes_)

        def best(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if two_sided:
                scores = (scores - getattr(self, "threshold_", 0.0)) * [-1.0, 1.0]
            return best_scores(scores, int(k))

        parts = map_scores(best, self._checked(X), self.coef_, self.intercept_, getattr(self, "n_jobs", None))
        columns, scores = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return self.classes_.take(columns), scores

    def sparsify(self) -> Self:
        """Make ``coef_`` a SciPy sparse array, which is smaller and quicker where most weights are zero."""
        check_is_fitted(self)
        self.coef_ = sparse.csc_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Make ``coef_`` a NumPy array."""
        check_is_fitted(self)
        self.coef_ = dense_coef(self)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that ``predict`` gets right."""
        if not is_dask(X):
            return float(super().score(X, as_labels(y), sample_weight))
        from hingeline.estimators.dask_blocks import accuracy  # Dask is an extra

        return accuracy(self, X, y, sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which ``hingeline.load`` opens."""
        from hingeline.estimators.saving import save  # a fit does without the file format

        save(self, path)

    def _checked(self, X: Any) -> Any:
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        return check_features(self, X, reset=False)

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        """Checking X records its columns, so a refused or interrupted fit must put the old ones back."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps only the multipliers of the support, and no zeros where most weights are zero."""
        state = dict(super().__getstate__())
        if isinstance(multipliers := state.get("_multipliers"), DenseMultipliers):
            state["_multipliers"] = multipliers.compact()
        coef = state.get("coef_")
        if isinstance(coef, np.ndarray) and np.count_nonzero(coef) < _SPARSE_PICKLE * coef.size:
            by_column = coef.flags.f_contiguous and len(coef) > 1
            state["_packed_coef"] = (sparse.csc_array if by_column else sparse.csr_array)(state.pop("coef_"))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_packed_coef" in state:
            state["coef_"] = state.pop("_packed_coef").toarray()
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
