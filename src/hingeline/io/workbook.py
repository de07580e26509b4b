"""Excel and OpenDocument workbooks, through calamine. Cells keep their types."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from hingeline.io.batch import Batch, arrow_column
from hingeline.io.header import HEAD_LINES, header
from hingeline.io.names import Matcher, folded, listing
from hingeline.io.options import ReadOptions

BATCH_ROWS = 1 << 16


def batches(path: Path, options: ReadOptions, expected: Sequence[str]) -> Iterator[Batch]:
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty.")
    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            rows = _sheet(book, path, options.sheet, expected).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}.") from error
    head = rows[: max(HEAD_LINES, 2 * (options.header_line or 0))]
    end, names = header(path, list(enumerate(map(_texts, head), 1)), options.header_line, expected)
    for start in range(end, max(len(rows), end + 1), BATCH_ROWS):
        # A repeated header is skipped here, where it cannot yet turn a column of numbers into text.
        places = [
            n for n in range(start, min(start + BATCH_ROWS, len(rows))) if not end or rows[n] != rows[end - 1]
        ]
        columns = [arrow_column([_value(rows[n][column]) for n in places]) for column in range(len(names))]
        yield Batch.of(pa.table(columns, names), path, np.array(places, np.intp) + 1, is_sheet=True)


def _sheet(book: CalamineWorkbook, path: Path, name: str | None, expected: Sequence[str]) -> Any:
    """The named sheet, or else the one that has most of the `expected` column names."""
    if name is not None:
        if (index := Matcher(book.sheet_names).index(name)) < 0:
            raise ValueError(f"{path} has no sheet {name!r}, only {listing(book.sheet_names)}.")
        return book.get_sheet_by_index(index, load_merged_cells=False)
    shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [sheet for n in shown if (sheet := book.get_sheet_by_name(n, load_merged_cells=False)).height]
    wanted = set(map(folded, expected))
    if not sheets:
        raise ValueError(f"{path} is empty.")
    merits = [
        max(len(wanted.intersection(map(folded, _texts(row)))) for row in sheet.to_python(nrows=HEAD_LINES))
        for sheet in sheets
    ]
    best = [sheet for sheet, merit in zip(sheets, merits, strict=True) if merit == max(merits)]
    if len(best) > 1:
        raise ValueError(
            f"{path} has the sheets {listing(sheet.name for sheet in best)}. Name one with --sheet."
        )
    return best[0]


def _texts(row: list[Any]) -> list[str]:
    return ["" if value is None else str(value) for value in map(_value, row)]


def _value(cell: Any) -> Any:
    """A workbook has only floats, and calamine gives a date for a moment at midnight."""
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return datetime.combine(cell, time()) if type(cell) is date else None if cell == "" else cell
