"""How well a multilabel model ranks and predicts, gathered batch by batch from sparse matrices."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

RANKS = (1, 3, 5)
RANK_FIGURES = {"precision": "precision", "recall": "recall", "ndcg": "nDCG"}  # keys, and their titles


class LabelScorecard:
    """As in extreme classification, a row without labels counts as 0 in the figures at k."""

    def __init__(self, n_labels: int, ranks: Iterable[int] = RANKS) -> None:
        self.ranks = np.unique(np.minimum(list(ranks), n_labels))
        self.rows = self.bare_rows = self.unknown = 0
        self.counts = np.zeros((3, n_labels), np.int64)  # hits, predictions and rows of each label
        self._sums = np.zeros((len(RANK_FIGURES), len(self.ranks)))

    def add(self, model: Any, X: Any, Y: sparse.csr_array, unknown: Any = 0) -> None:
        """Y has the model's columns. `unknown` counts each row's other labels, which are all missed."""
        said, depth = model.label_matrix(X), int(self.ranks[-1])
        for line, matrix in zip(self.counts, (Y.multiply(said), said, Y), strict=True):
            line += np.bincount(matrix.nonzero()[1], minlength=len(line))
        best = np.searchsorted(model.classes_, model.top_k(X, depth)[0])
        is_hit = Y[np.arange(len(best)).repeat(depth), best.ravel()].reshape(best.shape) != 0
        sizes, gains = (np.diff(Y.indptr) + unknown)[:, None], 1 / np.log2(np.arange(depth) + 2)
        hits, dcg = (np.cumsum(each, axis=1)[:, self.ranks - 1] for each in (is_hit, is_hit * gains))
        ideal = gains.cumsum()[np.clip(sizes, 1, self.ranks) - 1]
        self._sums += np.sum([hits / self.ranks, hits / np.maximum(sizes, 1), dcg / ideal], axis=1)
        self.rows += len(best)
        self.bare_rows += int(np.count_nonzero(sizes == 0))
        self.unknown += int(np.sum(unknown))

    def result(self) -> dict[str, Any]:
        """Plain values, and the array `counts`. Macro F1 is over the labels that occur or are predicted."""
        (hits, called, actual), keys = self.counts, list(map(str, self.ranks))
        both = called + actual
        commonest = np.sort(actual)[::-1].cumsum()[self.ranks - 1] / self.ranks
        at_k = dict(zip(RANK_FIGURES, self._sums, strict=True)) | {"baseline": commonest}
        return {
            "rows": self.rows,
            "rows_without_labels": self.bare_rows,
            "unknown_labels": self.unknown,
            **{
                f"{name}_at": dict(zip(keys, (sums / self.rows).tolist(), strict=True))
                for name, sums in at_k.items()
            },
            "micro_f1": float(2 * hits.sum() / max(both.sum() + self.unknown, 1)),
            "macro_f1": float(np.sum(2 * hits / np.maximum(both, 1)) / max(np.count_nonzero(both), 1)),
            "counts": self.counts,
        }


def rank_table(result: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """The head and the rows of the figures at k."""
    titles = RANK_FIGURES | {"baseline": "precision of the commonest labels"}
    rows = [[title, *(f"{x:.1%}" for x in result[f"{key}_at"].values())] for key, title in titles.items()]
    return ["", *(f"at {k}" for k in result["precision_at"])], rows


def label_advice(result: dict[str, Any], estimator: Any) -> str | None:
    _, called, actual = result["counts"].sum(axis=1)
    if 2 * called < actual and not estimator.threshold_.any():
        return (
            "The model predicts under half as many labels as the rows have. "
            "Train with --threshold f1, or predict with --top K."
        )
    return None


def commonest(result: dict[str, Any], most: int) -> Sequence[int]:
    """The numbers of the labels with the most rows."""
    return list(np.argsort(-result["counts"][2], kind="stable")[:most])
