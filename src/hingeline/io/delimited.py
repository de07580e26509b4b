"""CSV and TSV. chardet names the encoding and CleverCSV the separator; every cell is read as text."""

import csv
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from hingeline.io.batch import Batch, is_filled, pc
from hingeline.io.files import opened
from hingeline.io.limits import MAX_LINE_BYTES
from hingeline.io.names import folded
from hingeline.io.options import ReadOptions

BATCH_BYTES = 1 << 23
HEAD_LINES = 100  # the header must be among them
SNIFFED_BYTES = 1 << 15
SEPARATORS = [",", ";", "\t", "|"]
# Among all its encodings, chardet takes short Windows-1252 samples for Central European or Mac text.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


class Layout(NamedTuple):
    separator: str
    quote: str
    names: list[str]
    header_end: int  # the number of lines above the first row


def encoding_of(path: Path, options: ReadOptions) -> str:
    """Judged on the first lines that are not plain ASCII, however far down they are."""
    if options.encoding:
        return options.encoding
    with opened(path) as stream:
        blocks = iter(lambda: stream.read(1 << 16) + stream.readline(1 << 16), b"")
        first = next(blocks, b"")
        sample = next((block for block in chain([first], blocks) if not block.isascii()), first)
    encoding = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8"
    if not (sample.isascii() or encoding.lower().startswith("utf")):
        message = (
            f"{path} is not Unicode, so it is read as {encoding}. For another encoding, pass --encoding."
        )
        warnings.warn(message, UnicodeWarning, stacklevel=1)
    return encoding


