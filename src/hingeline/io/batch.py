"""Consecutive rows of a table, in the few Arrow types that the rest of the package handles."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute

from hingeline.io.labels import Coded
from hingeline.io.names import Matcher, listing, marks_of
from hingeline.threads import team

pc = cast(Any, pyarrow.compute)  # its functions are generated at import, out of a type checker's sight


_PARALLEL_ROWS = 4096
_PADDING = " \t\r\n\v\f\0\u00a0\u2003\u2009\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Batch:
    """Each column holds trimmed text, numbers, timestamps or lists of numbers. An empty cell is null."""

    columns: dict[str, pa.Array]
    types: dict[str, pa.DataType]  # as the source declares them
    source: str
    places: np.ndarray  # each row's number in the source, for messages
    unit: str = "row"
    separator: str | None = None
    is_sheet: bool = False
    is_written: np.ndarray | None = None  # the rows that count although they are empty
    lists: dict[str, pa.Array] = field(default_factory=dict)  # of texts, which `columns` holds joined
    memo: dict[str, Any] = field(default_factory=dict)  # by column, what one pass leaves for the next

    @classmethod
    def of(cls, table: pa.Table, source: object, places: np.ndarray, **details: Any) -> "Batch":
        while any(pa.types.is_struct(kind) for kind in table.schema.types):
            table = table.flatten()
        names = [name.strip(_PADDING) or f"unnamed {n}" for n, name in enumerate(table.column_names, 1)]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{source} has more than one column named {listing(repeated)}.")
        _refuse_sparse_vectors(table, str(source))
        lists = {
            name: cells.combine_chunks()
            for name, cells in zip(names, table.columns, strict=True)
            if is_list(cells.type) and not _holds_numbers(cells.type)
        }
        tidied = across_columns(lambda cells: _tidy(cells.combine_chunks()), table.columns, len(places))
        columns = dict(zip(names, tidied, strict=True))
        types = dict(zip(names, table.schema.types, strict=True))
        return cls(columns, types, str(source), places, lists=lists, **details)

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def _names(self) -> Matcher:
        return Matcher(list(self.columns))

    def has(self, name: str) -> bool:
        return self._names.index(name) >= 0

    def own_name(self, name: str) -> str:
        """This table's spelling of a column's name."""
        if not self.has(name):
            hint = " See also --separator and --header-line." if self.separator else ""
            raise ValueError(f"{self.source} has no column {name!r}, only {listing(self.columns)}.{hint}")
        return self._names.names[self._names.index(name)]

    def __getitem__(self, name: str) -> pa.Array:
        return self.columns[self.own_name(name)]

    def where(self, row: int | np.integer) -> str:
        return f"{self.source}, {self.unit} {self.places[row]}"

    def quote(self, name: str, row: int | np.integer) -> str:
        """The start of a message about one cell."""
        return f"{self.where(row)}: {str(self[name][int(row)].as_py())[:60]!r} in column {name!r}"

    def select(self, keep: np.ndarray) -> "Batch":
        if keep.all():
            return self
        mask = pa.array(keep)
        columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
        lists = {name: cells.filter(mask) for name, cells in self.lists.items()}
        return replace(self, columns=columns, lists=lists, is_written=None, memo={}, places=self.places[keep])

    def without(self, marks: Sequence[str]) -> "Batch":
        """The batch with the cells that hold one of the marks emptied. `age=Unknown` is for one column."""
        if not marks:
            return self
        columns = {name: emptied(cells, marks_of(name, marks)) for name, cells in self.columns.items()}
        return replace(self, columns=columns)


def across_columns(function: Callable[[Any], Any], columns: Sequence[Any], rows: int) -> list[Any]:
    """`function` of each column, on every core if the columns are long: Arrow releases the GIL."""
    with team(None if rows >= _PARALLEL_ROWS else 1) as threads:
        return threads.each(function, columns)


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_filled(cells: pa.Array) -> np.ndarray:
    if is_numeric(cells.type):
        return np.asarray(~np.isnan(cells.to_numpy(zero_copy_only=False)))
    return np.asarray(cells.is_valid().to_numpy(zero_copy_only=False))


def as_text(cells: pa.Array) -> pa.Array:
    if is_numeric(cells.type):
        cells = pc.if_else(cells.is_null(nan_is_null=True), None, cells)
    try:
        return cells.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, maps, lists and the like
        texts = [None if cell is None else str(cell) for cell in cells.to_pylist()]
        return pa.array(texts, pa.large_string())


def coded(cells: pa.Array) -> Coded:
    """The cells as text, with accents in their composed form."""
    encoded = as_text(cells).dictionary_encode()
    texts = [unicodedata.normalize("NFC", text) for text in encoded.dictionary.to_numpy(False)]
    return Coded(texts, encoded.indices.fill_null(-1).to_numpy())


def emptied(cells: pa.Array, marks: Hashable) -> pa.Array:
    if is_list(cells.type):
        return cells
    marked = pc.is_in(as_text(cells), _value_set(marks))
    return pc.if_else(marked, None, cells) if marked.true_count else cells


@lru_cache
def _value_set(marks: Iterable[str]) -> pa.Array:
    return pa.array(marks, pa.large_string())


def arrow_column(cells: Any) -> pa.Array:
    """Python's, NumPy's or pandas' values."""
    levels = getattr(getattr(cells, "dtype", None), "categories", None)
    if hasattr(levels, "left"):  # pandas.cut's intervals, as a CSV file would hold them
        cells = cells.map(str, na_action="ignore")
    if isinstance(cells, np.ndarray) and cells.ndim == 2:
        cells = list(cells)
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, UnicodeError, OverflowError):  # mixed types, or half an emoji
        return pa.array(list(map(_spelled, cells)), pa.string())


