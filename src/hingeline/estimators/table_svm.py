"""The command's table pipeline as a scikit-learn classifier."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hingeline.estimators.linear_svm import LinearSVM
from hingeline.estimators.parts import parts
from hingeline.estimators.saving import described
from hingeline.io import modelfile
from hingeline.io.batch import Batch, coded
from hingeline.io.labels import Labels
from hingeline.io.names import Matcher
from hingeline.io.options import ColumnOptions, DateOrder, DecimalMark
from hingeline.io.readers import frame_batch
from hingeline.tables.encoder import Encoder
from hingeline.tables.table_set import TableSet

_SHARED = frozenset(
    {"classes_", "coef_", "intercept_", "objective_", "gap_", "converged_", "n_iter_", "report_"}
)


class TableSVM(ClassifierMixin, BaseEstimator):
    """A linear SVM on a pandas or Polars frame of numbers, dates, categories, texts and embeddings.

    ``fit`` decides what each column means, and prediction finds the columns by name.

    Parameters
    ----------
    estimator : LinearSVM, LinearSVMCV or MiniBatchSVM, default=LinearSVM()
    weight : name of the column of row weights
    text, categorical, numeric, drop : names of columns to use that way, whatever they look like
    missing : more cell values that stand for "no value"
    decimal : "." or ",", for numbers that are held as text
    date_order : "dmy", "mdy" or "ymd", for dates that do not show it
    exact_labels : whether to keep a rare label that differs from a common one only in case or spacing

    Attributes
    ----------
    estimator_ : the fitted linear model; its ``classes_``, ``coef_`` and certificate also show here
    encoder_ : its ``columns`` are the meanings, and ``left_out`` names the other columns with the reasons
    target_ : the name of the column of labels
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        weight: str | None = None,
        group: str | None = None,
        time: str | None = None,
        text: Sequence[str] = (),
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        drop: Sequence[str] = (),
        missing: Sequence[str] = (),
        decimal: DecimalMark | None = None,
        date_order: DateOrder | None = None,
        exact_labels: bool = False,
    ) -> None:
        self.estimator = estimator
        self.weight = weight
        self.group = group
        self.time = time
        self.text = text
        self.categorical = categorical
        self.numeric = numeric
        self.drop = drop
        self.missing = missing
        self.decimal = decimal
        self.date_order = date_order
        self.exact_labels = exact_labels

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "TableSVM":
        """``y`` is the name of a column of ``X``, or the labels themselves. Rows without one are skipped."""
        batch, options = frame_batch(X), self._options()
        batch, target = (batch, y) if isinstance(y, str) else _with_column(batch, y, "label")
        if sample_weight is not None:
            if self.weight:
                raise ValueError(
                    "Give the weights as the column `weight` or as `sample_weight`, not as both."
                )
            batch, weight = _with_column(batch, sample_weight, "sample_weight")
            options = replace(options, weight=weight)
        training = TableSet([0], lambda _: [batch], target, options, keep=True)
        training.labels = _as_given(training.labels, batch, target, X, y)
        features, labels, weights = training.whole()
        estimator = LinearSVM() if self.estimator is None else clone(self.estimator)
        self.estimator_ = estimator.fit(features, labels, sample_weight=weights)
        self.encoder_, self.target_ = training.encoder, target
        return self

    def transform(self, X: Any) -> Any:
        """The features that ``estimator_`` takes."""
        check_is_fitted(self)
        return self.encoder_.transform(frame_batch(X))

    def decision_function(self, X: Any) -> np.ndarray:
        return self._ask("decision_function", X)

    def predict(self, X: Any) -> np.ndarray:
        return self._ask("predict", X)

    def distance(self, X: Any) -> np.ndarray:
        """The distance to the boundary, in the units of the encoded features."""
        return self._ask("distance", X)

    @available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._ask("predict_proba", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows with a label. ``y`` is as in ``fit``."""
        truth = coded(frame_batch(X)[y] if isinstance(y, str) else frame_batch({"y": y})["y"])
        labels = Labels(self.classes_, parts(self).class_names)
        right = labels.indices(truth) == np.searchsorted(self.classes_, self.predict(X))
        weights = np.asarray(1.0 if sample_weight is None else sample_weight) * (truth.codes >= 0)
        return float(np.average(right, weights=weights))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each column of ``coef_``."""
        check_is_fitted(self)
        return np.array(self.encoder_.feature_names(), object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the encoding and the linear model to one file, which ``hingeline.load`` opens."""
        check_is_fitted(self)
        table = {
            "target": self.target_,
            "options": vars(self._options()),
            "encoder": self.encoder_.described(),
        }
        modelfile.write(path, {"estimator": described(self.estimator_), "table": table})

    @classmethod
    def of(cls, estimator: Any, encoder: Encoder, target: str, options: dict[str, Any]) -> "TableSVM":
        """A fitted model, from an estimator that was trained on the encoder's features."""
        model = cls(clone(estimator), **options)
        model.estimator_, model.encoder_, model.target_ = estimator, encoder, target
        return model

    def __getattr__(self, name: str) -> Any:
        if name in _SHARED and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _ask(self, method: str, X: Any) -> np.ndarray:
        features = self.transform(X)
        return np.asarray(getattr(self.estimator_, method)(features))

    def _options(self) -> ColumnOptions:
        if self.decimal not in (None, ".", ",") or self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise ValueError('`decimal` is "." or ",", and `date_order` is "dmy", "mdy" or "ymd".')
        values = {field.name: getattr(self, field.name) for field in fields(ColumnOptions)}
        for name in ("text", "categorical", "numeric", "drop", "missing"):
            values[name] = (values[name],) if isinstance(values[name], str) else tuple(map(str, values[name]))
        return ColumnOptions(**values)


def _as_given(labels: Labels, batch: Batch, target: str, X: Any, y: Any) -> Labels:
    """Classes with the user's own values, so that predictions compare equal to them."""
    if isinstance(y, str):
        columns = list(getattr(X, "column_names", None) or getattr(X, "columns", X))
        place = Matcher([str(column).strip() for column in columns]).index(batch.own_name(target))
        if place < 0:  # a field of a struct
            return labels
        y = X[columns[place]]
    found, firsts = np.unique(labels.indices(coded(batch[target])), return_index=True)
    given = np.asarray(y, dtype=object)[firsts[found >= 0]].tolist()
    if len(set(map(type, given))) > 1:
        return labels
    values = np.array(given)
    is_whole = values.dtype.kind == "f" and bool((values == np.rint(values)).all())
    return Labels(values, labels.names) if values.dtype.kind in "biuU" or is_whole else labels


def _with_column(batch: Batch, values: Any, role: str) -> tuple[Batch, str]:
    """The batch with the labels or the weights as a column, and its name.

    A series that the frame still holds takes that column's place, so that it does not become a feature.
    """
    if np.ndim(values) != 1:
        raise ValueError(f"The {role}s must be one-dimensional, and these have the shape {np.shape(values)}.")
    if len(values) != len(batch):
        raise ValueError(f"The data frame has {len(batch):,} rows, and needs one {role} for each.")
    own = getattr(values, "name", None)
    name = own.strip() if isinstance(own, str) and own.strip() else role
    added = frame_batch({name: values})
    while batch.has(name) and not (own and batch.columns.get(name) == added.columns.get(name)):
        added = frame_batch({(name := name + "'"): values})
    return replace(batch, columns=batch.columns | added.columns, types=batch.types | added.types), name
