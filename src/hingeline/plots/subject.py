"""What a plot needs to know of a model and its data, whichever kind of model it is."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from hingeline.estimators.parts import Parts, parts
from hingeline.plots.style import plain


def subject(model: Any, feature_names: Sequence[Any] | None = None) -> Parts:
    """The fitted model's parts, with the caller's names for the features if there are any."""
    check_is_fitted(model)
    found = parts(model)
    if feature_names is None:
        return found
    if len(feature_names) != (width := found.estimator.coef_.shape[1]):
        raise ValueError(f"The model has {width} features, but feature_names has {len(feature_names)}.")
    return found._replace(feature_names=list(feature_names))


def encoded(model: Any, X: Any) -> Any:
    """X as the linear model takes it. A table model encodes a data frame; an array is encoded already."""
    is_table = hasattr(model, "encoder_") and not (isinstance(X, np.ndarray) or sparse.issparse(X))
    return model.transform(X) if is_table else X


def column_labels(model: Parts, columns: Iterable[int]) -> list[str]:
    names = model.feature_names
    first = getattr(model.estimator, "index_base_", 0)  # as the LIBSVM file numbered them
    return [f"x{first + column}" if names is None else plain(names[column]) for column in columns]


def class_numbers(model: Parts, labels: Any) -> np.ndarray:
    """The position of each label in ``classes_``."""
    position = {label: number for number, label in enumerate(model.estimator.classes_.tolist())}
    try:
        return np.array([position[label] for label in np.ravel(labels).tolist()], dtype=np.intp)
    except KeyError as error:
        raise ValueError(f"The label {error.args[0]!r} is not one of the model's classes.") from None
