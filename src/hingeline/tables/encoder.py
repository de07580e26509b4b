"""Turn batches into features, by the meanings that training gave to the columns."""

from collections import Counter
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.io.batch import Batch, across_columns
from hingeline.io.names import listing
from hingeline.io.options import ColumnOptions
from hingeline.io.training_set import dense
from hingeline.tables.columns import Category, Column, Effect, Embedding
from hingeline.tables.scalars import Date, Number, Scalar, Time
from hingeline.tables.spellings import shows_decimal
from hingeline.tables.text import Text

KINDS: dict[str, type[Column]] = {kind.kind: kind for kind in (Number, Date, Time, Embedding, Category, Text)}

# Where fewer cells than this are non-zero, a sparse matrix is the smaller and the faster one.
DENSE_SHARE = 0.1
KNOT_ROWS = 50_000  # enough to place the quantiles
_BLOCK_VALUES = 1 << 18  # written at a time, so that they stay in the cache


@dataclass(frozen=True)
class Encoder:
    """Features come in the order of `columns`: scalars, embeddings, categories, texts. Then all the ramps."""

    columns: list[Column]
    left_out: dict[str, str]  # with the reason
    missing: tuple[str, ...] = ()  # the user's own marks of an empty cell
    dtype: str = "float64"
    # How the training file was laid out, which other files are taken to share.
    headless: tuple[tuple[str, ...], ...] = ()  # if it had no header: the names, with and without labels
    is_fasttext: bool = False  # then a line of bare text is a row
    tag_separator: str | None = None  # in the column of labels

    @cached_property
    def _starts(self) -> list[int]:
        """Of each column's features, and of the ramps."""
        return list(map(int, np.cumsum([0, *(column.width for column in self.columns)])))

    @cached_property
    def _ramped(self) -> dict[int, Scalar]:
        return {n: c for n, c in enumerate(self.columns) if isinstance(c, Scalar) and c.knots}

    @cached_property
    def owners(self) -> np.ndarray:
        """For each feature, the position of its column."""
        ramps = [n for n, column in self._ramped.items() for _ in range(column.n_ramps)]
        return np.append(np.repeat(np.arange(len(self.columns)), np.diff(self._starts)), np.array(ramps, int))

    @property
    def n_features(self) -> int:
        return len(self.owners)

    @property
    def has_ramps(self) -> bool:
        return bool(self._ramped)

    @cached_property
    def is_sparse(self) -> bool:
        """The ramps have no say, so that they can be added to the other features."""
        nonzeros = sum(column.nonzeros for column in self.columns)
        return any(isinstance(c, Text) for c in self.columns) or nonzeros < DENSE_SHARE * self._starts[-1]

    def feature_names(self) -> list[str]:
        ramps = [name for column in self._ramped.values() for name in column.ramp_names()]
        return [name for column in self.columns for name in column.feature_names()] + ramps

    def weights(self, index: int, coef: Any) -> np.ndarray:
        """The part of `coef_` that belongs to one column, as features by rows."""
        return dense(coef[:, np.flatnonzero(self.owners == index)]).T

    def effects(self, index: int, coef: Any) -> list[Effect]:
        return self.columns[index].effects(self.weights(index, coef))

    def transform(self, batch: Batch) -> Any:
        """The features of a table that training has not seen."""
        return self.adapted(batch).encode(batch)

    def adapted(self, batch: Batch, options: ColumnOptions = ColumnOptions()) -> "Encoder":  # noqa: B008
        """The encoder for the table that starts with `batch`. It warns of columns unlike training's."""
        uses = Counter(batch.own_name(column.name) for column in self.columns)
        if alike := [column.name for column in self.columns if uses[batch.own_name(column.name)] > 1]:
            raise ValueError(f"{batch.source} needs a column for each of {listing(alike)}, spelled just so.")
        batch = batch.without(missing := (*self.missing, *options.missing))
        numbers = [column for column in self.columns if isinstance(column, Number) and not options.decimal]
        marks = {name: replace(options, decimal=mark) for name, mark in _marks(numbers, batch).items()}
        columns = [column.respelled(batch, marks.get(column.name, options)) for column in self.columns]
        for column in columns:
            column.check(batch)
        is_same = missing == self.missing and all(a is b for a, b in zip(columns, self.columns, strict=True))
        return self if is_same else replace(self, columns=columns, missing=missing)

    def encode(self, batch: Batch) -> Any:
        """A C-ordered array or, if `is_sparse`, a CSR array."""
        batch = batch.without(self.missing)
        blocks = across_columns(lambda column: column.features(batch, self.dtype), self.columns, len(batch))
        blocks += [column.ramps(blocks[n][:, 0]).T for n, column in self._ramped.items()]
        return _joined(blocks, self.is_sparse, self.dtype)

    def with_ramps(self, X: Any, weights: np.ndarray | None = None) -> "Encoder":
        """This encoder with ramps between the quantiles of `X`, its features; itself if there are none."""
        scalars = [n for n, column in enumerate(self.columns) if isinstance(column, Scalar)]
        if not scalars:
            return self
        rows: Any = slice(None)
        if X.shape[0] > KNOT_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(X.shape[0], KNOT_ROWS, replace=False))
        sample, columns = dense(X[rows][:, : self._starts[len(scalars)]]), list[Any](self.columns)
        weights = None if weights is None else weights[rows]
        for n, start in zip(scalars, self._starts, strict=False):
            columns[n] = columns[n].with_knots(sample[:, start : start + 2], weights)
        ramped = replace(self, columns=columns)
        return ramped if ramped.has_ramps else self

    def add_ramps(self, X: Any) -> Any:
        """The features without ramps, followed by their ramps."""
        if not self.has_ramps:
            return X
        places = [self._starts[n] for n in self._ramped]

        def blocks(part: Any) -> list[Any]:
            z = np.ascontiguousarray(dense(part[:, places]).T)
            return [part, np.concatenate(list(map(Scalar.ramps, self._ramped.values(), z))).T]

        if sparse.issparse(X):
            return _joined(blocks(X), True, X.dtype)
        out, step = np.empty((len(X), self.n_features), X.dtype), max(_BLOCK_VALUES // self.n_features, 1024)
        parts = [slice(start, start + step) for start in range(0, len(X), step)]
        across_columns(lambda rows: np.concatenate(blocks(X[rows]), 1, out[rows]), parts, len(X))
        return out

    def described(self) -> dict[str, Any]:
        """For the model file."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {"columns": [column.described() for column in self.columns]}

    @classmethod
    def restored(cls, document: dict[str, Any]) -> "Encoder":
        columns = [KINDS[entry["kind"]].restored(entry) for entry in document["columns"]]
        return replace(cls(**document), columns=columns)


def _marks(numbers: list[Number], batch: Batch) -> dict[str, Any]:
    """The decimal marks that the table shows. Cells like 1.234 follow columns that were written alike."""
    shown = {c.name: {mark for mark in ".," if shows_decimal(batch[c.name], mark)} for c in numbers}
    alike = {mark: set().union(*(shown[c.name] for c in numbers if c.decimal == mark)) for mark in ".,"}
    found = {
        c.name: shown[c.name] or (alike[c.decimal] if c.is_settled else alike["."] | alike[","])
        for c in numbers
    }
    return {name: min(marks) for name, marks in found.items() if len(marks) == 1}


def _joined(blocks: list[Any], is_sparse: bool, dtype: Any) -> Any:
    if is_sparse:
        runs = (
            list(run) if is_csr else [np.hstack(list(run))]
            for is_csr, run in groupby(blocks, sparse.issparse)
        )
        blocks = [sparse.csr_array(block, dtype=dtype) for run in runs for block in run]
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
    out = np.empty((blocks[0].shape[0], sum(block.shape[1] for block in blocks)), dtype)
    blocks, step = list(map(dense, blocks)), max(_BLOCK_VALUES // out.shape[1], 1024)
    for start in range(0, len(out), step):
        np.concatenate([block[start : start + step] for block in blocks], 1, out[start : start + step])
    return out
