"""What the commands that apply a model to data files share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from hingeline.cli.options import gathered
from hingeline.cli.terminal import counted, note, working
from hingeline.estimators.loading import load
from hingeline.estimators.parts import parts
from hingeline.io.labels import Labels
from hingeline.io.names import listing
from hingeline.io.options import ColumnOptions, ReadOptions
from hingeline.io.training_set import Stack
from hingeline.tables.inputs import Inputs, Piece


class Application:
    """A model and the files to apply it to. Whatever it has to pass over, it reports."""

    def __init__(self, given: dict[str, Any], paths: list[Path]) -> None:
        self.model = load(given["model"])
        self.estimator = copy(getattr(self.model, "estimator_", self.model))
        vars(self.estimator).pop("feature_names_in_", None)  # columns reach it already matched by name
        self.names = parts(self.estimator).class_names
        if (threshold := given.get("threshold")) is not None:
            if len(self.names) != 2 or not np.isfinite(threshold):
                raise ValueError("--threshold takes a finite score, for a model of two classes.")
            self.estimator.threshold_ = threshold
        self.skipped = 0  # rows without a label
        self._target = given.get("target") or getattr(self.model, "target_", None)
        self._inputs = Inputs(
            paths,
            gathered(ReadOptions, given),
            gathered(ColumnOptions, given),
            self.estimator.n_features_in_,
            len(self.names),
            getattr(self.model, "encoder_", None),
            getattr(self.model, "feature_names_in_", ()),
            getattr(self.model, "index_base_", 1),
        )

    def pieces(self, keep: Sequence[str] = (), target: str | None = None) -> Iterator[Piece]:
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
        labels, rows = Labels(self.estimator.classes_, self.names), 0
        unknown: Counter[str] = Counter()
        for X, column, _ in self.pieces(target=self._target):
            if column is None:
                raise ValueError("Name the column of labels with --target.")
            true, filled = labels.indices(column), np.flatnonzero(column.codes >= 0)
            rows, self.skipped = rows + len(filled), self.skipped + len(true) - len(filled)
            if len(unknown) < 1000:
                unknown.update(column.part(true < 0).counts())
            if len(filled):
                yield (X, true) if len(filled) == len(true) else (X[filled], true[filled])
        if not rows:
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
