"""CSV and TSV. CleverCSV names the separator, and Arrow reads each cell as text."""

import csv
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from hingeline.io.batch import Batch, pc
from hingeline.io.files import encoding_of, opened
from hingeline.io.header import HEAD_LINES, header
from hingeline.io.limits import MAX_LINE_BYTES
from hingeline.io.options import ReadOptions

BATCH_BYTES = 1 << 23
SNIFFED_BYTES = 1 << 15
SEPARATORS = [",", ";", "\t", "|"]
_QUOTED = '"[^"]*+(?:""[^"]*+)*+"'
_OPEN_QUOTE = (
    "a quote is not closed where its cell ends. "
    "If quotes are ordinary characters in this file, pass --quote ''."
)


class Layout(NamedTuple):
    separator: str
    quote: str
    names: list[str]
    header_end: int  # the number of lines above the first row

    def pattern(self, template: str) -> re.Pattern[str]:
        """A regular expression, written for commas and double quotes, with this file's own."""
        marks = {ord(","): re.escape(self.separator), ord('"'): re.escape(self.quote)}
        return re.compile(template.translate(marks), re.MULTILINE)


def batches(path: Path, options: ReadOptions, expected: Sequence[str]) -> Iterator[Batch]:
    """The rows below the header, which is the line that holds most of the `expected` column names."""
    csv.field_size_limit(MAX_LINE_BYTES)
    with opened(path, encoding_of(path, options)) as stream:
        head = list(islice(stream, max(HEAD_LINES, 2 * (options.header_line or 0))))
        layout = _layout(path, head, options, expected)
        size = BATCH_BYTES * min(1 + len(layout.names) // 1000, 16)  # each column of a batch has a fixed cost
        done, rest = layout.header_end, "".join(head[layout.header_end :])
        text = rest + stream.read(size) + stream.readline()
        while True:
            table, places, done, rest = _parse(text and text.removesuffix("\n") + "\n", layout, path, done)
            # In a table of one column, "" is how writers tell an empty cell from an empty line.
            written = pc.equal(table[0], "").fill_null(False).to_numpy() if table.num_columns == 1 else None
            yield Batch.of(table, path, places, unit="line", separator=layout.separator, is_written=written)
            more = stream.read(max(size, len(rest))) + stream.readline()
            if rest and (not more or len(rest) > MAX_LINE_BYTES):
                raise ValueError(f"{path}, line {done + 1}: {_OPEN_QUOTE}")
            if not (text := rest + more):
                return


def _layout(path: Path, head: list[str], options: ReadOptions, expected: Sequence[str]) -> Layout:
    separator = options.separator or _separator(head[max((options.header_line or 1) - 1, 0) :])
    if separator == options.quote:
        raise ValueError("The separator and the quote must differ.")
    quoting: Any = {"quotechar": options.quote} if options.quote else {"quoting": csv.QUOTE_NONE}
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True, **quoting)  # titles are ragged
    rows = [(reader.line_num, row) for row in reader]
    end, names = header(path, rows, options.header_line, expected)
    if len(names) == 1 and end and not options.separator:
        return Layout("\x1f", options.quote, names, end)  # one column: its commas are text
    below = [row for line, row in rows[:-1] if line > end and row]  # the last may be cut inside its quotes
    if below and all(len(row) == len(names) + 1 for row in below):
        if not any(row[-1].strip() for row in below):
            names = [*names, ""]  # a separator ends each row, but not the header
        elif len(below) > 1 and [row[0] for row in below] == list(map(str, range(1, len(below) + 1))):
            names = ["row.names", *names]  # as R's write.table leaves them
        else:
            raise ValueError(
                f"{path}, line {end + 1}: the header has {len(names)} cells, and the rows {len(names) + 1}. "
                "If the first are row names, as R writes them, give that column a name too."
            )
    return Layout(separator, options.quote, names, end)


