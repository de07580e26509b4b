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
_GAPS = ("", "?", "na", "nan", "null")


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
    others = [cells for _, cells in rows if len(cells) == len(names) and cells != names]
    is_certain = most[0] == len(wanted) >= _SURE_NAMES
    if not is_certain and _is_like_data(names, others, wanted):
        raise ValueError(
            f"{path}, line {end} looks like a row of data, not like column names: {listing(names, 6)}. If "
            "the file has no header, pass --header-line 0, which names the columns 1, 2... If these are "
            f"the names, pass --header-line {end}."
        )
    return end, names


def _is_like_data(names: list[str], others: list[list[str]], wanted: set[str]) -> bool:
    """Whether some name is like its column's cells, and none is what only a header would have."""
    names = [name.strip() for name in names]
    numbered = [name for name in names if name]
    if len(numbered) > 2 and any(numbered == list(map(str, range(n, n + len(numbered)))) for n in (0, 1)):
        return False  # as pandas writes an array
    is_alike, is_named = False, False
    for name, column in zip(names, zip(*others, strict=True), strict=False):
        cells = [cell for cell in map(str.strip, column) if cell.lower() not in _GAPS]
        if name.lower() in _GAPS or not cells:
            continue
        has_values = 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > len(cells)
        if has_values and not _VALUE.fullmatch(name):
            return False
        is_alike |= has_values or name in cells
        is_named |= not has_values and name not in cells and folded(name) in wanted
    return is_alike and not is_named
