"""The command's table pipeline as a scikit-learn classifier."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hingeline.estimators.choosing import Choices
from hingeline.estimators.explanation import Explanation, base_and_shares
from hingeline.estimators.frames import (
    in_python_words,
    labels_as_given,
    warnings_in_python_words,
    with_column,
)
from hingeline.estimators.linear_svm_cv import LinearSVMCV
from hingeline.estimators.parts import parts
from hingeline.estimators.saving import described
from hingeline.estimators.trained import train
from hingeline.io import modelfile
from hingeline.io.batch import Batch
from hingeline.io.labels import Labels
from hingeline.io.options import ColumnOptions, DateOrder, DecimalMark, ReadOptions
from hingeline.io.readers import frame_batch
from hingeline.tables.encoder import Encoder
from hingeline.tables.table_set import TableSet
from hingeline.tables.targets import Target, labels_of


def _estimator_has(method: str) -> Any:
    """Before the fit, go by the estimator that it will use."""
    return available_if(
        lambda self: hasattr(vars(self).get("estimator_") or self.estimator or LinearSVMCV(), method)
    )


@dataclass(eq=False, repr=False)
class TableSVM(ClassifierMixin, BaseEstimator):
    """A linear SVM on a pandas or Polars frame of numbers, dates, categories, texts and embeddings.

    ``fit`` decides what each column means, and prediction finds the columns by name. The methods that
    predict also take one row as a dict, or a list of such dicts. See docs/table.md.

    Parameters
    ----------
    estimator : LinearSVM, LinearSVMCV, MiniBatchSVM or MultiLabelSVM, default=LinearSVMCV()
        A ``LinearSVMCV``'s search is held to a budget of work. The others are fitted as they are given.
        A ``MultiLabelSVM`` takes a column with a list of tags in each cell, or a list of 0/1 columns' names.
    ramps : "auto", True or False
        Whether numbers get ramps, which let their effects bend. "auto" leaves that to a ``LinearSVMCV``.
    threshold : a score, "f1" or "balanced_accuracy"
        Where ``predict`` divides two classes, in place of 0. The names tune it on held-out rows.
    weight : name of the column of row weights
    group : name of a column whose rows are held out together. It is no feature
    time : name of a column of dates or numbers. Later rows are then held out, and earlier ones trained on
    text, categorical, numeric, drop : names of columns to use that way, whatever they look like
    missing : more cell values that stand for "no value"
    decimal : "." or ",", for numbers that are held as text
    date_order : "dmy", "mdy" or "ymd", for dates that do not show it
    exact_labels : whether to keep a rare label that differs from a common one only in case or spacing

    Attributes
    ----------
    estimator_ : the fitted linear model; its attributes, such as ``coef_`` and ``C_``, also show here
    held_out_ : the figures to expect on new rows, such as "accuracy" and "auc"
    summary_ : the counts of "rows", "skipped_rows" and "filled" cells; the "giveaways" among the columns
    encoder_ : its ``columns`` are the meanings, and ``left_out`` names the other columns with the reasons
    target_ : the name of the column of labels
    """

    estimator: Any = None
    _: KW_ONLY
    ramps: bool | str = "auto"
    threshold: float | str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    text: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    drop: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    exact_labels: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "TableSVM":
        """``y`` is the name of a column of ``X``, or the labels themselves. Rows without one are skipped."""
        batch, options = frame_batch(X), self._options()
        batch, target = self._with_labels(batch, y)
        given = ("weight", "sample_weight", sample_weight), ("group", "groups", groups)
        for role, argument, values in given:
            if values is not None:
                if getattr(self, role):
                    raise ValueError(
                        f"Give the {role}s as the column `{role}` or as `{argument}`, not as both."
                    )
                batch, name = with_column(batch, values, role)
                options = replace(options, **dict[str, Any]({role: name}))
        estimator = LinearSVMCV() if self.estimator is None else self.estimator
        with in_python_words(), warnings_in_python_words():
            training = TableSet([0], lambda _: [batch], target, options, keep=True, reading=self._reading())
            if isinstance(target, str) and not training.is_multilabel:
                training.labels = labels_as_given(training.labels, batch, target, X, y)
            trained = train(training, estimator, Choices(self.ramps, self.threshold))
        assert trained.encoder is not None
        self.estimator_, self.encoder_, self.summary_ = trained.estimator, trained.encoder, trained.summary
        self.target_ = target
        return self

    def transform(self, X: Any) -> Any:
        """The features that ``estimator_`` takes."""
        check_is_fitted(self)
        with in_python_words():
            return self.encoder_.transform(frame_batch(X))

    def explain(self, X: Any) -> Explanation:
        """How far each column moves each row's score from that of the mean training row."""
        features = self.transform(X)
        base, by_column = base_and_shares(self, features)
        shares, names = np.stack(list(by_column), axis=1), [column.name for column in self.encoder_.columns]
        return (
            Explanation(shares, base, names) if len(base) > 1 else Explanation(shares[..., 0], base[0], names)
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's scores for the encoded rows."""
        return self._ask("decision_function", X)

    def predict(self, X: Any) -> Any:
        """The class of each row or, with a ``MultiLabelSVM``, a list of its labels."""
        return self._ask("predict", X)

    def distance(self, X: Any) -> np.ndarray:
        """The distance to the boundary, in the units of the encoded features."""
        return self._ask("distance", X)

    def top_k(self, X: Any, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """Each row's ``k`` best classes in order, and their scores."""
        return self._ask("top_k", X, k)

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, if the estimator has ``probability=True``."""
        return self._ask("predict_proba", X)

    @_estimator_has("predict_log_proba")
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._ask("predict_log_proba", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows with a label. ``y`` is as in ``fit``."""
        truth = labels_of(*self._with_labels(frame_batch(X), y), self._reading())
        labels = Labels(self.classes_, parts(self).class_names)
        if truth.indptr is not None:
            wrong = (labels.matrix(truth) != self._ask("label_matrix", X)).sum(axis=1) + labels.unknown(truth)
            return float(np.average(wrong == 0, weights=sample_weight))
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
            "options": vars(self._options()) | {"ramps": self.ramps, "threshold": self.threshold},
            "summary": self.summary_,
            "encoder": self.encoder_.described(),
        }
        modelfile.write(path, {"estimator": described(self.estimator_), "table": table})

    @classmethod
    def of(
        cls,
        estimator: Any,
        encoder: Encoder,
        target: Target,
        options: dict[str, Any],
        summary: dict[str, Any],
    ) -> "TableSVM":
        """A fitted model, from an estimator that was trained on the encoder's features."""
        model = cls(clone(estimator), **options)
        model.estimator_, model.encoder_, model.target_, model.summary_ = estimator, encoder, target, summary
        return model

    def __getattr__(self, name: str) -> Any:
        is_fitted_state = name.endswith("_") and not name.startswith("_")
        # The estimator's n_features_in_ counts the encoded features, not the frame's columns.
        if is_fitted_state and name != "n_features_in_" and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _ask(self, method: str, X: Any, *arguments: Any) -> Any:
        features = self.transform(X)
        return getattr(self.estimator_, method)(features, *arguments)

    def _reading(self) -> ReadOptions:
        separator = self.encoder_.tag_separator if "encoder_" in vars(self) else None
        return ReadOptions(multilabel=hasattr(self.estimator, "label_matrix"), tag_separator=separator)

    def _with_labels(self, batch: Batch, y: Any) -> tuple[Batch, Target]:
        if isinstance(y, str):
            return batch, y
        if self._reading().multilabel and isinstance(y, list | tuple):
            if all(isinstance(name, str) and batch.has(name) for name in y):
                return batch, tuple(y)
            y = np.fromiter(map(list, y), object)
        return with_column(batch, y, "label")

    def _options(self) -> ColumnOptions:
        if self.decimal not in (None, ".", ",") or self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise ValueError('`decimal` is "." or ",", and `date_order` is "dmy", "mdy" or "ymd".')
        values = {field.name: getattr(self, field.name) for field in fields(ColumnOptions)}
        for name in ("text", "categorical", "numeric", "drop", "missing"):
            values[name] = (values[name],) if isinstance(values[name], str) else tuple(map(str, values[name]))
        return ColumnOptions(**values)