def batches(path: Path, options: ReadOptions, expected: Sequence[str]) -> Iterator[Batch]:
    """The rows below the header, which is the line that holds most of the `expected` column names."""
    csv.field_size_limit(MAX_LINE_BYTES)
    with opened(path, encoding_of(path, options)) as stream:
        head = list(islice(stream, max(HEAD_LINES, 2 * (options.header_line or 0))))
        layout = _layout(path, head, options, expected)
        size = BATCH_BYTES * min(1 + len(layout.names) // 1000, 16)  # each column of a batch has a fixed cost
        done, lines = layout.header_end, head[layout.header_end :] + stream.readlines(size)
        while True:
            if (table := _parse_regular(lines, layout)) is not None:
                places, done = np.arange(len(lines)) + done + 1, done + len(lines)
            else:
                table, places, done = _parse_by_row(path, lines, stream, done, layout)

            batch = Batch.of(table, str(path), places, unit="line", separator=layout.separator)
            yield batch.select(_is_data(batch))
            if not (lines := stream.readlines(size)):
                return


def _layout(path: Path, head: list[str], options: ReadOptions, expected: Sequence[str]) -> Layout:
    separator = options.separator or _separator(head[max((options.header_line or 1) - 1, 0) :])
    if separator == options.quote:
        raise ValueError("The separator and the quote must differ.")
    reader = _reader(head, separator, options.quote)
    rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
    if not rows or rows[-1][0] < (options.header_line or 0):
        raise ValueError(f"{path} is empty{' from its header line on' if rows else ''}.")
    if options.header_line == 0:
        return Layout(separator, options.quote, [str(n + 1) for n in range(len(rows[0][1]))], 0)
    if options.header_line:
        end, names = next(row for row in rows if row[0] >= options.header_line)
    else:
        end, names = _header(rows, expected)
    if len(names) == 1 and not options.separator:
        return Layout("\x1f", options.quote, names, end)  # one column: its commas are text
    below = [row for line, row in rows[:-1] if line > end]  # the last may be cut off inside its quotes
    if below and all(len(row) == len(names) + 1 and not row[-1].strip() for row in below):
        names = [*names, ""]  # a separator ends each row, but not the header
    return Layout(separator, options.quote, names, end)


def _separator(lines: list[str]) -> str:
    sample = "".join(line[: SNIFFED_BYTES // 4].rstrip("\n") + "\n" for line in lines)[:SNIFFED_BYTES]
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _header(rows: list[tuple[int, list[str]]], expected: Sequence[str]) -> tuple[int, list[str]]:
    wanted = set(map(folded, expected))
    widths = [len(row) - row.count("") for _, row in rows]
    usual = np.median(widths)
    best, most = rows[0], (-1, False)
    for (line, row), width in zip(rows, widths, strict=True):
        # A title fills at most half as many cells as a row, even when it repeats a column's name.
        merit = len(wanted.intersection(map(folded, row))), bool(2 * width > usual)
        if merit > most:
            best, most = (line, row), merit
        if most == (len(wanted), True):
            break
    return best


def _reader(lines: Iterable[str], separator: str, quote: str, strict: bool = False) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    return csv.reader(
        lines,
        delimiter=separator,
        quotechar=quote or None,
        quoting=quoting,
        skipinitialspace=True,
        strict=strict,
    )


def _parse_regular(lines: list[str], layout: Layout) -> pa.Table | None:
    """Arrow's parser, ten times as fast as Python's, for a run in which every line is one whole row."""
    text, keys = "".join(lines), [str(n) for n in range(len(layout.names))]
    # Arrow misses a quote after padding, and accepts one that is still open at the end.
    if not lines or (layout.quote and (f" {layout.quote}" in text or lines[-1].count(layout.quote) % 2)):
        return None
    data = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator, quote_char=layout.quote or False, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return table.rename_columns(layout.names) if table.num_rows == len(lines) else None


def _parse_by_row(
    path: Path, lines: list[str], rest: IO[str], done: int, layout: Layout
) -> tuple[pa.Table, np.ndarray, int]:
    """Python's parser, which knows each row's line. It reads on into `rest` to finish a quoted cell."""
    taken: list[str] = []
    source = (taken.append(line) or line for line in chain(lines, rest, [""]))  # type: ignore[func-returns-value]
    reader = _reader(source, layout.separator, layout.quote)
    rows, places, width = [], [], len(layout.names)
    while (start := len(taken)) < len(lines):
        row, line = next(reader), done + start + 1
        if len(taken) > start + 1:
            _check_quotes(taken[start:], layout, f"{path}, line {line}")
        if len(row) != width:
            if not "".join(row).strip() or (len(row) < width and row[0].startswith("#")):
                continue
            if len(row) < width or "".join(row[width:]).strip():
                raise ValueError(
                    f"{path}, line {line}: the header has {width} cells, and this row {len(row)}."
                )
        rows.append(row[:width])
        places.append(line)
    columns = [pa.array(cells, pa.large_string()) for cells in list(zip(*rows, strict=True)) or [()] * width]
    return pa.table(columns, layout.names), np.array(places, np.intp), done + len(taken)


def _check_quotes(lines: list[str], layout: Layout, where: str) -> None:
    """A row of several lines must be quoted by the book, or else one stray quote would swallow other rows."""
    try:
        next(_reader(lines, layout.separator, layout.quote, strict=True))
    except csv.Error:
        raise ValueError(
            f"{where}: a quote is not closed where its cell ends. "
            "If quotes are ordinary characters in this file, pass --quote ''."
        ) from None
    width = len(layout.names)
    by_chance = width == 1 or width == len(lines) == 2  # as when a text has one comma and one line break
    if not by_chance and all(line.count(layout.separator) == width - 1 for line in lines):
        warnings.warn(
            f"{where}: a quoted cell runs over {len(lines)} lines that each look like a row. If they are "
            "rows, and quotes are ordinary characters in this file, pass --quote ''.",
            stacklevel=1,
        )


def _is_data(batch: Batch) -> np.ndarray:
    """False for empty rows, and for the headers in the middle of files that were joined end to end."""
    filled, is_header = np.zeros(len(batch), bool), np.full(len(batch), len(batch.columns) > 1)
    for name, cells in batch.columns.items():
        filled |= is_filled(cells)
        is_header &= pc.equal(cells, name).fill_null(name.startswith("unnamed ")).to_numpy(False)
        if filled.all() and not is_header.any():
            break
    return filled & ~is_header
