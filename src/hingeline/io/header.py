"""Find the row of column names among the first rows of a CSV file or a sheet."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hingeline.io.names import folded, listing

HEAD_LINES = 100  # the header must be among them

Row = tuple[int, list[str]]  # its last line, and its cells

_VALUE = re.compile(r"[-+($€£]*\.?\d[\d.,:/' eET+-]*[%)Z]?")  # a number, a date or a time
_SURE_NAMES = 4  # no row of data holds so many expected names by chance
_GAPS = ("", "?", "-", "na", "n/a", "nan", "none", "null")


def header(path: Path, rows: list[Row], line: int | None, expected: Sequence[str]) -> Row:
    """The row at `line`, or else the one with most of the `expected` names. Line 0 numbers the columns."""
    rows = [(end, cells) for end, cells in rows if "".join(cells).strip()]
    if not rows or rows[-1][0] < (line or 0):
        raise ValueError(f"{path} is empty{' from its header line on' if rows else ''}.")
    if line == 0:
        return 0, [str(n + 1) for n in range(len(rows[0][1]))]
    if line:
        return next(row for row in rows if row[0] >= line)
    wanted, widths = set(map(folded, expected)), [len(cells) - cells.count("") for _, cells in rows]
    usual, best, most = np.median(widths), 0, (-1, False)
    for n, ((_, cells), width) in enumerate(zip(rows, widths, strict=True)):
        # A title fills at most half as many cells as a row, even when it repeats a column's name.
        merit = len(wanted.intersection(map(folded, cells))), bool(2 * width > usual)
        if merit > most:
            best, most = n, merit
        if most == (len(wanted), True):
            break
    end, names = rows[best]
    wide = (row for row, width in zip(rows, widths, strict=True) if 2 * width > usual)
    full = [row for row in wide if len(row[1]) == len(names)]
    others, is_first = [cells for _, cells in full if cells != names], not full or full[0][0] >= end
    if not most[0] == len(wanted) >= _SURE_NAMES and _is_like_data(names, others, wanted, is_first):
        raise ValueError(
            f"{path}, line {end} looks like a row of data, not like column names: {listing(names, 6)}. If "
            "the file has no header, pass --header-line 0, which names the columns 1, 2... Otherwise give "
            "--header-line the line of the names."
        )
    return end, names


def _is_like_data(names: list[str], others: list[list[str]], wanted: set[str], is_first: bool) -> bool:
    """Whether some name is like its column's cells, and none is what only a header would have."""
    columns = {
        (place, name.strip()): cells
        for place, (name, column) in enumerate(zip(names, zip(*others, strict=True), strict=False))
        if name.strip().lower() not in _GAPS
        and (cells := [cell for cell in map(str.strip, column) if cell.lower() not in _GAPS])
    }
    filled = [name.strip() for name in names if name.strip()]
    is_numbered = len(filled) > 2 and any(filled == list(map(str, range(n, n + len(filled)))) for n in (0, 1))
    if is_numbered and is_first:  # as pandas writes an array
        return all(name in cells for (_, name), cells in columns.items()) and bool(columns)
    years = [int(name) for name in filled if len(name) == 4 and name.isdecimal()]
    if is_first and len(years) > 2 and years == list(range(years[0], years[0] + len(years))):
        return False
    asked = [(name, cells) for (_, name), cells in columns.items() if folded(name) in wanted]
    if asked and all(
        name.isdigit() and len(name) < 4 and (name in cells or not is_first) for name, cells in asked
    ):
        return True  # a column's number was meant
    is_alike, is_named = False, False
    for (_, name), cells in columns.items():
        has_values = 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > len(cells)
        if has_values and not _VALUE.fullmatch(name):
            return False
        is_alike |= has_values or name in cells
        is_named |= not has_values and name not in cells and folded(name) in wanted
    return is_alike and not is_named
