"""Predictions as CSV in which every text stays text, or exactly as Parquet or JSON Lines."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from hingeline.atomic import replacing
from hingeline.io.labels import Coded
from hingeline.io.names import PLAIN_NUMBER
from hingeline.io.options import EXTENSIONS

_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')  # many spreadsheets also split at semicolons and tabs
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")


Columns = dict[str, np.ndarray | Coded]  # numbers, texts, or lists of texts


def write_predictions(output: Path, batches: Iterable[Columns]) -> int:
    """Write the format that the extension names, or else CSV; "-" is standard output.

    Returns the number of CSV cells that got an apostrophe. A file is replaced only once it is complete.
    """
    if str(output) == "-":
        return _write_csv(sys.stdout, batches)
    kind = EXTENSIONS.get(output.suffix.lower())
    if kind in ("excel", "npz"):
        raise ValueError(f"Cannot write {output}: predictions go to .csv, .parquet, .jsonl or .json files.")
    with replacing(output) as temporary:
        if kind == "parquet":
            _write_parquet(temporary, batches)
            return 0
        with temporary.open("w", encoding="utf-8", newline="") as stream:
            if kind != "jsonl":
                return _write_csv(stream, batches, "\t" if output.suffix.lower() == ".tsv" else ",")
            is_array = output.suffix.lower() == ".json"
            for number, line in enumerate(_json_lines(batches)):
                stream.write(f"{',' if number else '['}{line}" if is_array else line)
            stream.write(("]\n" if stream.tell() else "[]\n") * is_array)
            return 0


def _write_csv(stream: IO[str], batches: Iterable[Columns], separator: str = ",") -> int:
    marked = 0
    for number, columns in enumerate(batches):
        cells: list[Any] = []
        for column in columns.values():
            if isinstance(column, Coded):
                column = column if column.indptr is None else _joined(column)
                cells.append(column.spread(np.array(list(map(cell, column.texts)), object), "").tolist())
                marked += int(column.spread(list(map(_is_formula, column.texts)), False).sum())
            else:
                cells.append(map(repr, column.tolist()))
        lines = [line or '""' for line in map(separator.join, zip(*cells, strict=True))]
        stream.write("\n".join([*[separator.join(map(cell, columns))] * (not number), *lines, ""]))
    return marked


def _json_lines(batches: Iterable[Columns]) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for columns in batches:
        for row in zip(*(_values(column).tolist() for column in columns.values()), strict=True):
            yield encode(dict(zip(columns, row, strict=True))) + "\n"


def _write_parquet(path: Path, batches: Iterable[Columns]) -> None:
    import pyarrow.parquet  # CSV does without it

    def kind(column: np.ndarray | Coded) -> Any:
        if not isinstance(column, Coded):
            return None
        return pyarrow.string() if column.indptr is None else pyarrow.list_(pyarrow.string())

    with ExitStack() as stack:
        writer = None
        for columns in batches:
            table = pyarrow.table(
                {name: pyarrow.array(_values(column), kind(column)) for name, column in columns.items()}
            )
            writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(path, table.schema))
            writer.write_table(table)


def _values(column: np.ndarray | Coded) -> np.ndarray:
    if not isinstance(column, Coded):
        return column
    texts = column.spread(np.array(column.texts, object), None)
    if column.indptr is None:
        return texts
    return np.fromiter((texts[start:end].tolist() for start, end in pairwise(column.indptr)), object)


def _joined(column: Coded) -> Coded:
    """Each row's texts with commas between them, or as a JSON list if any text has a comma of its own."""
    has_commas = any("," in text for text in column.texts)
    texts = list(
        map(json.JSONEncoder(ensure_ascii=False).encode if has_commas else ",".join, _values(column))
    )
    return Coded(texts, np.arange(len(texts)))


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text))


def cell(text: str) -> str:
    """A text as a CSV cell. An apostrophe goes before one that a spreadsheet would run as a formula."""
    text = "'" * _is_formula(text) + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
