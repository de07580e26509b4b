"""The SVM for streams, and for the regularisers that only exist in minibatch training."""

import functools
import math
import numbers
import operator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils._param_validation import Interval

from hingeline.estimators.base import LinearClassifier
from hingeline.estimators.certified import objective_of, seed_of
from hingeline.estimators.parameters import (
    COUNT,
    MULTI_CLASS,
    NOT_NEGATIVE,
    POSITIVE,
    ModelParameters,
)
from hingeline.estimators.validation import (
    check_features,
    check_labels,
    check_weights,
    class_factors,
    encode_labels,
    weighted_labels,
)
from hingeline.matrix import Matrix, canonical_matrix
from hingeline.problem.columns import LARGEST_VALUE
from hingeline.solvers.minibatch.migration import from_version_1
from hingeline.solvers.minibatch.state import Method
from hingeline.solvers.minibatch.trainer import Trainer

_DEFAULT_ROWS = 100_000  # without max_iter, a fit makes enough epochs to see this many rows
_DEFAULT_EPOCHS = (4, 100)  # at least, at most
_PUBLISHED = ("coef_", "intercept_", "mean_", "scale_")


@dataclass(eq=False, repr=False)
class MiniBatchSVM(ModelParameters, LinearClassifier):
    """A linear support vector machine trained by minibatch gradient steps, with ``partial_fit``.

    Minimises ``sum(u_i L_i) / sum(u_i) + alpha * R(W)`` approximately, and gives no certificate.
    Step sizes come from the data, and ``partial_fit`` forgets a stream's past when its rule changes.
    docs/minibatch.md has the details.

    Parameters
    ----------
    alpha : float, default=1e-4
        The weight of the penalty: ``1 / (C * sum(u_i))`` in `LinearSVM`'s terms.
    loss, multi_class, delta, penalty, l1_ratio, max_norm, fit_intercept, class_weight
        As in `LinearSVM`. In a stream, ``class_weight="balanced"`` goes by the rows seen so far.
    dropout : float, default=0.0
        The rate at which training zeroes inputs. The others are scaled up, so prediction needs no correction.
    batch_norm : bool, default=False
        Normalise inputs by their batch's statistics. The penalty and ``max_norm`` act on the weights of the
        normalised inputs, ``coef_ * scale_``.
    batch_size : int, default=32
    max_iter : int, default=None
        The epochs that ``fit`` makes. ``None`` is enough to see 100,000 rows, but from 4 to 100.
    learning_rate : float, default=1.0
        A factor on the default step size.
    random_state : int, RandomState or None, default=0
        Seeds the order of the rows, and dropout.

    Attributes
    ----------
    coef_, intercept_, classes_, n_features_in_, feature_names_in_
        As in scikit-learn. They apply to X as it is given, with batch norm folded in.
    n_iter_ : int
        The epochs of the last call.
    mean_, scale_ : ndarray or None
        Batch norm's running mean and standard deviation.
    """

    alpha: float = 1e-4
    _: KW_ONLY
    multi_class: str = "weston_watkins"
    dropout: float = 0.0
    batch_norm: bool = False
    batch_size: int = 32
    learning_rate: float = 1.0

    _parameter_constraints: ClassVar[dict] = ModelParameters._parameter_constraints | {
        "alpha": [NOT_NEGATIVE],
        "multi_class": [MULTI_CLASS],
        "dropout": [Interval(numbers.Real, 0, 1, closed="left")],
        "batch_norm": ["boolean"],
        "batch_size": [COUNT],
        "learning_rate": [POSITIVE],
    }
    _resume_state = ("_training", "_class_totals")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and make ``max_iter`` passes over the rows in random order."""
        self._validate_params()
        with self._unchanged_on_failure():
            X, matrix = _with_matrix(check_features(self, X, reset=True))
            y, weights = check_labels(self, X, y), check_weights(X, sample_weight)
            classes, labels, u = weighted_labels(y, weights, self.class_weight)
            self._start(classes)
            self._class_totals: np.ndarray = np.bincount(labels, weights * (u > 0))
            self._train(X, matrix, labels, u, self.max_iter or _default_epochs(u), np.empty(0))
            self._publish()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on with one pass over these rows. The first call must name all ``classes`` of the stream."""
        self._validate_changed_params()
        with self._unchanged_on_failure():
            first = "classes_" not in vars(self)
            X, matrix = _with_matrix(check_features(self, X, reset=first))
            y, weights = check_labels(self, X, y), check_weights(X, sample_weight)
            if first:
                self._start(_declared(classes))
            elif classes is not None and _declared(classes).tolist() != self.classes_.tolist():
                raise ValueError(f"classes={classes!r} differs from the model's {self.classes_.tolist()}.")
            labels = _positions(y, self.classes_)
            self._class_totals = self._class_totals + np.bincount(labels, weights, len(self.classes_))
            if self.class_weight is not None:
                weights *= class_factors(self.class_weight, self.classes_, self._class_totals)[labels]
        if weights.any():
            self._train(X, matrix, labels, weights, 1, self._class_totals / self._class_totals.sum())
        return self

    def __getattr__(self, name: str) -> Any:
        # The model is worked out on first use: it touches every weight, which a small sparse batch does not.
        if name not in _PUBLISHED or "classes_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        self._publish()
        return vars(self)[name]

    def _validate_changed_params(self) -> None:
        """Checking the parameters takes longer than a small batch does."""
        values = [getattr(self, name) for name in self._parameter_constraints]
        if not ("_validated" in vars(self) and all(map(operator.is_, values, self._validated))):
            self._validate_params()
            self._validated: list[Any] = values

    def _start(self, classes: np.ndarray) -> None:
        self.classes_, self.n_iter_, self._class_totals = classes, 0, np.zeros(len(classes))
        self._method = self._current_method()
        self._trainer = Trainer.start(
            self.n_features_in_, self._method.form.n_outputs, seed_of(self.random_state)
        )

    def _train(
        self, X: Any, matrix: Matrix, labels: np.ndarray, weights: np.ndarray, epochs: int, shares: np.ndarray
    ) -> None:
        self._method, self.n_iter_ = self._current_method(), epochs
        for name in _PUBLISHED:
            self.__dict__.pop(name, None)
        self._trainer.train(X, matrix, labels, weights, self._method, epochs, shares)

    def _publish(self) -> None:
        self.coef_, self.intercept_ = self._trainer.model(self._method)
        running: Any = self._trainer.normalisation() if self._method.batch_norm else (None, None)
        self.mean_, self.scale_ = running

    def _current_method(self) -> Method:
        form, penalty = objective_of(self).parts(len(self.classes_))
        if not penalty.standard:
            raise ValueError(f"Minibatch training has no step for penalty={self.penalty!r}. Use LinearSVM.")
        penalty = penalty._replace(l1=float(self.alpha * penalty.l1), l2=float(self.alpha * penalty.l2))
        batch_size = min(int(self.batch_size), 2**31)
        return Method(
            form, penalty, float(self.dropout), bool(self.batch_norm), batch_size, float(self.learning_rate)
        )

    @property
    def _training(self) -> dict[str, Any]:
        """The trainer as a model file holds it."""
        return self._trainer.state()

    @functools.cached_property
    def _trainer(self) -> Trainer:
        """A loaded model makes room for training only if it goes on."""
        return Trainer.resume(self.__dict__.pop("_training"))

    def _upgrade(self, version: int) -> None:
        self._trainer = from_version_1(self.__dict__.pop("_training"), self.batch_norm)


