"""The ways in which a table writes numbers and dates. A spelling is strict: what does not fit is unread."""

import functools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from hingeline.io.batch import as_text, coded, emptied, is_numeric, is_text, pc
from hingeline.io.options import DateOrder, DecimalMark

UNREAD = math.inf  # a cell that holds something else; NaN stands for an empty one
_NO_VALUE = (
    *("NA", "N/A", "NaN", "NaT", "null", "none", "<NA>", "\\N", "?", "-", "--", "."),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
MISSING = frozenset(case(mark) for mark in _NO_VALUE for case in (str, str.lower, str.upper, str.title))

GROUP_MARKS: dict[str, DecimalMark] = {".": ",", ",": "."}  # by the decimal mark

SERIAL_DAYS, _SERIAL_1970 = (10_000, 73_050), 25_569  # 1927 to 2099, as spreadsheets count days

COMPACT_DAY = re.compile(r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)$")

_LONGEST = 48  # bytes in a number or a date
_POWERS = {"[Kk]": "e3", "(MM|M|mn|m)": "e6", "(B|[Bb]n|b)": "e9", "T": "e12"}
_MULTIPLE = re.compile(rf"(?<=\d) ?({'|'.join(_POWERS)})(?= ?\W?$)")
_TIME = (
    r"^(?P<hour>\d{1,3})[:.h](?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)?"
    r" ?(?i:(?P<half>[ap])\.?m\.?)?$"
)
_UNIT = re.compile(
    r"[-+(\u2212]?([$€£¥₹]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD) ?[-(\d][\d.,' ]*\)?"
    r"|[-+(\u2212]?\d[\d.,' ]*([%$€£¥₹]|°[CF]?|[^\W\d_]{1,4}|(?<= )[^\W\d_]{1,8}(?:/[^\W\d_]{1,4})?[23]?)\)?"
)

_LIST = re.compile(r"\[\s*([-+.\deE]+[,\s]+){2}[^\]]+\]")  # three or more, since [0, 10] is an interval
_WRAPPER = r"(np|numpy)\.\w+\(|^(array|tensor)\(|, dtype=[\w.]+|\)"  # as Python prints arrays and their items
_CUT_LIST = re.compile(
    r"\[\s*([-+.\deE]+[,\s]+)*(\.\.\.|\u2026)[-+.\deE,\s]*\]|\[([-+.\deE]+[,\s]+){3}[^\]]*\.\.\."
)
_DAY_AND_CLOCK = (
    r"^(?P<day>.+?)(?:[T, ]+(?P<clock>\d\d?:\d\d)(?::(?P<second>[0-6]\d)(?:[.,]\d+)?)? ?(?P<zone>.*))?$"
)
_CLEAR_DAYS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y")
_ORDERED_DAYS = {
    None: (),
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_CLOCKS = ("%H:%M", "%H:%M%z", "%I:%M%p")


@dataclass(frozen=True)
class NumberSpelling:
    decimal: DecimalMark = "."
    unit: str = ""  # a currency sign, % or a unit that may stand beside the digits
    multiples: bool = False  # whether K, M and B stand for thousands, millions and billions

    def read(self, cells: pa.Array) -> np.ndarray:
        if is_numeric(cells.type):
            return np.asarray(cells.to_numpy(zero_copy_only=False))
        cells = emptied(as_text(cells), MISSING)
        cells = cells if self.decimal == "." else _swapped_marks(cells)
        if (numbers := _cast(cells, pa.float64())) is None:
            return _by_distinct_cell(cells, self._read_formatted)
        return np.asarray(numbers.to_numpy(zero_copy_only=False))

    def _read_formatted(self, cells: pa.Array) -> np.ndarray:
        """Units, grouped thousands, and the minus signs of typographers and accountants."""
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
        if self.unit:
            cells = pc.replace_substring_regex(cells, f" ?{re.escape(self.unit)} ?", "", max_replacements=1)
        cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
        for suffix, power in _POWERS.items() if self.multiples else ():
            cells = pc.replace_substring_regex(cells, f" ?{suffix}$", power)
        whole = r"\d+|[1-9]\d{0,2}(,\d\d)*([, '\x{2019}]\d{3})+"
        fits = pc.match_substring_regex(cells, rf"^[+-]?(({whole})(\.\d*)?|\.\d+)([eE][+-]?\d+)?$")
        digits = pc.replace_substring_regex(pc.if_else(fits, cells, None), r"^\+|[, '\x{2019}]", "")
        return np.asarray(digits.cast(pa.float64()).fill_null(UNREAD).to_numpy())

    def __str__(self) -> str:
        return f"a finite number with a decimal {'point' if self.decimal == '.' else 'comma'}"


@dataclass(frozen=True)
class DateSpelling:
    order: DateOrder | None = None  # None reads only dates that can have one meaning
    century: int | None = None  # the middle of the years that two digits stand for; None for 1969 to 2068
    serial: bool = False  # whether numbers are read, as a spreadsheet's days

    def read(self, cells: pa.Array) -> np.ndarray:
        """Days since 1970 in UTC, to the second. A time without a zone is taken as it stands."""
        if self.serial and not pa.types.is_timestamp(cells.type):
            numbers = NumberSpelling("," if holds_mark(cells, ",") else ".").read(cells)
            fits = (numbers >= SERIAL_DAYS[0]) & (numbers <= SERIAL_DAYS[1])
            days = np.rint((numbers.astype(float) - _SERIAL_1970) * 86400) / 86400
            return np.where(fits, days, replace(self, serial=False).read(cells))
        if not pa.types.is_timestamp(cells.type):
            cells = emptied(as_text(cells), MISSING)
            if (moments := _cast(cells, pa.timestamp("us"))) is None:
                return _by_distinct_cell(cells, self._read_text)
            cells = moments
        seconds = cells.cast(pa.timestamp("s", cells.type.tz), safe=False).cast(pa.int64())
        return np.asarray(seconds.to_numpy(zero_copy_only=False) / 86400)

    def _read_text(self, cells: pa.Array) -> np.ndarray:
        # A million timestamps have few different days and minutes, so strptime has little to do.
        day, clock, second, zone = pc.extract_regex(cells, _DAY_AND_CLOCK).flatten()
        day = pc.replace_substring_regex(day, COMPACT_DAY.pattern, r"\1 \2 \3")
        days = coded(pc.replace_substring_regex(day, "[-/., ]+", " "))
        zone = pc.replace_substring_regex(zone, "^(UTC|GMT)$", "Z")
        zone = pc.replace_substring_regex(zone, r"^(?:UTC|GMT)([+-])(\d)$", r"\10\2")
        zone = pc.replace_substring_regex(zone, "^(UTC|GMT)", "")
        zone = pc.replace_substring_regex(zone, r"^([+-]\d\d)$", r"\1:00")
        clocks = coded(pc.binary_join_element_wise(clock, zone, pa.scalar("", clock.type)))
        formats = _ORDERED_DAYS[self.order] + _CLEAR_DAYS + _MONTHS
        midnight = [_seconds(text, formats, self.century) for text in days.texts]
        since = [_seconds(text, _CLOCKS) - _seconds("1900", ("%Y",)) if text else 0 for text in clocks.texts]
        seconds = pc.utf8_lpad(second, 1, "0").cast(pa.int64()).fill_null(0).to_numpy()
        return np.asarray((days.spread(midnight, UNREAD) + clocks.spread(since, UNREAD) + seconds) / 86400)

    def __str__(self) -> str:
        return f"a date in {self.order} order" if self.order else "a date like 2024-01-31"


@dataclass(frozen=True)
class TimeSpelling:
    def read(self, cells: pa.Array) -> np.ndarray:
        """Days since midnight, to the second."""
        return _by_distinct_cell(emptied(as_text(cells), MISSING), self._read_text)

    def _read_text(self, cells: pa.Array) -> np.ndarray:
        *clock, half = pc.extract_regex(cells, _TIME).flatten()
        hour, minute, second = (
            pc.utf8_lpad(part, 1, "0").cast(pa.float64()).to_numpy(False) for part in clock
        )
        half = pc.utf8_lower(half).to_numpy(False)
        hour = np.where((half == "") | (hour > 12), hour, hour % 12 + 12 * (half == "p"))
        return np.asarray(np.nan_to_num((3600 * hour + 60 * minute + second) / 86400, nan=UNREAD))

    def __str__(self) -> str:
        return "a time like 16:45"


Spelling = NumberSpelling | DateSpelling | TimeSpelling


def as_lists(cells: pa.Array) -> pa.Array:
    """Cells like `[0.1, 0.2, 0.3]`, which is how CSV holds an embedding, as lists. Others are unchanged."""
    first = _first_unwrapped(cells)
    if not _LIST.fullmatch(first):
        return cells
    bare = pc.replace_substring_regex(cells, _WRAPPER, "") if holds_mark(cells, ")") else cells
    numbers = _cast(pc.split_pattern_regex(pc.utf8_trim(bare, "[] \n"), r"[,\s]+"), pa.list_(pa.float64()))
    return cells if numbers is None else numbers


def is_cut_list(cells: pa.Array) -> bool:
    """Whether the cells are like `[0.1 0.2 ... 0.9]`, which is how NumPy prints a long array."""
    return bool(_CUT_LIST.fullmatch(_first_unwrapped(cells)))


def _first_unwrapped(cells: pa.Array) -> str:
    return re.sub(_WRAPPER, "", pc.first(cells).as_py() or "") if is_text(cells.type) else ""


def holds_mark(cells: pa.Array, mark: str) -> bool:
    return is_text(cells.type) and bool(pc.any(pc.match_substring(cells, mark)).as_py())


def fits_both_marks(cells: pa.Array, mark: str) -> np.ndarray:
    """Which cells are like 1.234, where `mark` may be the decimal mark or set off thousands."""
    if not holds_mark(cells, mark):
        return np.zeros(len(cells), bool)
    fits = pc.match_substring_regex(cells, rf"^[^\d.,]*[1-9]\d{{0,2}}[{mark}]\d{{3}}($|[^\d.,][^.,]*$)")
    return np.asarray(fits.fill_null(False).to_numpy(zero_copy_only=False))


def shows_decimal(cells: pa.Array, mark: str) -> bool:
    """Whether some cell has `mark` where it cannot set off thousands."""
    last = rf"^[^{mark}]*[{mark}](\d\d?|\d{{4,}})($|[^\d.,][^.,]*$)"
    first = rf"^[^\d.,]*(0?|\d{{4,}}|\d+[^\d{mark}][^{mark}]*\d)[{mark}]\d+[^.,]*$"
    return holds_mark(cells, mark) and pc.any(pc.match_substring_regex(cells, f"{last}|{first}")).as_py()


def lacks_percent(cells: pa.Array, values: np.ndarray) -> np.ndarray:
    has_sign = pc.match_substring_regex(as_text(cells), "[%\uff05]").fill_null(True).to_numpy(False)
    return np.asarray(~has_sign & (np.abs(values) > 0))


def currency_of(cells: pa.Array) -> str:
    first = pc.first(cells).as_py() if is_text(cells.type) else None
    return next((sign for sign in "$€£¥₹" if sign in (first or "")), "")


def usual_unit(texts: list[str]) -> tuple[str, bool]:
    """The unit that stands beside most of these numbers, if one does, and whether they are like $1.3M."""
    texts = [unicodedata.normalize("NFKC", text[: _LONGEST + 1]) for text in texts]
    suffixes = {match[1].upper() for text in texts if (match := _MULTIPLE.search(text))}
    bare = [_MULTIPLE.sub("", text) for text in texts]
    unit = _unit(bare)
    # One suffix alone may be kelvins or metres.
    if len(suffixes) + bool(unit) > 1 and not any(
        re.search(r"[^\W\d]", text.replace(unit, "")) for text in bare
    ):
        return unit, True
    return _unit(texts), False


def _unit(texts: list[str]) -> str:
    units = Counter(match[1] or match[2] for match in map(_UNIT.fullmatch, texts) if match)
    return next((unit for unit, count in units.most_common(1) if 2 * count > len(texts)), "")


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The quick way, for cells that are all in their plainest form."""
    with suppress(pa.ArrowInvalid):
        cells[:16].cast(kind)  # a cast that fails on every cell is slow
        return cells.cast(kind)
    return None


def _swapped_marks(cells: pa.Array) -> pa.Array:
    for old, new in ((".", "\x01"), (",", "."), ("\x01", ",")):
        cells = pc.replace_substring(cells, old, new)
    return cells


def _by_distinct_cell(cells: pa.Array, read: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    short = pc.if_else(pc.greater(pc.binary_length(cells), _LONGEST), "long", cells).dictionary_encode()
    return np.asarray(np.append(read(short.dictionary), math.nan)[short.indices.fill_null(-1).to_numpy()])


@functools.lru_cache(maxsize=1 << 17)
def _seconds(text: str, formats: tuple[str, ...], century: int | None = None) -> float:
    for form in formats:
        with suppress(ValueError):
            moment = datetime.strptime(text, form)
            if century and "%y" in form:
                moment = moment.replace(year=moment.year + 100 * round((century - moment.year) / 100))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return UNREAD