def _spelled(cell: Any) -> bytes | None:
    """A fourth decimal keeps a number's point from being taken for a thousands mark."""
    if cell is None or str(cell) in ("nan", "NaT", "<NA>"):
        return None
    text = str(cell)
    return (text + "0" * (isinstance(cell, float | Decimal) and text[-4:-3] == ".")).encode(errors="replace")


def _refuse_sparse_vectors(table: pa.Table, source: str) -> None:
    names = set(table.column_names)
    for name in [name.removesuffix(".indices") for name in names if name.endswith(".indices")]:
        if names >= {f"{name}.size", f"{name}.values"} and pc.count(table[f"{name}.indices"]).as_py():
            raise ValueError(
                f"Column {name!r} of {source} holds Spark's sparse vectors, which are not read. Convert it "
                "with pyspark.ml.functions.vector_to_array, or write the data in LIBSVM's format."
            )


def _holds_numbers(kind: pa.DataType) -> bool:
    return is_numeric(kind.value_type) or pa.types.is_decimal(kind.value_type)


def _tidy(cells: pa.Array) -> pa.Array:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _tidy(_tidy(cells.dictionary).take(cells.indices))
    if getattr(kind, "extension_name", "") == "pandas.period":
        return pa.array(cells.to_pandas().dt.to_timestamp())
    if isinstance(kind, pa.BaseExtensionType) and is_list(kind.storage_type):  # tensors
        return _tidy(cells.storage)
    if pa.types.is_decimal(kind):  # through its digits, which rounds correctly
        is_short = kind.scale == 0 and (pc.max(pc.abs(cells)).as_py() or 0) < 2**63
        return cells.cast(pa.int64()) if is_short else cells.cast(pa.string()).cast(pa.float64())
    if is_list(kind) and pa.types.is_decimal(kind.value_type):
        return cells.cast(pa.large_list(pa.float64()))
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if pa.types.is_duration(kind):
        return pc.divide(cells, pa.scalar(1, pa.duration("s")))
    if pa.types.is_date(kind):
        return cells.cast(pa.timestamp("s"))
    if is_numeric(kind) or pa.types.is_timestamp(kind) or (is_list(kind) and is_numeric(kind.value_type)):
        return cells
    if is_list(kind) and (is_text(kind.value_type) or pa.types.is_null(kind.value_type)):
        cells = pc.binary_join(cells.cast(pa.large_list(pa.string())), " ")
    cells = pc.utf8_trim(as_text(cells), _PADDING)
    empty = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(empty, None, cells) if empty.true_count else cells
