"""CSV and TSV. chardet names the encoding and CleverCSV the separator; every cell is read as text."""

import csv
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from hingeline.io.files import opened
from hingeline.io.limits import MAX_LINE_BYTES
from hingeline.io.names import folded
from hingeline.io.options import ReadOptions
from hingeline.io.tables.batch import Batch, is_filled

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
        done, lines = layout.header_end, head[layout.header_end :] + stream.readlines(BATCH_BYTES)
        while True:
            if (table := _parse_regular(lines, layout)) is not None:
                places, done = np.arange(len(lines)) + done + 1, done + len(lines)
            else:
                table, places, done = _parse_strictly(path, lines, stream, done, layout)
            separator = None if len(layout.names) == 1 and not options.separator else layout.separator
            batch = Batch.of(table, str(path), places, unit="line", separator=separator)
            yield batch.select(_has_content(batch))
            if not (lines := stream.readlines(BATCH_BYTES)):
                return


def _layout(path: Path, head: list[str], options: ReadOptions, expected: Sequence[str]) -> Layout:
    separator = options.separator or _separator(head[max((options.header_line or 1) - 1, 0) :])
    if separator == options.quote:
        raise ValueError("The separator and the quote must differ.")
    reader = _reader(head, separator, options.quote, strict=False)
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
    widths = [sum(bool(cell.strip()) for cell in row) for _, row in rows]
    usual = np.median(widths)
    # A title fills at most half as many cells as a row, even when it repeats a column's name.
    merits = [
        (len(wanted.intersection(map(folded, row))), 2 * width > usual)
        for (_, row), width in zip(rows, widths, strict=True)
    ]
    return rows[merits.index(max(merits))]


def _reader(lines: Iterator[str] | list[str], separator: str, quote: str, strict: bool) -> Any:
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


def _parse_strictly(
    path: Path, lines: list[str], rest: IO[str], done: int, layout: Layout
) -> tuple[pa.Table, np.ndarray, int]:
    """Python's parser, which knows each row's line. It reads on into `rest` to finish a quoted cell."""
    reader = _reader(chain(lines, rest), layout.separator, layout.quote, strict=True)
    rows, places, width = [], [], len(layout.names)
    while reader.line_num < len(lines):
        line = done + reader.line_num + 1
        try:
            row = next(reader)
        except csv.Error as error:
            raise ValueError(
                f"{path}, line {line}: a quote is not closed where its cell ends ({error}). "
                "If quotes are ordinary characters in this file, pass --quote ''."
            ) from None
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
    return pa.table(columns, layout.names), np.array(places, np.intp), done + reader.line_num


def _has_content(batch: Batch) -> np.ndarray:
    filled = np.zeros(len(batch), bool)
    for cells in batch.columns.values():
        filled |= is_filled(cells)
        if filled.all():
            break
    return filled
