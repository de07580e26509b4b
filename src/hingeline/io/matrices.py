"""Files that hold a ready matrix: LIBSVM and .npz."""

from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse

from hingeline.io import libsvm, npz
from hingeline.io.files import format_of
from hingeline.io.labels import Coded, Labels
from hingeline.io.limits import check_classes, check_labels, check_model_size
from hingeline.io.names import PLAIN_NUMBER
from hingeline.io.options import ReadOptions
from hingeline.io.training_set import Encoded, Progress, Stack, TrainingSet, csr_of


def matrix_blocks(path: Path, options: ReadOptions) -> Iterator[tuple[Any, Coded]]:
    """Sparse blocks from LIBSVM, where index i is column i, and dense ones from .npz."""
    if format_of(path, options) == "npz":
        return npz.blocks(path)
    return ((block.X, block.labels) for block in libsvm.blocks(path, options.multilabel))


def aligned(X: Any, n_features: int, index_base: int, path: Path) -> tuple[Any, np.ndarray]:
    """A block, changed in place to have a model's columns; and the indices past them, which are dropped."""
    if not issparse(X):
        if X.shape[1] != n_features:
            raise ValueError(f"{path} has {X.shape[1]:,} features, where {n_features:,} are expected.")
        return X, np.empty(0, int)
    if X.indices.min(initial=index_base) < index_base:
        raise ValueError(
            f"{path} has the index 0, but the model counts its features from 1. If only this file counts "
            "from 0, pass --index-base 0. If the training file did too, train again with that option."
        )
    end = n_features + index_base
    unseen = X.indices[X.indices >= end] if X.shape[1] > end else np.empty(0, int)
    X = X[:, :end] if len(unseen) else X
    X.indices -= index_base
    return csr_of(X.data, X.indices, X.indptr, n_features), unseen


def _refuse_lone_list(path: Path) -> None:
    """One row with several labels may be a slip. Reading the file as classes finds its line."""
    try:
        deque(() if libsvm.counts_of(path) else libsvm.blocks(path, multilabel=False), maxlen=0)
    except ValueError as error:
        raise ValueError(f"{error} No other row has several: correct it, or pass --multilabel.") from None


class MatrixSet(TrainingSet):
    def __init__(self, paths: list[Path], options: ReadOptions, keep: bool, progress: Progress) -> None:
        """The index base is 0 if any shard has an index 0. `keep` saves `whole` a second reading."""
        self.options, self.rows, self.skipped = options, dict.fromkeys(paths, 0), 0
        self.is_sparse = format_of(paths[0], options) == "libsvm"
        self._stack: Stack | None = None
        self._kept_labels: list[Coded] = []
        self._counts: Counter[str] = Counter()
        self._width, self._has_index_0, self.dtype = 0, False, "float32"
        unlabelled = dict.fromkeys(paths, 0)
        several: Counter[Path] = Counter()  # rows with more than one label
        for path in paths:
            if (format_of(path, options) == "libsvm") != self.is_sparse:
                raise ValueError(f"{paths[0]} and {path} have different formats.")
            if self.is_sparse and (counts := libsvm.counts_of(path)):
                check_model_size(counts.features, 1)
                check_labels(counts.labels, str(path))
                self._width, self._has_index_0 = max(self._width, counts.features), True
            for X, labels in matrix_blocks(path, options):
                self._scan(path, X, labels, keep)
                unlabelled[path] += int((labels.codes < 0).sum())
                if labels.indptr is not None and (found := np.count_nonzero(np.diff(labels.indptr) > 1)):
                    several[path] += int(found)
                progress(sum(self.rows.values()))
        if options.multilabel is None and several.total() == 1:
            _refuse_lone_list(*several)
        if not self.is_multilabel:  # where a row without labels is a row like any other
            self.rows = {path: rows - unlabelled[path] for path, rows in self.rows.items()}
            self.skipped = sum(unlabelled.values())
        self._conclude(str(paths[0]) if len(paths) == 1 else "The data")

    def batches(self, shard: Path) -> Iterator[Encoded]:
        for X, labels in matrix_blocks(shard, self.options):
            yield self._encoded(X, [labels], shard)

    def attributes(self) -> dict[str, Any]:
        return super().attributes() | ({"index_base_": self.index_base} if self.is_sparse else {})

    def whole(self) -> Encoded:
        if self._stack is None:
            return super().whole()
        stack, labels, self._stack, self._kept_labels = self._stack, self._kept_labels, None, []
        return self._encoded(stack.matrix(), labels, next(iter(self.rows)))

    def _encoded(self, X: Any, labels: list[Coded], path: Path) -> Encoded:
        X, _ = aligned(X.astype(self.dtype, copy=False), self.n_features, self.index_base, path)
        rows = Encoded(X, self._y(labels), None)
        if not self.skipped:
            return rows
        return rows.part(np.flatnonzero(np.concatenate([part.codes for part in labels]) >= 0))

    def _scan(self, path: Path, X: Any, labels: Coded, keep: bool) -> None:
        self._counts.update(labels.counts())
        self.is_multilabel |= labels.indptr is not None
        (check_classes if self.options.multilabel is False else check_labels)(len(self._counts), str(path))
        self.rows[path] += X.shape[0]
        self.dtype = np.promote_types(self.dtype, X.dtype).name
        if not self.is_sparse:
            self._width = self._width or X.shape[1]
            aligned(X, self._width, 0, path)  # refuses another width
            return
        self._width = max(self._width, X.shape[1])
        self._has_index_0 = self._has_index_0 or not X.indices.all()
        if keep:
            if self._stack is None:
                blocks = 1 + sum(shard.stat().st_size for shard in self.rows) / libsvm.BLOCK_BYTES
                self._stack = Stack(expected_rows=X.shape[0] * blocks)
            self._stack.add(X)
            self._kept_labels.append(labels)

    def _conclude(self, source: str) -> None:
        if self.is_multilabel:
            self.labels = Labels.from_tags(self._counts, source)
        elif all(map(PLAIN_NUMBER.fullmatch, self._counts)):
            self.labels = Labels.from_numbers(self._counts, source)
        else:
            self.labels = Labels.from_texts(self._counts, source, exact=True)
        if self._has_index_0 and self.options.index_base == 1:
            raise ValueError(f"{source} has the index 0, so it does not count its features from 1.")
        self.index_base = int(self.is_sparse and not self._has_index_0 and self.options.index_base != 0)
        self.n_features = self._width - self.index_base
        if not self.n_features:
            raise ValueError(f"{source} has labels, but no features.")
        check_model_size(self.n_features, 1 if self.is_multilabel else len(self.labels.names))
