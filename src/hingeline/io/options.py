"""What a user can say about their files and columns. Whatever is left at its default is found out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Format = Literal["libsvm", "csv", "jsonl", "parquet", "npz"]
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
