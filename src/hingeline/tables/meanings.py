"""Decide, once and from all its cells, what each column means. docs/files.md states these rules."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from hingeline.io.batch import Batch, across_columns, coded, is_numeric
from hingeline.io.limits import MAX_CATEGORIES
from hingeline.io.names import Matcher, slips
from hingeline.io.options import ColumnOptions, DecimalMark
from hingeline.tables.columns import Category, Date, Embedding, Number
from hingeline.tables.encoder import KINDS, Column, Encoder
from hingeline.tables.spellings import GROUP_MARKS, DateSpelling, NumberSpelling
from hingeline.tables.stats import FEW, ColumnStats
from hingeline.tables.text import Vocabulary

Passes = Callable[[], Iterable[Batch]]  # each call goes through the training rows again

SENTENCE_WORDS = 5  # a column with this many words a cell is text
PHRASE_WORDS = 3  # and with this many, if its cells vary too much to be categories
MANY_PHRASES = 100
STRAY_SHARE = 0.02  # so few other cells among whole numbers are slips, not codes

MANY_VALUES = 20  # a column with no more different values than this is never an identifier

_FAR_FUTURE = 29_585  # the end of 2050, in days since 1970

_NAMES_A_ROW = re.compile(r"(^|[\W_])(?i:id|uid|uuid)$|[a-z]I[dD]$|^(?i:id[\W_]|index$|unnamed:? \d+$)")
_NAMES_A_PERSON = re.compile(r"name$|address$", re.IGNORECASE)


class TableStats:
    """The first pass over the rows. `encoder` makes up to two more, if there are categories or texts."""

    def __init__(self, first: Batch, reserved: Sequence[str], options: ColumnOptions) -> None:
        """`reserved` names the columns that are no features: the labels and the weights."""
        self.options, self.separator = options, first.separator
        self.told = _told(first, reserved, options)
        features = [name for name in first.columns if self.told.get(name) not in ("reserved", "drop")]
        self.stats = {name: ColumnStats(name, options) for name in features}
        self.seen = set(first.columns)
        self.left_out = {name: "dropped" for name, kind in self.told.items() if kind == "drop"}

    def add(self, batch: Batch, weights: np.ndarray | None) -> None:
        if not self.seen.issuperset(batch.columns):
            known = Matcher(list(self.seen))
            for name in batch.columns:
                if known.index(name) < 0:
                    self.left_out[name] = "not in the first file"
            self.seen.update(batch.columns)
        unknown = [name for name in self.stats if self.told.get(name) not in ("text", "categorical")]
        across_columns(lambda name: self.stats[name].add(batch, weights), unknown, len(batch))

    def encoder(self, passes: Passes) -> Encoder:
        kinds = {name: self._first_kind(stats) for name, stats in self.stats.items()}
        counts = _count_levels([name for name, kind in kinds.items() if kind == "category"], passes)
        kinds |= {name: self._counted_kind(name, found) for name, found in counts.items()}
        if not KINDS.keys() & kinds.values():  # with nothing else to go by, a row number is the data
            kinds |= {name: "number" for name, kind in kinds.items() if kind == "row number"}
        columns: list[Column] = [self._scaled(self.stats[name]) for name in _having(kinds, "number")]
        columns += [Embedding(name, self.stats[name].width or 0) for name in _having(kinds, "embedding")]
        columns += [_category(name, counts[name]) for name in _having(kinds, "category")]
        columns += _texts(_having(kinds, "text"), passes)
        left_out = self.left_out | {name: kind for name, kind in kinds.items() if kind not in KINDS}
        left_out |= {column.name: "no word occurs twice" for column in columns if not column.width}
        if not (columns := [column for column in columns if column.width]):
            reasons = "".join(
                f" {name!r} is left out: {reason}." for name, reason in list(left_out.items())[:10]
            )
            raise ValueError(f"No column is left to learn from.{reasons} See --text and --categorical.")
        is_single = all(c.kind in ("number", "embedding") and self.stats[c.name].is_single for c in columns)
        return Encoder(columns, left_out, tuple(self.options.missing), "float32" if is_single else "float64")

    def _first_kind(self, stats: ColumnStats) -> str:
        """A kind of column, or the reason to leave it out. A "category" still has to be counted."""
        told = self.told.get(stats.name)
        if told in ("text", "categorical"):
            return "text" if told == "text" else "category"
        if stats.width:
            return "embedding"
        if not stats.readings or not stats.best[1].count + stats.best[1].unread:
            return "empty"
        spelling, reading = stats.best
        if reading.unread:
            if told or _has_stray_cells(stats):
                raise ValueError(
                    f"{reading.first_unread} is not {spelling}, as {reading.count:,} other cells are. "
                    "Correct it or pass it to --missing, or pass the column to --categorical or --drop."
                )
            return "text" if stats.words >= SENTENCE_WORDS * (reading.count + reading.unread) else "category"
        if not told and reading.is_whole and isinstance(spelling, NumberSpelling):
            if reading.counts_rows and reading.count > MANY_VALUES:
                return "row number"
            if _NAMES_A_ROW.search(stats.name):
                return "category"
        return "number"

    def _counted_kind(self, name: str, counts: Counter[str]) -> str:
        filled = counts.total() - counts[""]
        if name not in self.told:
            is_varied = 2 * len(counts) > filled
            has_phrases = self.stats[name].words >= PHRASE_WORDS * filled
            if has_phrases and (is_varied or len(counts) > MANY_PHRASES) and not _NAMES_A_PERSON.search(name):
                return "text"
            if is_varied and len(counts) > MANY_VALUES:
                return "identifier"
        if len(counts) > MAX_CATEGORIES:
            raise ValueError(
                f"Column {name!r} is past the limit of {MAX_CATEGORIES:,} categories. See --drop."
            )
        return "category"

    def _scaled(self, stats: ColumnStats) -> Number | Date:
        spelling, reading = stats.best
        if isinstance(spelling, DateSpelling):
            if stats.is_ambiguous:
                raise ValueError(
                    f"The dates in column {stats.name!r} do not show which part is the day. Pass "
                    "--date-order dmy, mdy or ymd, or pass the column to --categorical if it holds no dates."
                )
            if stats.has_short_years and reading.high > _FAR_FUTURE:
                raise ValueError(
                    f"The years in column {stats.name!r} have two digits, and some come out past 2050, "
                    "as 68 is read as 2068. Write them with four digits, or pass the column to --drop."
                )
            return Date(stats.name, float(reading.mean), reading.scale, spelling.order)
        spelling = stats.number_spelling(self.separator, self._settled_marks)
        reading = stats.readings[spelling]
        if not math.isfinite(reading.mean + reading.scale):
            raise ValueError(f"The numbers in column {stats.name!r} are too large to standardise.")
        grouped = bool(self.options.decimal) or GROUP_MARKS[spelling.decimal] in stats.marks
        return Number(
            stats.name, float(reading.mean), reading.scale, spelling.decimal, spelling.unit, grouped
        )

    @cached_property
    def _settled_marks(self) -> list[DecimalMark]:
        settled = [stats.best for stats in self.stats.values() if len(stats.readings) == 1]
        clean = [spelling for spelling, reading in settled if not reading.unread]
        return list({spelling.decimal for spelling in clean if isinstance(spelling, NumberSpelling)})


def _told(first: Batch, reserved: Sequence[str], options: ColumnOptions) -> dict[str, str]:
    """What the user, or a data frame's types, say that columns are."""
    told: dict[str, str] = {}
    lists = {kind: getattr(options, kind) for kind in ("drop", "text", "categorical", "numeric")}
    for kind, names in {"reserved": reserved, **lists}.items():
        for name in map(first.own_name, names):
            if told.setdefault(name, kind) != kind:
                raise ValueError(f"Column {name!r} is given two roles. A column can have one.")
    marked = [name for name, kind in first.types.items() if pa.types.is_dictionary(kind)]
    return {name: "categorical" for name in marked if is_numeric(first[name].type)} | told


