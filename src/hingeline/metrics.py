"""How well scores predict labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

# AUC needs the scores themselves. Past this many it is taken from a random sample of each class.
MAX_KEPT_SCORES = 1_000_000
THRESHOLD_GOALS = ("f1", "balanced_accuracy")
_CURVE_POINTS = 200


def predicted(scores: np.ndarray, threshold: float = 0.0) -> np.ndarray:
    """The class index that each row's scores stand for. The threshold is for two classes."""
    return (scores > threshold).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def leads(scores: np.ndarray) -> np.ndarray:
    """Each class's score less the best of the others."""
    top = np.partition(scores, -2, axis=-1)
    best, second = top[..., -1:], top[..., -2:-1]
    return scores - np.where(scores == best, second, best)


def rarer_class(sizes: np.ndarray) -> int:
    """Of two classes, the one that F1 and the precision-recall curve are about."""
    return int(sizes[1] <= sizes[0])


class Ranking(NamedTuple):
    """What lies at or above each distinct score, from the highest down."""

    scores: np.ndarray
    hits: np.ndarray  # the weight of the positive rows
    false_alarms: np.ndarray  # and of the others

    @classmethod
    def of(cls, positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> "Ranking":
        order = np.argsort(-scores)
        scores, positive, weight = scores[order], positive[order], 1.0 if weights is None else weights[order]
        ends = np.append(np.flatnonzero(scores[1:] != scores[:-1]), len(scores) - 1)
        return cls(scores[ends], np.cumsum(weight * positive)[ends], np.cumsum(weight * ~positive)[ends])

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def false_alarm_rate(self) -> np.ndarray:
        return self.false_alarms / self.false_alarms[-1]

    @property
    def precision(self) -> np.ndarray:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def auc(self) -> float:
        return float(np.trapezoid(np.append(0, self.recall), np.append(0, self.false_alarm_rate)))


def auc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float | None:
    """With more than two classes, the mean of each one against the rest. None if the rows have one class."""
    if len(present := np.unique(labels)) < 2:
        return None
    if scores.ndim == 1:
        return Ranking.of(labels == 1, scores, weights).auc
    return float(np.mean([Ranking.of(labels == k, scores[:, k], weights).auc for k in present]))


def merit(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """The mean of accuracy and AUC, by which a search compares models.

    On imbalanced classes accuracy is the same for good and useless models, and AUC alone does not see where
    the boundary lies. With more than two classes each is ranked by its lead, and counts by its weight.
    """
    accuracy, sizes = np.average(predicted(scores) == labels, weights=weights), np.bincount(labels, weights)
    if len(present := sizes.nonzero()[0]) < 2:
        return float(accuracy)
    ranked = {1: scores} if scores.ndim == 1 else dict(zip(present, leads(scores).T[present], strict=True))
    areas = [Ranking.of(labels == k, lead, weights).auc for k, lead in ranked.items()]
    return float(accuracy + np.average(areas, weights=sizes[list(ranked)])) / 2


def best_threshold(labels: np.ndarray, scores: np.ndarray, goal: str, positive: int) -> float:
    """The cut between two neighbouring scores with the best balanced accuracy, or F1 of class `positive`."""
    sign = 1.0 if positive else -1.0
    ranking = Ranking.of(labels == positive, sign * scores.astype(np.float64))
    if len(ranking.scores) < 2 or not (ranking.hits[-1] and ranking.false_alarms[-1]):
        return 0.0
    if goal == "f1":
        values = ranking.hits / (ranking.hits + ranking.false_alarms + ranking.hits[-1])
    else:
        values = ranking.recall - ranking.false_alarm_rate
    best = values[:-1].argmax()
    return sign * float(ranking.scores[best : best + 2].mean())


def curves(
    labels: np.ndarray, scores: np.ndarray, positive: int, weights: np.ndarray | None = None
) -> dict[str, list[float]]:
    """Points of the ROC and the precision-recall curve of class `positive`, of two."""
    ranking = Ranking.of(labels == positive, scores if positive else -scores, weights)
    along = ranking.recall + ranking.false_alarm_rate
    points = np.unique(np.searchsorted(along, np.linspace(0, 2, _CURVE_POINTS)))
    names = "recall", "precision", "false_alarm_rate"
    return {name: getattr(ranking, name)[points].round(5).tolist() for name in names}


def from_confusion(confusion: np.ndarray, positive: int | None = None, unknown: int = 0) -> dict[str, Any]:
    """The figures that need only counts. The `unknown` rows, of labels that the model lacks, are wrong.

    F1 is that of class `positive`, by default the rarer; with more than two classes, the mean over them.
    """
    hits, actual, called = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    rows, present = int(actual.sum()) + unknown, actual > 0
    f1s = [_share(2 * hit, both) for hit, both in zip(hits, actual + called, strict=True)]
    if len(hits) == 2:
        f1 = f1s[rarer_class(actual) if positive is None else positive]
    else:
        f1 = _share(sum(filter(None, f1s)), np.count_nonzero(actual + called))
    return {
        "rows": rows,
        "accuracy": _share(hits.sum(), rows),
        "baseline": _share(actual.max(), rows),
        "balanced_accuracy": _share((hits[present] / actual[present]).sum(), present.sum()),
        "f1": f1,
    }


def per_class(confusion: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
    return per_label(np.array([confusion.diagonal(), confusion.sum(0), confusion.sum(1)]), names)


def per_label(counts: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
    """`counts` has three rows: each label's hits, its predictions, and the rows that have it."""
    return [
        {
            "label": name,
            "precision": _share(hits, calls),
            "recall": _share(hits, size),
            "f1": _share(2 * hits, calls + size),
            "rows": size,
        }
        for name, hits, calls, size in zip(names, *counts.tolist(), strict=True)
    ]


class Scorecard:
    """All the figures, gathered batch by batch in bounded memory."""

    def __init__(
        self, class_names: Sequence[str], threshold: float = 0.0, positive: int | None = None
    ) -> None:
        self.names, self.threshold, self.positive = list(class_names), threshold, positive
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
        np.add.at(self.confusion, (true, predicted(scores, self.threshold)), 1)
        lottery = self._random.random(len(true))
        drawn = lottery < self._cutoff[true]
        self._kept.append((true[drawn], scores[drawn], lottery[drawn]))
        if sum(batch[1].size for batch in self._kept) > MAX_KEPT_SCORES:
            self._thin()

    def result(self) -> dict[str, Any]:
        """The figures as plain values."""
        true, scores, _ = map(np.concatenate, zip(*self._kept, strict=True))
        actual, is_binary = self.confusion.sum(1), len(self.names) == 2
        weights = actual[true] / np.bincount(true)[true]
        positive = rarer_class(actual) if self.positive is None else self.positive
        return from_confusion(self.confusion, positive, self.unknown) | {
            "auc": auc(true, scores, weights),
            "positive": self.names[positive] if is_binary else None,
            "threshold": self.threshold if is_binary else None,
            "unknown_labels": self.unknown,
            "per_class": per_class(self.confusion, self.names),
            "labels": self.names,
            "confusion": self.confusion.tolist(),
            "curves": curves(true, scores, positive, weights) if is_binary and actual.all() else None,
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


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
