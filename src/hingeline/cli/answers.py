"""The columns that `predict` writes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from hingeline.cli.applying import MOST_LABEL_COLUMNS, Application
from hingeline.estimators.explanation import base_and_shares
from hingeline.io.labels import Coded
from hingeline.io.predictions import Columns
from hingeline.metrics import predicted
from hingeline.tables.inputs import Piece


@dataclass
class Answers:
    application: Application
    scores: bool
    distance: bool
    probabilities: bool
    top: int
    explain: bool
    keep: Sequence[str]

    def __post_init__(self) -> None:
        estimator = self.application.estimator
        if self.probabilities and not hasattr(estimator, "predict_proba"):
            raise ValueError("The model has no probabilities. Train it with --probability.")
        if self.distance and not hasattr(estimator, "distance"):
            raise ValueError(f"A {type(estimator).__name__} gives no distances.")
        if self.application.is_multilabel:
            if self.explain:
                raise ValueError(
                    "--explain divides one score, and a multilabel model has one for each label."
                )
            count = len(self.application.names)
            if (self.scores or self.probabilities) and not self.top and count > MOST_LABEL_COLUMNS:
                raise ValueError(
                    f"{count:,} labels are too many for a column each. Add --top K for the best."
                )
        if self.explain and not hasattr(self.application.model, "encoder_"):
            raise ValueError("--explain goes by columns, and this model was not trained on a table.")

    def batches(self) -> Iterator[Columns]:
        """At least one, so that data without rows still gets a header."""
        piece = None
        for piece in self.application.pieces(self.keep):
            yield self._columns(piece)
        if piece is None:
            X = sparse.csr_array((1, self.application.estimator.n_features_in_))
            columns = self._columns(Piece(X, None, [Coded([], np.full(1, -1))] * len(self.keep)))
            yield {name: c.part(slice(0)) if isinstance(c, Coded) else c[:0] for name, c in columns.items()}

    def _columns(self, piece: Piece) -> Columns:
        columns = (self._labels if self.application.is_multilabel else self._classes)(piece.X)
        for name, kept in zip(self.keep, piece.kept, strict=True):
            while name in columns:
                name = f"input_{name}"
            columns[name] = kept
        return columns

    def _labels(self, X: Any) -> Columns:
        estimator, names = self.application.estimator, self.application.names
        said = estimator.label_matrix(X)
        columns: Columns = {"prediction": Coded(names, said.indices, said.indptr)}
        if self.top:
            return columns | self._best(X)
        if self.scores:
            columns |= _named("score", names, estimator.decision_function(X).T)
        if self.probabilities:
            columns |= _named("probability", names, estimator.predict_proba(X).T)
        return columns

    def _classes(self, X: Any) -> Columns:
        estimator, names = self.application.estimator, self.application.names
        scores = estimator.decision_function(X)
        said = predicted(scores, getattr(estimator, "threshold_", 0.0))
        columns: Columns = {"prediction": Coded(names, said)}
        if self.scores:
            columns |= {"score": scores} if scores.ndim == 1 else _named("score", names, scores.T)
        if self.distance:
            columns["distance"] = estimator.distance(X)
        if self.probabilities:
            columns |= _named("probability", names, estimator.predict_proba(X).T)
        if self.top:
            columns |= self._best(X)
        if self.explain:
            columns |= self._shares(X, said if scores.ndim == 2 else np.zeros_like(said))
        return columns

    def _best(self, X: Any) -> Columns:
        estimator, names = self.application.estimator, self.application.names
        best, scores = estimator.top_k(X, min(self.top, len(names)))
        columns: Columns = {}
        figures: Columns = {}
        for rank, numbers in enumerate(np.searchsorted(estimator.classes_, best).T):
            used, codes = np.unique(numbers, return_inverse=True)  # the writer goes through every name
            name, score = f"top_{rank + 1}", scores[:, rank]
            columns[name], figures[f"{name}_score"] = Coded([names[k] for k in used], codes), score
            if self.probabilities and self.application.is_multilabel:
                figures[f"{name}_probability"] = expit(score / estimator.temperature_[numbers])
        return columns | figures

    def _shares(self, X: Any, outputs: np.ndarray) -> Columns:
        """Of one score in each row: with more than two classes, the predicted class's."""
        model = self.application.model
        base, by_column = base_and_shares(model, X)
        shares = (scores[np.arange(len(outputs)), outputs] for scores in by_column)
        names = [column.name for column in model.encoder_.columns]
        return {"base": base[outputs], **_named("share", names, shares)}


def _named(prefix: str, names: list[str], values: Iterable[np.ndarray]) -> Columns:
    return {f"{prefix}_{name}": column for name, column in zip(names, values, strict=True)}