def _separator(lines: list[str]) -> str:
    sample = "".join(line[: SNIFFED_BYTES // 4].rstrip("\n") + "\n" for line in lines)[:SNIFFED_BYTES]
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _parse(text: str, layout: Layout, path: Path, done: int) -> tuple[pa.Table, np.ndarray, int, str]:
    """The whole rows, their lines, the number of lines done, and a last row whose quote is still open."""
    width, quote, separator = len(layout.names), layout.quote, layout.separator
    if quote and f" {quote}" in text and layout.pattern('(?:^|,) +"').search(text):
        text = layout.pattern(f"(?:^|(?<=,)) *+({_QUOTED}?)").sub(r"\1", text)  # Arrow misses a padded quote
    if separator == " ":  # columns that are lined up with spaces
        text = layout.pattern(f"(?<![^ \n])(?: +|({_QUOTED if quote else '(?!)'}))").sub(r"\1", text)
    ragged: list[Any] = []
    keys, data = list(map(str, range(width))), (text + separator * (width - 1) + "\n").encode()
    # The empty row that was added is the last, unless an open quote takes it in.
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=keys, block_size=len(data) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char=quote or False,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: ragged.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(keys, pa.large_string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=len(keys) == 1,
            quoted_strings_can_be_null=False,
        ),
    ).rename_columns(layout.names)
    heights = np.ones(table.num_rows + len(ragged), np.intp)
    regular = np.delete(np.arange(len(heights)), [row.number - 1 for row in ragged])
    if not ragged and len(heights) == data.count(b"\n"):
        return table[:-1], regular[:-1] + done + 1, done + len(heights) - 1, ""
    heights[regular] += sum(
        pc.count_substring(cells, "\n").fill_null(0).to_numpy() for cells in table.columns
    )
    for row in ragged:
        heights[row.number - 1] += row.text.count("\n")
    starts, lines = np.cumsum(heights) - heights, text.split("\n")
    for n in np.flatnonzero(heights[:-1] > 1):
        _check_quotes(lines[starts[n] : starts[n + 1]], layout, f"{path}, line {done + starts[n] + 1}")
    for row in [row for row in ragged if row.number < len(heights)]:
        if layout.pattern(r'(?:,|"\s*"|\s)*+').fullmatch(row.text) or (
            row.actual_columns < width and row.text.lstrip().startswith("#")
        ):
            continue
        kept, *extra = row.text.rsplit(separator, max(row.actual_columns - width, 0))
        if not extra or "".join(extra).strip(" " + quote):
            raise ValueError(
                f"{path}, line {done + starts[row.number - 1] + 1}: the header has {width} cells, "
                f"and this row {row.actual_columns}: {row.text[:40]!r}."
            )
        lines[starts[row.number - 1] : starts[row.number]] = kept.split("\n")
    if len(trimmed := "\n".join(lines)) < len(text):  # some rows ended in separators
        return _parse(trimmed, layout, path, done)
    regular, rest = regular[regular < len(heights) - 1], "\n".join(lines[starts[-1] :])
    return table[: len(regular)], starts[regular] + done + 1, done + starts[-1], rest


def _check_quotes(lines: list[str], layout: Layout, where: str) -> None:
    """A row of several lines must be quoted by the book, or else one stray quote would swallow other rows."""
    if not layout.pattern(rf'(?:(?:{_QUOTED} *+|(?!")[^,\n]*+)(?:,|\Z))*+').fullmatch("\n".join(lines)):
        raise ValueError(f"{where}: {_OPEN_QUOTE}")
    width = len(layout.names)
    by_chance = width == 1 or width == len(lines) == 2  # as when a text has one comma and one line break
    if not by_chance and all(line.count(layout.separator) == width - 1 for line in lines):
        warnings.warn(
            f"{where}: a quoted cell runs over {len(lines)} lines that each look like a row. If they are "
            "rows, and quotes are ordinary characters in this file, pass --quote ''.",
            stacklevel=1,
        )
