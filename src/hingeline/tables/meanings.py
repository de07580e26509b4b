"""Decide, once and from all its cells, what each column means. docs/files.md states these rules."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from hingeline.io.batch import Batch, across_columns, coded, is_numeric
from hingeline.io.limits import MAX_CATEGORIES
from hingeline.io.names import Matcher, listing, slips
from hingeline.io.options import ColumnOptions, DecimalMark
from hingeline.tables.columns import Category, Column, Embedding
from hingeline.tables.cycles import CYCLES
from hingeline.tables.encoder import KINDS, Encoder
from hingeline.tables.scalars import Date, Number, Scalar, Time
from hingeline.tables.spellings import GROUP_MARKS, DateSpelling, NumberSpelling, TimeSpelling
from hingeline.tables.stats import FEW, MANY_VALUES, ColumnStats
from hingeline.tables.text import Vocabulary

Passes = Callable[[], Iterable[Batch]]  # each call goes through the training rows again

SENTENCE_WORDS = 5  # a column with this many words a cell is text
PHRASE_WORDS = 3  # and with this many, if it has too many values to be categories
MANY_PHRASES = 100
STRAY_SHARE = 0.02  # so few other cells among whole numbers are slips, not codes

ROWS_PER_LEVEL = 10

_LEAST_DAYS = {"hour": 0.5, "weekday": 6, "month": 180}  # in less, a cycle only repeats the trend
_FAR_FUTURE = 29_585  # the end of 2050, in days since 1970

_NAMES_A_ROW = re.compile(
    r"(^|[\W_])(?i:id|uid|uuid)$|[a-z]I[dD]$|^(?i:id[\W_]|index$|row[\W_]?names?$|unnamed:? \d+$)"
)
_NAMES_A_PLACE = re.compile(
    r"(^|[\W_])(zip|plz|fips|cep)(\d|[\W_]|$)|(zip|post|postal|pin)[\W_]?code", re.IGNORECASE
)
_NAMES_A_CODE = re.compile(r"(^|[\W_])(?i:code)$|[a-z]Code$")
_NAMES_A_MEASURE = re.compile(r"(^|[\W_])(year|age)s?([\W_]|$)", re.IGNORECASE)  # which may well count up
_LIKE_A_CODE = re.compile(r"\S*\d\S*|.{0,10}\d{4,}")


class TableStats:
    """The first pass over the rows. `encoder` makes up to two more, if there are categories or texts."""

    def __init__(self, first: Batch, reserved: Sequence[str], options: ColumnOptions) -> None:
        """`reserved` names the columns that are no features: the labels and the weights."""
        self.options, self.separator = options, first.separator
        self.told = _told(first, reserved, options)
        features = [name for name in first.columns if self.told.get(name) not in ("reserved", "drop")]
        self.stats = {name: ColumnStats(name, options) for name in features}
        self.time = ColumnStats(first.own_name(options.time), options) if options.time else None
        self.names, self.seen, self.rows = tuple(first.columns), set(first.columns), 0
        self.left_out = {name: "dropped" for name, kind in self.told.items() if kind == "drop"}
        self.left_out |= {first.own_name(options.group): "group"} if options.group else {}

    def add(self, batch: Batch, weights: np.ndarray | None) -> None:
        self.rows += len(batch)
        if self.time:  # on its own, since the column may be no feature
            self.time.add(batch, None)
        if not self.seen.issuperset(batch.columns):
            known = Matcher(list(self.seen))
            for name in batch.columns:
                if known.index(name) < 0:
                    self.left_out[name] = "not in the first file"
            self.seen.update(batch.columns)
        unknown = [name for name in self.stats if self.told.get(name) not in ("text", "categorical")]
        across_columns(lambda name: self.stats[name].add(batch, weights), unknown, len(batch))

    def encoder(self, passes: Passes) -> Encoder:
        self._refuse_stray_cells()
        kinds = {name: self._first_kind(stats) for name, stats in self.stats.items()}
        counts = _count_levels([name for name, kind in kinds.items() if kind == "category"], passes)
        kinds |= {name: self._counted_kind(name, found) for name, found in counts.items()}
        if not KINDS.keys() & kinds.values():  # with nothing else to go by, a row number is the data
            kinds |= {name: "number" for name, kind in kinds.items() if kind == "row number"}
        constant = [name for name, found in counts.items() if len(found) == 1 and name not in self.told]
        if len(constant) < sum(kind in KINDS for kind in kinds.values()):
            kinds |= dict.fromkeys(constant, "constant")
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

    def time_column(self) -> Scalar | None:
        if self.time and not (self.time.readings and self.time.best[1].count):
            raise ValueError(f"Column {self.time.name!r} holds no dates or numbers, as --time needs.")
        return self._scaled(self.time) if self.time else None

    def filled(self, encoder: Encoder) -> dict[str, int]:
        """The number of empty cells that count as the mean, in each column that has any."""
        scalars = [column for column in encoder.columns if isinstance(column, Scalar) and column.empty_share]
        return {column.name: self.rows - self.stats[column.name].best[1].count for column in scalars}

    def _refuse_stray_cells(self) -> None:
        """One message for all columns, so that one more run is enough."""
        unread = [stats for stats in self.stats.values() if stats.readings and stats.best[1].unread]
        if not (strays := [stats for stats in unread if stats.name in self.told or _has_stray_cells(stats)]):
            return
        (spelling, reading), name = strays[0].best, strays[0].name
        odd = [f"{listing(sorted(stats.best[1].unread_texts), FEW)} in {stats.name!r}" for stats in strays]
        raise ValueError(
            f"{reading.first_unread} is not {spelling}, as {reading.count:,} other cells are. The odd values "
            f"are {'; '.join(odd[:50])}. Correct them, pass each to --missing, as in "
            f"{f'{name}={min(reading.unread_texts)[:60]}'!r}, or pass the column to --categorical or --drop."
        )

    def _first_kind(self, stats: ColumnStats) -> str:
        """A kind of column, or the reason to leave it out. A "category" still has to be counted."""
        told = self.told.get(stats.name)
        if told in ("text", "categorical"):
            return "text" if told == "text" else "category"
        if stats.name == "row.names" and not told:
            return "identifier"
        if stats.width:
            return "embedding"
        if not stats.readings or not stats.best[1].count + stats.best[1].unread:
            return "empty"
        spelling, reading = stats.best
        if reading.unread:
            return "text" if stats.words >= SENTENCE_WORDS * stats.cells else "category"
        if not told and reading.is_whole and isinstance(spelling, NumberSpelling) and not spelling.unit:
            is_count = reading.counts_rows and reading.count > MANY_VALUES
            if is_count and not _NAMES_A_MEASURE.search(stats.name):
                return "row number"
            names = (_NAMES_A_ROW, _NAMES_A_PLACE, _NAMES_A_CODE)
            if stats.is_padded or any(pattern.search(stats.name) for pattern in names):
                return "category"
        return "number"

    def _counted_kind(self, name: str, counts: Counter[str]) -> str:
        filled = counts.total() - counts[""]
        if name not in self.told:
            stats, is_varied = self.stats[name], 2 * len(counts) > filled
            has_phrases = stats.words >= PHRASE_WORDS * max(stats.cells, 1)
            if has_phrases and (is_varied or len(counts) > MANY_PHRASES):
                return "text"
            if is_varied and len(counts) > MANY_VALUES:
                sample = list(islice(counts, 1000))
                are_codes = 2 * sum(bool(_LIKE_A_CODE.fullmatch(text)) for text in sample) > len(sample)
                is_identifier = (are_codes or _NAMES_A_ROW.search(name)) and not _NAMES_A_PLACE.search(name)
                return "identifier" if is_identifier else "text"  # postcodes that start alike are neighbours
        if len(counts) > MAX_CATEGORIES:
            raise ValueError(
                f"Column {name!r} is past the limit of {MAX_CATEGORIES:,} categories. See --drop."
            )
        return "category"

    def _scaled(self, stats: ColumnStats) -> Scalar:
        spelling, reading = stats.best
        if isinstance(spelling, NumberSpelling):
            spelling = stats.number_spelling(self.separator, self._settled_marks)
            reading = stats.readings[spelling]
        seen: dict[str, Any] = {key: float(getattr(reading, key)) for key in ("mean", "scale", "low", "high")}
        seen["empty_share"] = 1 - reading.count / self.rows
        if isinstance(spelling, TimeSpelling):
            return Time(stats.name, **seen, cycles=("hour",) * bool(reading.high <= 1))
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
            shown = [name for name in CYCLES if name in reading.cycles]
            cycles = tuple(name for name in shown if reading.high - reading.low >= _LEAST_DAYS[name])
            return Date(stats.name, **seen, order=spelling.order, serial=spelling.serial, cycles=cycles)
        if not math.isfinite(reading.mean + reading.scale):
            raise ValueError(f"The numbers in column {stats.name!r} are too large to standardise.")
        grouped = bool(self.options.decimal) or GROUP_MARKS[spelling.decimal] in stats.marks
        is_settled = grouped or (stats.is_text and not reading.is_whole)
        return Number(stats.name, **seen, **vars(spelling), grouped=grouped, is_settled=is_settled)

    @cached_property
    def _settled_marks(self) -> list[DecimalMark]:
        settled = [stats.best for stats in self.stats.values() if len(stats.readings) == 1 and stats.is_text]
        clean = [spelling for spelling, reading in settled if not reading.unread]
        return list({spelling.decimal for spelling in clean if isinstance(spelling, NumberSpelling)})


def _told(first: Batch, reserved: Sequence[str], options: ColumnOptions) -> dict[str, str]:
    """What the user, or a data frame's types, say that columns are."""
    told: dict[str, str] = {}
    lists = {kind: getattr(options, kind) for kind in ("drop", "text", "categorical", "numeric")}
    lists["drop"] = [*options.drop, *filter(None, [options.group])]
    for kind, names in {"reserved": reserved, **lists}.items():
        for name in map(first.own_name, names):
            if told.setdefault(name, kind) != kind:
                raise ValueError(f"Column {name!r} is given two roles. A column can have one.")
    marked = [name for name, kind in first.types.items() if pa.types.is_dictionary(kind)]
    return {name: "categorical" for name in marked if is_numeric(first[name].type)} | told


def _has_stray_cells(stats: ColumnStats) -> bool:
    """Whether a column is measurements with some other cells among them, and not codes like 7 and 7b."""
    spelling, reading = stats.best
    is_measured = not (isinstance(spelling, NumberSpelling) and reading.is_whole)
    has_notes = reading.high - reading.low > MANY_VALUES and len(reading.unread_texts) <= FEW
    if isinstance(spelling, TimeSpelling):  # among ratios or verses, or beside "noon"
        return reading.count > MANY_VALUES and len(reading.unread_texts) <= FEW
    has_levels = len(reading.levels) <= min(MANY_VALUES, reading.count / ROWS_PER_LEVEL)
    if has_levels and reading.unread * ROWS_PER_LEVEL >= reading.count:  # 0.5, 1, 2 or "some" years
        return False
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
