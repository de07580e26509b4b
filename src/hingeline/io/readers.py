"""Any table as batches: a CSV, JSON Lines or Parquet file, or a data frame."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from hingeline.io import delimited
from hingeline.io.batch import Batch
from hingeline.io.files import format_of, opened
from hingeline.io.options import ReadOptions

BATCH_BYTES = 1 << 25  # of typed columns; text is read in smaller batches
MAX_BATCH_ROWS = 1 << 16

Records = dict[int, dict[str, Any]]  # by line


def file_batches(path: Path, options: ReadOptions, expected: Sequence[str] = ()) -> Iterator[Batch]:
    """At least one batch, so that even a table without rows shows its columns."""
    match format_of(path, options):
        case "parquet":
            return _parquet_batches(path)
        case "jsonl":
            return _json_batches(path, delimited.encoding_of(path, options))
        case _:
            return delimited.batches(path, options, expected)


def frame_batch(frame: Any) -> Batch:
    """A pandas or Polars frame, an Arrow table, or a dict of columns."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        table = pa.table([arrow_column(cells) for _, cells in frame.items()], list(map(str, frame.columns)))
    elif isinstance(frame, dict):
        table = pa.table([arrow_column(cells) for cells in frame.values()], list(map(str, frame)))
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
        table = pa.table(frame)
    else:
        raise TypeError(f"Expected a data frame with named columns, got a {type(frame).__name__}.")
    return Batch.of(table, "The data frame", np.arange(table.num_rows))


def arrow_column(cells: Any) -> pa.Array:
    levels = getattr(getattr(cells, "dtype", None), "categories", None)
    if hasattr(levels, "left"):  # pandas.cut's intervals, as a CSV file would hold them
        cells = cells.map(str, na_action="ignore")
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, UnicodeError, OverflowError):  # mixed types, or half an emoji
        texts = [
            None if cell is None or cell != cell else str(cell).encode(errors="replace") for cell in cells
        ]
        return pa.array(texts, pa.string())


def _parquet_batches(path: Path) -> Iterator[Batch]:
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            unnamed_index = [name for name in index if str(name).startswith("__index_level_")]
            done, parts = 0, file.iter_batches(_rows_per_batch(file.metadata))
            for part in parts if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
                places = np.arange(part.num_rows) + done + 1
                yield Batch.of(pa.table(part).drop_columns(unnamed_index), str(path), places)
                done += part.num_rows
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} cannot be read as Parquet: {error}") from error


def _rows_per_batch(metadata: pyarrow.parquet.FileMetaData) -> int:
    if not metadata.num_rows:
        return 1
    group = metadata.row_group(0)
    values = sum(group.column(n).num_values for n in range(group.num_columns))
    size = max(group.total_byte_size, 8 * values, 1)
    return int(np.clip(BATCH_BYTES * group.num_rows // size, 1, MAX_BATCH_ROWS))


def _json_batches(path: Path, encoding: str) -> Iterator[Batch]:
    runs = _json_records(path, encoding)
    first = list(islice(runs, 2))
    # A record may leave keys out, so only the whole file shows the columns.
    everything = first if len(first) < 2 else _json_records(path, encoding)
    keys = list(dict.fromkeys(chain.from_iterable(record for run in everything for record in run.values())))
    if not keys:
        raise ValueError(f"{path} is empty.")
    for run in chain(first, runs):
        columns = [_json_column([record.get(key) for record in run.values()]) for key in keys]
        yield Batch.of(pa.table(columns, keys), str(path), np.array(list(run), np.intp), unit="line")


def _json_records(path: Path, encoding: str) -> Iterator[Records]:
    # Numbers stay text, as in CSV, so that labels keep their spelling and a column may mix the two.
    decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
    with opened(path, encoding) as stream:
        done = 0
        while lines := stream.readlines(delimited.BATCH_BYTES // 2):
            run: Records = {}
            for number, line in enumerate(lines, done + 1):
                try:
                    if not line.isspace():
                        run[number] = _flat(decode(line))
                except (ValueError, RecursionError) as error:
                    raise ValueError(
                        f"{path}, line {number}: JSON Lines needs one object on each line, "
                        f"and this is {line.strip()[:40]!r} ({getattr(error, 'msg', error)})."
                    ) from None
            done += len(lines)
            yield run


def _flat(record: Any) -> dict[str, Any]:
    """An inner object's keys become `outer.inner`."""
    if not isinstance(record, dict):
        raise ValueError("not an object")
    if dict in map(type, record.values()):
        for key in [key for key, value in record.items() if isinstance(value, dict)]:
            record.update({f"{key}.{inner}": value for inner, value in _flat(record.pop(key)).items()})
    return record


def _json_column(values: list[Any]) -> pa.Array:
    if list not in map(type, values):
        return arrow_column(values)
    lists = arrow_column([value if value is None or type(value) is list else [value] for value in values])
    with suppress(pa.ArrowException):  # a list of words is no embedding
        return lists.cast(pa.list_(pa.float64()))
    return lists
