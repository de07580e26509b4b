"""What the commands that apply a model to data files share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.cli.options import gathered
from hingeline.cli.terminal import counted, note, working
from hingeline.estimators.label_figures import RANKS, LabelScorecard
from hingeline.estimators.loading import load
from hingeline.estimators.parts import parts
from hingeline.io.labels import Coded, Labels
from hingeline.io.names import listing
from hingeline.io.options import ColumnOptions, ReadOptions
from hingeline.io.training_set import Stack
from hingeline.tables.inputs import Inputs, Piece

MOST_LABEL_COLUMNS = 100  # with more labels, the scores of all are never held or written


class Application:
    """A model and the files to apply it to. Whatever it has to pass over, it reports."""

    def __init__(self, given: dict[str, Any], paths: list[Path]) -> None:
        self.model = load(given["model"])
        self.estimator = copy(getattr(self.model, "estimator_", self.model))
        vars(self.estimator).pop("feature_names_in_", None)  # columns reach it already matched by name
        self.parts = parts(self.estimator)
        self.names, self.is_multilabel = self.parts.class_names, self.parts.is_multilabel
        if (threshold := given.get("threshold")) is not None:
            if not (self.is_multilabel or len(self.names) == 2) or not np.isfinite(threshold):
                raise ValueError("--threshold takes a finite score, for a two-class or multilabel model.")
            self.estimator.threshold_ = threshold
        self._labels = Labels(self.estimator.classes_, self.names)
        self.skipped = 0  # rows without a label
        self._target = given.get("target") or getattr(self.model, "target_", None)
        self._inputs = Inputs(
            paths,
            gathered(ReadOptions, given | {"multilabel": self.is_multilabel}),
            gathered(ColumnOptions, given),
            self.estimator.n_features_in_,
            min(len(self.names), MOST_LABEL_COLUMNS) if self.is_multilabel else len(self.names),
            getattr(self.model, "encoder_", None),
            getattr(self.model, "feature_names_in_", ()),
            getattr(self.model, "index_base_", 1),
        )

    def pieces(self, keep: Sequence[str] = (), target: Any = None) -> Iterator[Piece]:
        rows, inputs = 0, self._inputs
        with working("Scoring") as progress:
            for piece in inputs.pieces(target, keep):
                yield piece
                progress(rows := rows + piece.X.shape[0])
        if inputs.unseen_values:
            note(
                f"Indices up to {inputs.highest_unseen} were not seen in training and count as weight 0 "
                f"({counted(inputs.unseen_values, 'value')})."
            )

    def labelled(self) -> Iterator[tuple[Any, np.ndarray]]:
        """The features and class indices of the rows with a label; -1 is a label that the model lacks."""
        for X, column, true in self._with_labels():
            filled = np.flatnonzero(column.codes >= 0)
            self.skipped += len(true) - len(filled)
            if len(filled):
                yield (X, true) if len(filled) == len(true) else (X[filled], true[filled])

    def label_figures(self, ranks: Sequence[int] = RANKS) -> dict[str, Any]:
        """How well a multilabel model does on all the rows."""
        scorecard = LabelScorecard(len(self.names), ranks)
        for X, column, _ in self._with_labels():
            scorecard.add(self.estimator, X, self._labels.matrix(column), self._labels.unknown(column))
        return scorecard.result()

    def _with_labels(self) -> Iterator[tuple[Any, Coded, np.ndarray]]:
        """Each piece's features, its labels, and their class indices."""
        unknown, has_labels = Counter[str](), False
        for X, column, _ in self.pieces(target=self._target):
            if column is None:
                raise ValueError("Name the column of labels with --target.")
            true, has_labels = self._labels.indices(column), has_labels or bool((column.codes >= 0).any())
            if len(unknown) < 1000:
                unknown.update(Coded(column.texts, column.codes[true < 0]).counts())
            yield X, column, true
        if not has_labels:
            raise ValueError("The data has no rows with a label.")
        if self.skipped:
            note(f"Skipped {counted(self.skipped, 'row')} without a label.")
        if unknown:
            note(f"The model cannot predict these labels, which training never saw: {listing(unknown)}.")

    def known_rows(self) -> tuple[Any, np.ndarray]:
        """All rows whose label is one of the model's classes, in memory."""
        stack, labels = Stack(expected_rows=0), []
        for X, true in self.labelled():
            known = np.flatnonzero(true >= 0)
            stack.add(X[known])
            labels.append(self.estimator.classes_[true[known]])
        if not sum(map(len, labels)):
            raise ValueError("None of the data's labels is a class of the model.")
        return stack.matrix(), np.concatenate(labels)