def _with_matrix(X: Any) -> tuple[Any, Matrix]:
    """Raises on values that would spoil a model."""
    matrix = canonical_matrix(X, scattered=True)
    if not matrix.squared_norms(slice(0, X.shape[0])).max() < LARGEST_VALUE**2:
        assert_all_finite(np.array([matrix.largest()]), input_name="X")
        raise ValueError(f"Input X has a row longer than {LARGEST_VALUE:g}. Rescale its columns.")
    return X, matrix


def _default_epochs(weights: np.ndarray) -> int:
    return int(np.clip(math.ceil(_DEFAULT_ROWS / np.count_nonzero(weights)), *_DEFAULT_EPOCHS))


def _declared(classes: Any) -> np.ndarray:
    if classes is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    declared = np.unique(classes if hasattr(classes, "dtype") else list(classes))
    if len(declared) < 2:
        raise ValueError(f"An SVM needs at least two classes, but classes is {declared.tolist()}.")
    return declared


def _positions(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's index in `classes`."""
    seen, indices = encode_labels(y)
    position = {label: k for k, label in enumerate(classes.tolist())}
    if unknown := [label for label in seen.tolist() if label not in position]:
        raise ValueError(f"y holds {unknown}, which the model's classes {classes.tolist()} do not include.")
    return np.array([position[label] for label in seen.tolist()], np.int32)[indices]
