"""What a plot needs to know of a model and its data, whichever kind of model it is."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from hingeline.estimators.base import dense_coef
from hingeline.estimators.parts import Parts, parts
from hingeline.metrics import per_class
from hingeline.plots.style import plain


def subject(model: Any, feature_names: Sequence[Any] | None = None, multilabel: bool = False) -> Parts:
    """The fitted model's parts, with the caller's names for the features if there are any.

    Only a plot that takes `multilabel` models gets one, and its weights may then be sparse.
    """
    check_is_fitted(model)
    found = parts(model[-1] if isinstance(model, Pipeline) else model)
    if found.is_multilabel and not multilabel:
        raise ValueError("This plot is for a model of one class a row. For many labels, use plots.features.")
    if sparse.issparse(found.estimator.coef_) and not found.is_multilabel:
        found = found._replace(estimator=copy(found.estimator))
        found.estimator.coef_ = dense_coef(found.estimator)
    if feature_names is None:
        return found
    if len(feature_names) != (width := found.estimator.coef_.shape[1]):
        raise ValueError(f"The model has {width} features, but feature_names has {len(feature_names)}.")
    return found._replace(feature_names=list(feature_names))


def encoded(model: Any, X: Any) -> Any:
    """X as the linear model takes it. A table model encodes a data frame; an array is encoded already."""
    if isinstance(model, Pipeline):
        return encoded(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    is_table = hasattr(model, "encoder_") and not (isinstance(X, np.ndarray) or sparse.issparse(X))
    return model.transform(X) if is_table else X


def quality(model: Any, X: Any = None, y: Any = None) -> dict[str, Any] | None:
    """A `Scorecard`'s result on these rows, or else on those that training held out, if any."""
    whole = subject(model)
    if (X is None) != (y is None):
        raise ValueError("Pass X and y together, or neither.")
    if X is not None:
        scores, scorecard = whole.estimator.decision_function(encoded(model, X)), whole.scorecard()
        check_consistent_length(scores, y)
        scorecard.add(class_numbers(whole, y), scores)
        return scorecard.result()
    if not (held_out := getattr(whole.estimator, "held_out_", None)):
        return None
    return dict(held_out) | {
        "labels": whole.class_names,
        "positive": None if held_out["positive"] is None else whole.class_names[held_out["positive"]],
        "threshold": getattr(whole.estimator, "threshold_", 0.0),
        "per_class": per_class(held_out["confusion"], whole.class_names),
    }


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