def _has_stray_cells(stats: ColumnStats) -> bool:
    """Whether a column is measurements with some other cells among them, and not codes like 7 and 7b."""
    spelling, reading = stats.best
    is_measured = isinstance(spelling, DateSpelling) or not reading.is_whole
    has_notes = reading.high - reading.low > MANY_VALUES and len(reading.unread_texts) <= FEW
    if reading.count <= reading.unread:
        return is_measured and has_notes and reading.count > MANY_VALUES
    is_lone = reading.unread == 1 and reading.count > MANY_VALUES
    return is_measured or has_notes or is_lone or reading.unread <= STRAY_SHARE * reading.count


def _having(kinds: dict[str, str], kind: str) -> list[str]:
    return [name for name in kinds if kinds[name] == kind]


def _count_levels(names: list[str], passes: Passes) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = {name: Counter() for name in names}
    for batch in passes() if names else ():
        for name in [name for name in names if len(counts[name]) <= MAX_CATEGORIES]:
            found = coded(batch[name]).counts()
            counts[name].update(found + Counter({"": len(batch) - found.total()}))
    return counts


def _category(name: str, counts: Counter[str]) -> Category:
    for rare, usual in slips(counts).items():
        counts[usual] += counts.pop(rare)
    return Category(name, sorted(counts, key=lambda level: (-counts[level], level)))


def _texts(names: list[str], passes: Passes) -> list[Column]:
    vocabularies = [Vocabulary(name) for name in names]
    for batch in passes() if names else ():
        for vocabulary in vocabularies:
            vocabulary.add(batch)
    return [vocabulary.column() for vocabulary in vocabularies]
