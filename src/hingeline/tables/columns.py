"""What a column can mean. These fields are what a saved model holds, and all that prediction goes by."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from hingeline.io.batch import Batch, coded, is_filled, is_list, pc
from hingeline.io.names import Matcher, listing, loose
from hingeline.io.options import DateOrder, DecimalMark
from hingeline.tables.spellings import (
    GROUP_MARKS,
    MISSING,
    DateSpelling,
    NumberSpelling,
    as_lists,
    fits_both_marks,
)

_ROWS_PER_VALUE = 2  # unseen values that repeat are another spelling, not rare newcomers


@dataclass(frozen=True)
class _Standardised:
    """One feature, (value - mean) / scale. An empty cell counts as the mean."""

    width: ClassVar = 1
    name: str
    mean: float
    scale: float

    def feature_names(self) -> list[str]:
        return [self.name]

    def _read(self, batch: Batch, spelling: NumberSpelling | DateSpelling, option: str) -> np.ndarray:
        """The values, with NaN for empty cells. Any other cell is an error."""
        values = spelling.read(batch[self.name])
        if (unread := np.isinf(values)).any():
            raise ValueError(
                f"{batch.quote(self.name, unread.argmax())} is not {spelling}. Correct the cell, "
                f"or describe the file with {option} or --missing."
            )
        return values


@dataclass(frozen=True)
class Number(_Standardised):
    kind: ClassVar = "number"
    decimal: DecimalMark = "."
    unit: str = ""
    grouped: bool = False  # whether the other mark is known to set off thousands

    def values(self, batch: Batch) -> np.ndarray:
        mark = GROUP_MARKS[self.decimal]
        if not self.grouped and (doubtful := fits_both_marks(batch[self.name], mark)).any():
            raise ValueError(
                f"{batch.quote(self.name, doubtful.argmax())} has a {mark!r}, unlike any in training. "
                "Pass --decimal . or --decimal , to say which is this file's decimal mark."
            )
        return self._read(batch, NumberSpelling(self.decimal, self.unit), "--decimal")


@dataclass(frozen=True)
class Date(_Standardised):
    """Its values are the days since 1970."""

    kind: ClassVar = "date"
    order: DateOrder | None = None

    def values(self, batch: Batch) -> np.ndarray:
        return self._read(batch, DateSpelling(self.order), "--date-order")


@dataclass(frozen=True)
class Embedding:
    """A list of numbers, used as they are. An empty cell is all zeros."""

    kind: ClassVar = "embedding"
    name: str
    width: int

    def values(self, batch: Batch) -> np.ndarray:
        cells, filled = as_lists(batch[self.name]), is_filled(batch[self.name])
        if not filled.any():
            return np.zeros((len(batch), self.width), np.float32)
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


@dataclass(frozen=True)
class Category:
    """One feature for each level, commonest first. A value that training never saw sets none of them."""

    kind: ClassVar = "category"
    name: str
    levels: list[str]  # "" stands for an empty cell

    @property
    def width(self) -> int:
        return len(self.levels)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.levels, _level_key)

    def codes(self, batch: Batch) -> np.ndarray:
        column = coded(batch[self.name])
        levels = self._matcher.indices(column.texts)
        if len(levels) > 1 and (levels < 0).all() and len(batch) >= _ROWS_PER_VALUE * len(levels):
            warnings.warn(
                f"Training saw none of the values in column {self.name!r}, only {listing(self.levels, 5)}. "
                "The column counts for nothing here.",
                stacklevel=1,
            )
        return column.spread(levels, self._matcher.index(""))

    def features(self, batch: Batch) -> sparse.csr_array:
        known = (codes := self.codes(batch)) >= 0
        parts = np.ones(known.sum()), codes[known], np.append(0, known.cumsum())
        return sparse.csr_array(parts, (len(batch), self.width))

    def feature_names(self) -> list[str]:
        return [f"{self.name}={level or '(empty)'}" for level in self.levels]


def _level_key(text: str) -> Hashable:
    return "" if text in MISSING else loose(text)  # a data frame has null where its file had NA
