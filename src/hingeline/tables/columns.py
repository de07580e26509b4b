"""What a column can mean. Each kind encodes, saves, explains and exports itself.

The fields are what a saved model holds, and all that prediction goes by. A new field's default must encode
as the files that lack it did. `scalars.py` has numbers, dates and times, and `text.py` texts.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hingeline.io.batch import Batch, coded, emptied, is_filled, is_list, pc
from hingeline.io.names import Matcher, listing, loose
from hingeline.io.options import ColumnOptions
from hingeline.tables.spellings import MISSING, as_lists

if TYPE_CHECKING:
    from hingeline.io.onnx_graph import Graph, Value

EMPTY = "(empty)"
_ROWS_PER_VALUE = 2  # unseen values that repeat are another spelling, not rare newcomers
_UNLIKELY = 0.01


class Effect(NamedTuple):
    """What a column adds to the scores, along a curve (an array of values) or by level (a list of names)."""

    title: str
    values: Any
    scores: np.ndarray  # values by rows of `coef_`


@dataclass(frozen=True, eq=False)
class Column(ABC):
    """Methods that take `weights` get this column's features by the rows of `coef_`, its ramps last."""

    kind: ClassVar[str]
    treatment: ClassVar[str]  # for the summary
    name: str

    if TYPE_CHECKING:  # a field of some kinds

        @property
        def width(self) -> int: ...

    @abstractmethod
    def features(self, batch: Batch, dtype: str) -> Any:
        """Rows by `width`, dense or CSR."""

    @abstractmethod
    def feature_names(self) -> list[str]: ...

    @property
    def nonzeros(self) -> int:
        """About how many features a row sets."""
        return self.width

    @property
    def empty_share(self) -> float:
        """About what share of the training cells was empty."""
        return 0.0

    def effects(self, weights: np.ndarray) -> list[Effect]:
        return []

    def onnx(self, graph: "Graph", weights: np.ndarray, missing: Sequence[str]) -> "Value":
        """The column's share of the scores, from an input of its name."""
        raise NotImplementedError(f"ONNX cannot encode the {self.kind} in column {self.name!r}")

    def respelled(self, batch: Batch, options: ColumnOptions) -> Self:
        """For a file that writes this column otherwise than the training file did."""
        return self

    def check(self, batch: Batch) -> None:
        """Warn if the cells are not at all like training's."""
        name, rows = self.name, len(batch)
        if self.empty_share**rows < _UNLIKELY and not is_filled(emptied(batch[name], MISSING)).any():
            warnings.warn(f"Column {name!r} is empty in {rows:,} of {rows:,} rows.", stacklevel=1)

    def described(self) -> dict[str, Any]:
        """For the model file. Lists of texts go as arrays, which keeps them out of its header."""
        values = {"kind": self.kind} | {field.name: getattr(self, field.name) for field in fields(self)}
        return {key: np.array(v, object) if isinstance(v, list) else v for key, v in values.items()}

    @classmethod
    def restored(cls, entry: dict[str, Any]) -> Self:
        values = {key: v.tolist() if getattr(v, "dtype", None) == "O" else v for key, v in entry.items()}
        del values["kind"]
        return cls(**values)


@dataclass(frozen=True)
class Embedding(Column):
    """A list of numbers. An empty cell is all zeros."""

    kind, treatment = "embedding", "as they are"
    width: int

    def features(self, batch: Batch, dtype: str) -> np.ndarray:
        cells, filled = as_lists(batch[self.name]), is_filled(batch[self.name])
        if not filled.any():
            return np.zeros((len(batch), self.width), dtype)
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy() if is_list(cells.type) else -1
        self._refuse(batch, filled & (lengths != self.width))
        values = flat = cells.flatten().to_numpy(zero_copy_only=False).reshape(-1, self.width)
        if not filled.all():
            values = np.zeros((len(batch), self.width), flat.dtype)
            values[filled] = flat
        self._refuse(batch, ~np.isfinite(values).all(axis=1))
        return np.asarray(values)

    def _refuse(self, batch: Batch, wrong: np.ndarray) -> None:
        if wrong.any():
            raise ValueError(
                f"{batch.quote(self.name, wrong.argmax())} is not a list of {self.width} finite numbers."
            )

    def feature_names(self) -> list[str]:
        return [f"{self.name}[{n}]" for n in range(self.width)]

    def onnx(self, graph: "Graph", weights: np.ndarray, missing: Sequence[str]) -> "Value":
        return graph.input(self.name, float, self.width) @ weights


@dataclass(frozen=True)
class Category(Column):
    """One feature for each level, commonest first. A value that training never saw sets none of them."""

    kind, treatment, nonzeros = "category", "one-hot", 1
    levels: list[str]  # "" stands for an empty cell

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def empty_share(self) -> float:
        place = self._matcher.index("")
        return 0.0 if place < 0 else 1 / (place + 1)  # at most, since the levels before it are commoner

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.levels, _level_key)

    def codes(self, batch: Batch) -> np.ndarray:
        column = coded(batch[self.name])
        return column.spread(self._matcher.indices(column.texts), self._matcher.index(""))

    def features(self, batch: Batch, dtype: str) -> sparse.csr_array:
        known = (codes := self.codes(batch)) >= 0
        indices, indptr = codes[known].astype(np.int32), np.append(0, known.cumsum()).astype(np.int32)
        return sparse.csr_array((np.ones(len(indices), dtype), indices, indptr), (len(batch), self.width))

    def feature_names(self) -> list[str]:
        return [f"{self.name}={level or EMPTY}" for level in self.levels]

    def effects(self, weights: np.ndarray) -> list[Effect]:
        return [Effect(self.name, [level or EMPTY for level in self.levels], weights)]

    def check(self, batch: Batch) -> None:
        super().check(batch)
        texts = coded(batch[self.name]).texts
        if 1 < len(texts) <= len(batch) / _ROWS_PER_VALUE and all(self._matcher.index(t) < 0 for t in texts):
            warnings.warn(
                f"Training saw none of the values in column {self.name!r}, only {listing(self.levels, 5)}. "
                "The column counts for nothing here.",
                stacklevel=1,
            )

    def onnx(self, graph: "Graph", weights: np.ndarray, missing: Sequence[str]) -> "Value":
        """ONNX matches text exactly, so the usual spellings are listed. An unseen one gets a row of zeros."""
        cases = (str, str.lower, str.upper, str.title, str.capitalize)
        texts = sorted({case(level) for level in self.levels for case in cases} | {"", *MISSING, *missing})
        batch = Batch.of(pa.table({self.name: texts}), "the model", np.arange(len(texts)))
        rows = graph.input(self.name, object).apply(
            "LabelEncoder",
            domain="ai.onnx.ml",
            keys_strings=texts,
            values_int64s=self.codes(batch.without(missing)).tolist(),
            default_int64=-1,
        )
        return graph.apply("Gather", np.pad(weights, ((0, 1), (0, 0))), rows)


def _level_key(text: str) -> Hashable:
    return "" if text in MISSING else loose(text)  # a data frame has null where its file had NA
