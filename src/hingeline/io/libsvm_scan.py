"""The compiled scanner of LIBSVM text: `labels [qid:n] index:value ... [# comment]`, a row to a line.

The text must end with a line feed. No loop over single bytes passes it, so none needs a bounds check.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from hingeline.io.limits import MAX_FEATURES
from hingeline.jit import inline, kernel

OK, BAD_LABEL, BAD_PAIR, BAD_VALUE, INDEX_TOO_LARGE = range(5)

TAB, LF, CR, SPACE, HASH, PLUS, COMMA, MINUS, POINT, ZERO, COLON = b"\t\n\r #+,-.0:"
LOWER_D, LOWER_E, LOWER_I, LOWER_Q, UPPER_E = b"deiqE"

_FULL = np.uint64(10**18)  # one more digit still fits in 64 bits
_FULL_FOR_EIGHT = np.uint64(10**11)
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_LEAST_POWER, _GREATEST_POWER = -342, 308  # beyond them, 19 digits give 0 or infinity


def _power_of_ten(power: int) -> tuple[int, int, int]:
    """The leading 128 bits of 10**power, rounded down, and the power of two of the last of them."""
    scaled = 10**power << 2048 if power >= 0 else (1 << 2048) // 10**-power
    dropped = scaled.bit_length() - 128
    return *divmod(scaled >> dropped, 1 << 64), dropped - 2048


_POWERS = [_power_of_ten(power) for power in range(_LEAST_POWER, _GREATEST_POWER + 1)]
_POWER_WORDS = np.array([entry[:2] for entry in _POWERS], np.uint64)
_POWER_SHIFTS = np.array([entry[2] for entry in _POWERS])


class Buffers(NamedTuple):
    """Room for the scanner's output. A row takes at least 2 bytes of text, and a pair 4."""

    labels: np.ndarray  # NaN for a row without one, and infinity for one with several
    starts: np.ndarray  # where each row begins in the text
    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def for_text(cls, size: int) -> "Buffers":
        rows, pairs = size // 2 + 1, size // 4 + 1
        offsets = [np.empty(length, np.int32) for length in (rows, rows + 1, pairs)]
        return cls(np.empty(rows), offsets[0], offsets[1], offsets[2], np.empty(pairs))


@inline
def _byte(text: np.ndarray, at: int) -> int:
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]  # unsigned: no wrap-around test


@inline
def _is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@inline
def _ends_row(byte: int) -> bool:
    return (byte == LF) | (byte == CR) | (byte == HASH)


@inline
def _ends_token(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB) | _ends_row(byte)


@inline
def _skip_blanks(text: np.ndarray, at: int) -> int:
    while _byte(text, at) == SPACE or _byte(text, at) == TAB:
        at += 1
    return at


@inline
def _high_word(a: np.uint64, b: np.uint64) -> np.uint64:
    """The upper half of the 128-bit product."""
    half, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
    middle = (a >> half) * (b & mask) + ((a & mask) * (b & mask) >> half)
    other = (a & mask) * (b >> half) + (middle & mask)
    return (a >> half) * (b >> half) + (middle >> half) + (other >> half)


@inline
def _nearest_float(digits: np.uint64, power: int) -> float:
    """digits * 10**power, correctly rounded: Clinger's exact case, else Eisel and Lemire's wide product."""
    if digits <= np.uint64(1 << 53) and -22 <= power <= 22:
        exact = float(np.int64(digits))
        return exact * _EXACT_POWERS[power] if power >= 0 else exact / _EXACT_POWERS[-power]
    if digits == 0 or power < _LEAST_POWER:
        return 0.0
    if power > _GREATEST_POWER:
        return math.inf
    entry, one = power - _LEAST_POWER, np.uint64(1)
    zeros: np.uint64 = leading_zeros(digits)  # type: ignore[call-arg]
    digits <<= zeros
    carry = _high_word(digits, _POWER_WORDS[entry, 1])
    low = digits * _POWER_WORDS[entry, 0] + carry
    high = _high_word(digits, _POWER_WORDS[entry, 0]) + np.uint64(low < carry)
    if power < 0 and low == ~np.uint64(0):  # the rounded-down power fell just short of an exact product
        high, low = high + one, np.uint64(0)
    high |= np.uint64(low != 0)  # what was cut off only matters for breaking a tie
    return math.ldexp(float(high), int(_POWER_SHIFTS[entry]) + 128 - int(np.int64(zeros)))


@inline
def _whole_number(text: np.ndarray, at: int) -> tuple[int, int]:
    """The digits at `at`, or some number above MAX_FEATURES, and the position after them."""
    number = 0
    while _is_digit(_byte(text, at)):
        if number <= MAX_FEATURES:
            number = 10 * number + _byte(text, at) - ZERO
        at += 1
    return number, at


