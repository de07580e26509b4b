"""Turn batches into features, by the meanings that training gave to the columns."""

from collections import Counter
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from hingeline.io.batch import Batch, across_columns
from hingeline.io.names import listing
from hingeline.io.options import ColumnOptions
from hingeline.tables.columns import Category, Date, Embedding, Number
from hingeline.tables.text import Text

Column = Number | Date | Embedding | Category | Text
KINDS: dict[str, type[Column]] = {kind.kind: kind for kind in (Number, Date, Embedding, Category, Text)}

# Where fewer cells than this are non-zero, a sparse matrix is the smaller and the faster one.
DENSE_SHARE = 0.1


@dataclass(frozen=True)
class Encoder:
    """Features come in the order of `columns`: numbers and dates, embeddings, categories, texts."""

    columns: list[Column]
    left_out: dict[str, str]  # with the reason
    missing: tuple[str, ...] = ()  # the user's own marks of an empty cell
    dtype: str = "float64"
    fills_gaps: bool = True  # False for a bare estimator's columns, whose means are unknown

    @property
    def n_features(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def is_sparse(self) -> bool:
        filled = sum(1 if isinstance(column, Category) else column.width for column in self.columns)
        return bool(self._of(Text)) or filled < DENSE_SHARE * self.n_features

    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names()]

    def transform(self, batch: Batch) -> Any:
        """A C-ordered array or, if `is_sparse`, a CSR array."""
        self._check_names(batch)
        join = self._join_sparse if self.is_sparse else self._join_dense
        if not len(batch):
            return join([np.empty((0, self.n_features))], 0)
        batch = batch.without(self.missing)
        blocks = [self._numbers(batch)] if self._of(Number | Date) else []
        blocks += [column.values(batch) for column in self._of(Embedding)]
        blocks += [column.features(batch) for column in self._of(Category)]
        return join(
            blocks + [half for column in self._of(Text) for half in column.features(batch)], len(batch)
        )

    def respelled(self, options: ColumnOptions) -> "Encoder":
        """For a file that writes its numbers, dates or gaps otherwise than the training file did."""

        def changed(column: Column) -> Column:
            if isinstance(column, Number):
                return replace(column, decimal=options.decimal, grouped=True) if options.decimal else column
            return (
                replace(column, order=options.date_order or column.order)
                if isinstance(column, Date)
                else column
            )

        return replace(
            self, columns=list(map(changed, self.columns)), missing=(*self.missing, *options.missing)
        )

    def described(self) -> dict[str, Any]:
        """For the model file. Lists of texts go as arrays, which keeps them out of its header."""
        columns = [
            {"kind": column.kind, **_converted(_fields(column), list, _array)} for column in self.columns
        ]
        return {"columns": columns, "left_out": self.left_out, "missing": self.missing, "dtype": self.dtype}

    @classmethod
    def restored(cls, document: dict[str, Any]) -> "Encoder":
        entries = [_converted(entry, np.ndarray, _texts) for entry in document["columns"]]
        return cls(**{**document, "columns": [KINDS[entry.pop("kind")](**entry) for entry in entries]})

    def _of(self, kind: Any) -> list[Any]:
        return [column for column in self.columns if isinstance(column, kind)]

    def _check_names(self, batch: Batch) -> None:
        uses = Counter(batch.own_name(column.name) for column in self.columns)
        if alike := [column.name for column in self.columns if uses[batch.own_name(column.name)] > 1]:
            raise ValueError(f"{batch.source} needs a column for each of {listing(alike)}, spelled just so.")

    def _numbers(self, batch: Batch) -> np.ndarray:
        columns = across_columns(lambda column: column.values(batch), self._of(Number | Date), len(batch))
        mean, scale = np.array([(c.mean, c.scale) for c in self._of(Number | Date)], self.dtype).T
        values = (np.array(columns, self.dtype).T - mean) / scale
        gaps = np.isnan(values)
        if not self.fills_gaps and gaps.any():
            row, column = np.argwhere(gaps)[0]
            raise ValueError(
                f"{batch.where(row)}: the model needs a number in {self.columns[column].name!r}."
            )
        values[gaps] = 0
        return values

    def _join_dense(self, blocks: list[Any], rows: int) -> np.ndarray:
        arrays = [block.toarray() if sparse.issparse(block) else block for block in blocks]
        return np.concatenate(arrays, axis=1, out=np.empty((rows, self.n_features), self.dtype))

    def _join_sparse(self, blocks: list[Any], rows: int) -> sparse.csr_array:
        return sparse.hstack([sparse.csr_array(block, dtype=self.dtype) for block in blocks], format="csr")


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _converted(entry: dict[str, Any], kind: type, convert: Any) -> dict[str, Any]:
    return {key: convert(value) if isinstance(value, kind) else value for key, value in entry.items()}


def _array(texts: list[str]) -> np.ndarray:
    return np.array(texts, object)


def _texts(array: np.ndarray) -> Any:
    return array.tolist() if array.dtype == object else array
