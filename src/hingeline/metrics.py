"""How well scores predict labels, gathered batch by batch in bounded memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# AUC needs the scores themselves. Past this many it is taken from a random sample of each class.
MAX_KEPT_SCORES = 1_000_000


def predicted(scores: np.ndarray) -> np.ndarray:
    """The class index that each row's scores stand for."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


class Scorecard:
    """Accuracy, balanced accuracy, AUC, precision, recall and the confusion matrix."""

    def __init__(self, class_names: Sequence[str]) -> None:
        self.names = list(class_names)
        self.confusion = np.zeros((len(self.names), len(self.names)), np.int64)
        self.unknown = 0
        self._random = np.random.default_rng(0)
        self._cutoff = np.ones(len(self.names))  # the share of each class's rows that is kept
        self._kept: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # class, scores, lottery number

    def add(self, true: np.ndarray, scores: np.ndarray) -> None:
        """Count a batch. `true` holds class indices, and -1 for a label that the model never saw."""
        known = true >= 0
        self.unknown += int((~known).sum())
        true, scores = true[known], scores[known]
        np.add.at(self.confusion, (true, predicted(scores)), 1)
        lottery = self._random.random(len(true))
        drawn = lottery < self._cutoff[true]
        self._kept.append((true[drawn], scores[drawn], lottery[drawn]))
        if sum(batch[1].size for batch in self._kept) > MAX_KEPT_SCORES:
            self._thin()

    def result(self) -> dict[str, Any]:
        """The figures as plain values. A row with an unknown label counts as wrong in `accuracy`."""
        hits, actual, called = self.confusion.diagonal(), self.confusion.sum(1), self.confusion.sum(0)
        rows = int(actual.sum()) + self.unknown
        present = actual > 0
        return {
            "rows": rows,
            "accuracy": _share(hits.sum(), rows),
            "baseline": _share(actual.max(), rows),
            "balanced_accuracy": _share((hits[present] / actual[present]).sum(), present.sum()),
            "auc": self._auc(actual) if present.sum() > 1 else None,
            "unknown_labels": self.unknown,
            "per_class": [
                {"label": name, "precision": _share(hit, calls), "recall": _share(hit, size), "rows": size}
                for name, hit, calls, size in zip(self.names, hits, called, actual.tolist(), strict=True)
            ],
            "labels": self.names,
            "confusion": self.confusion.tolist(),
        }

    def _thin(self) -> None:
        """Keep each class's lowest lottery numbers: a uniform sample that spares the rare classes."""
        true, scores, lottery = map(np.concatenate, zip(*self._kept, strict=True))
        quota = max(1, MAX_KEPT_SCORES // (2 * scores[0].size * len(self.names)))
        order = np.lexsort((lottery, true))
        rank = np.arange(len(order)) - np.searchsorted(true[order], true[order])
        keep, first_out = order[rank < quota], order[rank == quota]
        self._cutoff[true[first_out]] = lottery[first_out]
        self._kept = [(true[keep], scores[keep], lottery[keep])]

    def _auc(self, actual: np.ndarray) -> float:
        """With more than two classes, the mean over classes of each one against the rest."""
        from sklearn.metrics import roc_auc_score  # slow to import, and predict does without

        true, scores, _ = map(np.concatenate, zip(*self._kept, strict=True))
        weight = actual[true] / np.bincount(true)[true]
        if scores.ndim == 1:
            return float(roc_auc_score(true, scores, sample_weight=weight))
        areas = [roc_auc_score(true == k, scores[:, k], sample_weight=weight) for k in np.unique(true)]
        return float(np.mean(areas))


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