@inline
def _eight_digits(text: np.ndarray, at: int) -> int:
    """The value of eight digits in a row, or -1. One word holds them, and neighbours merge in three steps."""
    if at + 8 > len(text):
        return -1
    word = 0
    for place in range(8):
        word |= _byte(text, at + place) << 8 * place
    word ^= 0x3030303030303030
    if (word | word + 0x0606060606060606) & ~0x0F0F0F0F0F0F0F0F:
        return -1
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
    return (word * 10_000 + (word >> 32)) & 0xFFFFFFFF


@inline
def _number(text: np.ndarray, at: int) -> tuple[float, int]:
    """The decimal number at `at`, or infinity if there is none, and the position after it."""
    negative = _byte(text, at) == MINUS
    at += negative | (_byte(text, at) == PLUS)
    start, digits, power = at, np.uint64(0), 0
    while _is_digit(_byte(text, at)):
        if digits < _FULL:
            digits = np.uint64(10) * digits + np.uint64(_byte(text, at) - ZERO)
        else:
            power += 1
        at += 1
    if _byte(text, at) == POINT:
        start, at = start + 1, at + 1
        while digits < _FULL_FOR_EIGHT:
            eight = _eight_digits(text, at)
            if eight < 0:
                break
            digits, power, at = np.uint64(10**8) * digits + np.uint64(eight), power - 8, at + 8
        while _is_digit(_byte(text, at)):
            if digits < _FULL:
                digits = np.uint64(10) * digits + np.uint64(_byte(text, at) - ZERO)
                power -= 1
            at += 1
    if at == start:
        return math.inf, at
    if _byte(text, at) == LOWER_E or _byte(text, at) == UPPER_E:
        sign = _byte(text, at + 1)
        start = at + 1 + ((sign == MINUS) | (sign == PLUS))
        exponent, at = _whole_number(text, start)
        if at == start:
            return math.inf, at
        power += -exponent if sign == MINUS else exponent
    value = _nearest_float(digits, power)
    return value * (1 - 2 * negative), at


@inline
def _skip_query(text: np.ndarray, at: int) -> int:
    is_query = _byte(text, at) == LOWER_Q and _byte(text, at + 1) == LOWER_I
    if is_query and _byte(text, at + 2) == LOWER_D and _byte(text, at + 3) == COLON:
        while not _ends_token(_byte(text, at)):
            at += 1
    return _skip_blanks(text, at)


@inline
def _scan_pairs(text: np.ndarray, at: int, out: Buffers, count: int) -> tuple[int, int, int]:
    """Append a row's pairs to the `count` so far. Returns the status, the position and the new count."""
    while not _ends_row(_byte(text, at)):
        index, colon = _whole_number(text, at)
        if colon == at or _byte(text, colon) != COLON:
            return BAD_PAIR, at, count
        if index > MAX_FEATURES:
            return INDEX_TOO_LARGE, at, count
        value, end = _number(text, colon + 1)
        if math.isinf(value) or not _ends_token(_byte(text, end)):
            return BAD_VALUE, at, count
        out.indices[np.uint64(count)], out.values[np.uint64(count)] = index, value
        count += 1
        at = _skip_blanks(text, end)
    return OK, at, count


@kernel
def scan(text: np.ndarray, out: Buffers) -> tuple[int, int, int, int]:
    """Fill `out`. Returns the status, the position of the token at fault, and the rows and lines read."""
    at = rows = lines = count = 0
    out.indptr[0] = 0
    while at < len(text):
        at = _skip_blanks(text, at)
        if not _ends_row(_byte(text, at)):
            label, end = _number(text, at)
            if _byte(text, end) == COLON:
                label, end = math.nan, at
            elif _byte(text, end) == COMMA and not math.isinf(label):
                label = math.inf
                while _byte(text, end) == COMMA or _is_digit(_byte(text, end)):
                    end += 1
                if not _ends_token(_byte(text, end)):
                    return BAD_LABEL, at, rows, lines
            elif math.isinf(label) or not _ends_token(_byte(text, end)):
                return BAD_LABEL, at, rows, lines
            out.labels[rows], out.starts[rows] = label, at
            status, at, count = _scan_pairs(text, _skip_query(text, _skip_blanks(text, end)), out, count)
            if status != OK:
                return status, at, rows, lines
            rows += 1
            out.indptr[rows] = count
        while _byte(text, at) != LF and _byte(text, at) != CR:
            at += 1
        at += 2 if _byte(text, at) == CR and _byte(text, at + 1) == LF else 1
        lines += 1
    return OK, at, rows, lines
