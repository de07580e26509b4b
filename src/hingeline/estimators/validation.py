"""From what users pass to clean arrays. Plain arrays skip scikit-learn's slow checks."""

import datetime
import sys
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from hingeline.estimators.frame_columns import frame_columns
from hingeline.estimators.sparse_structure import check_structure
from hingeline.problem.problem import class_counts

MAX_FEATURES = 2**31 - 2

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_SEVERAL_LABELS = "For several labels a row, as a 0/1 matrix or as lists, use hingeline.MultiLabelSVM."


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def check_features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X as a numeric array, ``Columns`` or a sound CSR matrix. Whoever first reads its values checks them."""
    if _is_plain(X) and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            if type(X) is not np.ndarray:
                check_structure(X)
            return X
    X = _converted(estimator, _unmasked(X, "X"), reset)
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(f"X has {X.shape[1]:,} features; the limit is {MAX_FEATURES:,}.")
    return X


def check_labels(estimator: Any, X: Any, y: Any) -> np.ndarray:
    """y as a vector of class labels, one for each row of X."""
    if type(y) is np.ndarray and y.shape == X.shape[:1] and y.dtype.kind in "biuU":
        return y
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    y = as_labels(y)
    check_consistent_length(X, y)
    if y.dtype.kind != "f" or (y != np.rint(y)).any():
        check_classification_targets(y)
    return y


def as_labels(y: Any) -> np.ndarray:
    """y as a NumPy vector. Integers and booleans stay so, also from objects or a nullable column."""
    if isinstance(y, list | tuple) and y and isinstance(y[0], _COLLECTIONS) and {*map(len, y)} != {1}:
        raise ValueError(_SEVERAL_LABELS)
    y = y if sparse.issparse(y) else np.asarray(_unmasked(y, "y"))
    if y.ndim == 2 and y.shape[1] > 1:
        raise ValueError(f"y should be a 1d array, not of shape {y.shape}. {_SEVERAL_LABELS}")
    y = column_or_1d(y, warn=True)
    if y.dtype == object:
        kinds = set(map(type, y))
        if any(issubclass(kind, _COLLECTIONS) for kind in kinds):
            raise ValueError(_SEVERAL_LABELS)
        if all(issubclass(kind, int | np.integer | np.bool_) for kind in kinds):
            return np.array(y.tolist())
        if not all(issubclass(kind, str) for kind in kinds):
            names = ", ".join(sorted(kind.__name__ for kind in kinds))
            raise ValueError(
                f"Unknown label type: y holds values of type {names}. Labels must be all integers or all "
                "strings, with none missing (None, NaN or NA)."
            )
    elif y.dtype.kind == "f":
        assert_all_finite(y, input_name="y")
    return y


def check_weights(X: Any, sample_weight: Any) -> np.ndarray:
    """A new float64 vector of row weights, which may all be zero."""
    if sample_weight is None:
        return np.ones(X.shape[0])
    weights = np.asarray(_unmasked(sample_weight, "sample_weight")).astype(np.float64)
    weights = np.full(X.shape[0], weights) if weights.ndim == 0 else weights
    if weights.shape != X.shape[:1]:
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {X.shape[0]} rows.")
    if not ((weights >= 0) & (weights < np.inf)).all():
        assert_all_finite(weights, input_name="sample_weight")
        raise ValueError("Negative values in sample_weight are not allowed.")
    return weights


def encode_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's index among them."""
    if y.dtype.kind in "iu" and int(y.max()) - (low := int(y.min())) < len(y) and abs(low) < 2**62:
        offsets = np.subtract(y, low, dtype=np.intp).astype(np.int32)  # counting is linear, unlike sorting
        present = class_counts(offsets) > 0
        indices = offsets if present.all() else kept_indices(present)[offsets]
        return (present.nonzero()[0] + low).astype(y.dtype), indices
    classes = np.sort(np.unique_values(y))
    return classes, np.searchsorted(classes, y).astype(np.int32)


def class_factors(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """What ``class_weight`` multiplies each class's rows by, given each class's total sample weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        present = totals > 0
        return np.divide(totals.sum(), present.sum() * totals, out=np.zeros(len(classes)), where=present)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so a spare key is a mistake only when some class goes unnamed.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must hold finite, non-negative numbers, not {class_weight}.")
    return factors


def weigh_classes(
    class_weight: Any, classes: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's factor, and whether it has any weight left. At least two must have."""
    factors = class_factors(class_weight, classes, totals)
    kept = totals * factors > 0
    if not kept.any():
        raise ValueError("All sample weights are zero, so there is nothing to fit.")
    if kept.sum() == 1:
        only = classes[kept].tolist()[0]
        raise ValueError(f"An SVM needs at least two classes, but only one class has any weight: {only!r}.")
    return factors, kept


def kept_indices(kept: np.ndarray) -> np.ndarray:
    """Each class's index among the kept ones; 0 for the others, whose rows have no weight."""
    return np.where(kept, kept.cumsum() - 1, 0).astype(np.int32)


def weighted_labels(
    y: np.ndarray, weights: np.ndarray, class_weight: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes that have weight, each row's index among them (0 for a row of no weight), and ``u``."""
    classes, labels = encode_labels(y)
    if class_weight is None and len(classes) > 1 and weights.min() > 0:
        return classes, labels, weights
    factors, kept = weigh_classes(class_weight, classes, np.bincount(labels, weights))
    if class_weight is not None:
        weights = weights * factors[labels]
    if not kept.all():
        labels = kept_indices(kept)[labels]
    return classes[kept], labels, weights


def _unmasked(values: Any, name: str) -> Any:
    """NumPy's conversions drop a mask, and would train on whatever lies under it."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Fill them in, or leave their rows out.")
    return values.data


def _converted(estimator: Any, X: Any, reset: bool) -> Any:
    """X through scikit-learn's checks, with what they miss."""
    if (columns := frame_columns(X)) is not None:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return columns
    if str(getattr(X, "dtype", "")) == "torch.bfloat16":  # NumPy cannot read it, except as bits
        import ml_dtypes

        X = np.asarray(X.view(sys.modules["torch"].int16)).view(ml_dtypes.bfloat16)
    if str(getattr(X, "dtype", "")) == "bfloat16":  # scikit-learn takes it for text, so it sees the bits
        X = np.asarray(X)
        return _converted(estimator, X.view(np.uint16), reset).view(X.dtype)
    if sparse.issparse(X) and X.ndim == 2:
        check_structure(X)
    try:
        checked = validate_data(estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
        if checked.dtype == object:  # as from a Polars frame of mixed types
            checked = checked.astype(np.float64)
    except (TypeError, ValueError) as error:
        if reset and (names := _text_columns(X)):
            raise ValueError(
                f"{type(estimator).__name__} takes numbers, but the columns {names} hold text or dates. "
                "hingeline.TableSVM encodes such columns."
            ) from error
        raise
    if sparse.issparse(X) and X.format == "lil":
        check_structure(checked)
    return checked


def _text_columns(X: Any) -> list[Any]:
    """The names of a frame's columns that hold strings or dates."""
    columns = ((name, np.asarray(X[name])) for name in getattr(X, "column_names", getattr(X, "columns", ())))
    return [
        name
        for name, cells in columns
        if cells.dtype.kind in "USM"
        or (cells.dtype == object and any(isinstance(cell, str | datetime.date) for cell in cells))
    ]


def _is_plain(X: Any) -> bool:
    plain_type = type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")
    return (
        plain_type
        and X.ndim == 2
        and X.dtype.kind in "fiub"
        and 0 < min(X.shape) <= max(X.shape) <= MAX_FEATURES
    )
