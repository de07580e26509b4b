"""What a user can say about their files and columns. Whatever is left at its default is found out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Format = Literal["csv", "jsonl", "parquet", "excel", "fasttext", "libsvm", "npz"]
MATRIX_FORMATS = ("libsvm", "npz")  # the others are tables, with named columns
EXTENSIONS: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "libsvm"),
    ".npz": "npz",
}

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class ReadOptions:
    """How a file's bytes become rows."""

    format: Format | None = None
    encoding: str | None = None
    separator: str | None = None
    quote: str = '"'  # empty if quotes are ordinary characters
    header_line: int | None = None  # 0 if there is none
    index_base: int | None = None  # of LIBSVM files
    sheet: str | None = None  # of a workbook
    multilabel: bool | None = False  # whether a row may have several labels; None finds it out
    tag_separator: str | None = None  # between the labels in a cell


@dataclass(frozen=True)
class ColumnOptions:
    """What a table's columns mean. `TableSVM` documents the fields."""

    weight: str | None = None
    group: str | None = None
    time: str | None = None
    text: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    drop: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    exact_labels: bool = False
