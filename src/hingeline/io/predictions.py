"""Predictions as CSV in which every text stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.io.labels import Coded
from hingeline.io.names import PLAIN_NUMBER
from hingeline.metrics import predicted

_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')  # many spreadsheets also split at semicolons and tabs
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")


def cell(text: str) -> str:
    """A text as a CSV cell. An apostrophe goes before one that a spreadsheet would run as a formula."""
    if _FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


@dataclass
class Predictions:
    estimator: Any
    names: list[str]
    scores: bool = False
    distance: bool = False
    probabilities: bool = False
    top: int = 0

    def __post_init__(self) -> None:
        if self.probabilities and not hasattr(self.estimator, "predict_proba"):
            raise ValueError("The model has no probabilities. Train it with --probability.")
        if self.distance and not hasattr(self.estimator, "distance"):
            raise ValueError(f"A {type(self.estimator).__name__} gives no distances.")
        self.top = min(self.top, len(self.names))
        self._cells = np.array([cell(name) or '""' for name in self.names], object)

    def header(self, kept: Sequence[str]) -> str:
        scores = ["score"] if len(self.names) == 2 else [f"score_{name}" for name in self.names]
        names = ["prediction", *scores * self.scores, *["distance"] * self.distance]
        names += [f"probability_{name}" for name in self.names] * self.probabilities
        names += [f"top_{rank + 1}" for rank in range(self.top)]
        names += [f"input_{name}" if name in names else name for name in kept]
        return ",".join(map(cell, names)) + "\n"

    def rows(self, X: Any, kept: Sequence[Coded]) -> str:
        scores = self.estimator.decision_function(X)
        columns = [self._cells[predicted(scores)].tolist()]
        columns += _numbers(scores) if self.scores else []
        columns += _numbers(self.estimator.distance(X)) if self.distance else []
        columns += _numbers(self.estimator.predict_proba(X)) if self.probabilities else []
        if self.top:
            by_class = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
            columns += self._cells[np.argsort(-by_class, kind="stable")[:, : self.top].T].tolist()
        columns += [
            column.spread(np.array(list(map(cell, column.texts)), object), "").tolist() for column in kept
        ]
        return "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def _numbers(values: np.ndarray) -> list[Any]:
    """Columns of numbers with all their digits."""
    return [map(repr, column) for column in values.reshape(len(values), -1).T.tolist()]
