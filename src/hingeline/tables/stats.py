"""The evidence about one column, gathered from every batch in bounded memory."""

import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
import pyarrow as pa

from hingeline.io.batch import Batch, as_text, emptied, is_filled, is_list, is_numeric, is_text, pc
from hingeline.io.options import ColumnOptions, DateOrder, DecimalMark
from hingeline.tables import cycles
from hingeline.tables.spellings import (
    COMPACT_DAY,
    GROUP_MARKS,
    MISSING,
    DateSpelling,
    NumberSpelling,
    Spelling,
    TimeSpelling,
    as_lists,
    holds_mark,
    is_cut_list,
    usual_unit,
)

MANY_VALUES = 20  # a column with no more different values than this is never an identifier
FEW = 10  # different cells that can be notes among measurements, such as "unknown" and "<0.1"

_SPAN_OF_ROW_NUMBERS = 3  # a training part keeps at least a third of the rows
_SINGLE = (pa.float16(), pa.float32(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16())
_PLAIN = re.compile(r"(-?\d+(\.\d+)?([eE][+-]?\d+)?\n)+", re.ASCII)
_SHOWS_A_POINT = re.compile(r"\.(?!\d{3}\b)|\b0\.")  # one that cannot set off thousands
_LIKE_A_DATE = re.compile(r"(\d{1,4}|[A-Za-z]{3,9})[-/., ]+(\d\d?|[A-Za-z]{3,9})[-/., ]+\d{1,4}(?!\d)")
_LIKE_A_MONTH = re.compile(
    r"(19|20)\d\d[-/](0[1-9]|1[0-2])|(0?[1-9]|1[0-2])/(19|20)\d\d|[JFMASOND][a-z]{2,8}[- ](19|20)\d\d"
)
_LIKE_A_TIME = re.compile(r"\d{1,3}:[0-5]\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)?", re.IGNORECASE)
_PADDED_CODE = re.compile(r"^0\d{3,}$", re.MULTILINE)
_NAMES_A_DATE = re.compile(
    r"(^|[\W_])(?i:date|datetime|timestamp)([\W_]|$)|Date|^(?i:day|when)$|[ _](?i:at|on)$"
)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_LONG_YEAR = re.compile(r"[^:]*\d{4}")
# Chinese, Japanese and Thai put no spaces between words, which are about two characters long.
_WORD_BREAK = r"\s+|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}"


@dataclass
class Reading:
    """What a column holds if it is read in one spelling."""

    count: int = 0
    weight: float = 0.0
    mean: float = 0.0  # weighted, like the squares
    squares: float = 0.0  # of the distances from the mean
    total: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    is_whole: bool = True
    digest: int = 0  # tells whether two spellings gave the same values
    rises: bool = True  # whether each value is above the last
    cycles: set[str] = field(default_factory=set)  # that its dates show
    levels: set[float] = field(default_factory=set)  # the different values, until there are many
    unread: int = 0
    first_unread: str = ""
    unread_texts: set[str] = field(default_factory=set)

    def add(self, values: np.ndarray, weights: np.ndarray | None) -> None:
        """Merge in finite values, by Chan's update of the mean and the squares."""
        if not len(values):
            return
        values = values.astype(np.float64)
        weight = len(values) if weights is None else weights.sum()
        if len(self.levels) <= MANY_VALUES:
            self.levels.update(np.unique(values)[: MANY_VALUES + 1].tolist())
        self.rises = self.rises and values[0] > self.high and bool((np.diff(values) > 0).all())
        self.count, self.weight = self.count + len(values), self.weight + weight
        self.low, self.high = min(self.low, values.min()), max(self.high, values.max())
        self.is_whole = self.is_whole and bool((values == np.rint(values)).all())
        with np.errstate(over="ignore", invalid="ignore"):  # refused later, with the column's name
            total = values.sum()
            mean = (total if weights is None else (weights * values).sum()) / weight
            values -= mean
            squares = np.einsum("i,i", values, values if weights is None else weights * values)
            self.squares += squares + (mean - self.mean) ** 2 * (weight * (1 - weight / self.weight))
            self.mean += (mean - self.mean) * (weight / self.weight)
            self.total += total

    @property
    def scale(self) -> float:
        if self.low == self.high:
            return 1.0
        return math.sqrt(self.squares / self.weight) or float(self.high - self.low)  # tiny squares underflow

    @property
    def counts_rows(self) -> bool:
        """Whether whole values are n, n + 1, n + 2... in any order, or count up with few gaps."""
        span = self.high - self.low + 1
        is_run = span == self.count and 2 * self.total == self.count * (self.low + self.high)
        return is_run or (self.rises and span <= _SPAN_OF_ROW_NUMBERS * self.count)


class ColumnStats:
    def __init__(self, name: str, options: ColumnOptions) -> None:
        self.name, self.options = name, options
        self.words = self.cells = 0  # of the cells that were not all numbers or dates
        self.is_padded = False  # whether it is like 02134
        self.is_text = self.has_short_years = False
        self.marks: set[str] = set()  # of '.' and ',', those seen where they might set off thousands
        self.width: int | None = None  # of an embedding
        self.is_single = True  # whether float32 holds the values as the source does
        self.readings: dict[Spelling, Reading] = {}  # the spellings that fit best so far, the plainest first

    def add(self, batch: Batch, weights: np.ndarray | None) -> None:
        cells = batch[self.name] if self.readings else as_lists(batch[self.name])
        if cells.null_count == len(cells):
            return
        self.is_text |= is_text(cells.type)
        self.is_single &= (cells.type.value_type if is_list(cells.type) else cells.type) in _SINGLE
        if is_list(cells.type):
            self.width = self.width or pc.max(pc.list_value_length(cells)).as_py()
            return
        if not self.readings:
            if is_cut_list(cells):
                raise ValueError(
                    f"{batch.quote(self.name, is_filled(cells).argmax())} is a list whose values were lost: "
                    "'...' stands in their place. Save the table as Parquet, or with its arrays as lists."
                )
            self.readings = {spelling: Reading() for spelling in self._spellings(cells)}
        for spelling, reading in self.readings.items():
            self._read(batch, values := spelling.read(cells), weights, reading)
            if isinstance(spelling, DateSpelling) and len(reading.cycles) < len(cycles.CYCLES):
                reading.cycles |= cycles.shown(values[np.isfinite(values)])
        fewest = min((reading.unread for reading in self.readings.values()), default=0)
        self.readings = {key: reading for key, reading in self.readings.items() if reading.unread == fewest}
        marks = {GROUP_MARKS[key.decimal] for key in self.readings if isinstance(key, NumberSpelling)}
        self.marks |= {mark for mark in marks - self.marks if holds_mark(cells, mark)}
        if fewest:
            texts, counts = as_text(cells).drop_null().value_counts().flatten()
            words = pc.count_substring_regex(texts, _WORD_BREAK).to_numpy() + 1
            self.words += int(words @ counts.to_numpy())
            self.cells += len(cells) - cells.null_count

    @property
    def best(self) -> tuple[Spelling, Reading]:
        return next(iter(self.readings.items()))

    @property
    def is_ambiguous(self) -> bool:
        """Whether spellings that fit equally well give different values."""
        sort = type(self.best[0])
        return len({reading.digest for key, reading in self.readings.items() if type(key) is sort}) > 1

    def number_spelling(self, separator: str | None, settled: Sequence[str] = ()) -> NumberSpelling:
        """A column that fits both decimal marks, as 7 or 1.234 does, follows what others `settled`."""
        fitting = {str(key.decimal): key for key in self.readings if isinstance(key, NumberSpelling)}
        if len(fitting) < 2:
            return next(iter(fitting.values()), NumberSpelling())
        if len(settled) == 1:
            return fitting[settled[0]]
        point, comma = (self.readings[fitting[mark]] for mark in ".,")
        # 1.234 is what it seems, except in a file with semicolons; 1,234 is never clear.
        if self.is_ambiguous and (separator == ";" or point.is_whole > comma.is_whole):
            raise ValueError(
                f"Column {self.name!r} has numbers like 1.234 or 1,234, which can be read in two ways. "
                "Pass --decimal . or --decimal , to say which is the decimal mark."
            )
        return fitting["."]

    def _spellings(self, cells: pa.Array) -> list[Spelling]:
        """Those worth trying. None while the column has shown only gaps."""
        if pa.types.is_timestamp(cells.type):
            return [DateSpelling()]
        if _NAMES_A_DATE.search(self.name) and len(first := emptied(cells, MISSING).drop_null()[:1000]):
            if _are_serial_days(first):
                return [DateSpelling(serial=True), NumberSpelling()]
            if all(COMPACT_DAY.match(text or "") for text in as_text(first).to_pylist()):
                return [DateSpelling(), NumberSpelling()]
        if is_numeric(cells.type):
            return [NumberSpelling()]
        present = emptied(cells, MISSING).drop_null()
        sample = present.take(np.arange(0, len(present), len(present) // 64 + 1)).to_pylist()
        if not sample:
            return []
        lines = "\n".join(sample) + "\n"
        if _SHOWS_A_POINT.search(lines) and _PLAIN.fullmatch(lines):  # the usual case, with nothing to try
            return [NumberSpelling(self.options.decimal or ".")]
        mark, order = self.options.decimal, self.options.date_order
        marks = [mark] if mark else get_args(DecimalMark)
        orders = [order] if order else [None, *get_args(DateOrder)]
        has_dates = 2 * sum(bool(_LIKE_A_DATE.match(text)) for text in sample) > len(sample)
        self.has_short_years = has_dates and not any(_LONG_YEAR.match(text) for text in sample)
        has_dates = has_dates or all(map(_LIKE_A_MONTH.fullmatch, sample))
        if 2 * sum(bool(_LIKE_A_TIME.fullmatch(text)) for text in sample) > len(sample):
            return [TimeSpelling()]
        self.is_padded = bool(_PADDED_CODE.search(lines)) and len(set(map(len, sample))) == 1
        unit = usual_unit(sample)
        if has_dates and all(":" in text or _ISO_DAY.fullmatch(text) for text in sample):
            marks = []  # no number looks like these
        return [*(NumberSpelling(mark, *unit) for mark in marks), *map(DateSpelling, orders * has_dates)]

    def _read(self, batch: Batch, values: np.ndarray, weights: np.ndarray | None, reading: Reading) -> None:
        if len(self.readings) > 1:
            reading.digest = zlib.crc32(values.tobytes(), reading.digest)
        finite = np.isfinite(values)
        if finite.all():
            return reading.add(values, weights)
        reading.add(values[finite], None if weights is None else weights[finite])
        if len(unread := np.flatnonzero(np.isinf(values))):
            reading.unread += len(unread)
            reading.first_unread = reading.first_unread or batch.quote(self.name, unread[0])
            if len(reading.unread_texts) <= FEW:
                texts = as_text(batch[self.name].take(unread)).unique()
                reading.unread_texts.update(texts[: FEW + 1].to_pylist())


def _are_serial_days(cells: pa.Array) -> bool:
    """Whether the cells are numbers that a spreadsheet would show as dates since 1970."""
    days = DateSpelling(serial=True).read(cells)
    days = days[~np.isnan(days)]
    return bool(
        len(days) and (np.isfinite(days) & (days > 0)).all() and np.isinf(DateSpelling().read(cells)).any()
    )
