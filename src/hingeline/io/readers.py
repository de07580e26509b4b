"""Any table as batches: a file or a data frame.

A new format is a module with a `batches` function, a case here, and its name and extensions in `options.py`.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hingeline.io import delimited, fasttext, parquet, records, workbook
from hingeline.io.batch import Batch, arrow_column, is_filled, is_text, pc
from hingeline.io.files import encoding_of, format_of
from hingeline.io.options import ReadOptions


def file_batches(
    path: Path, options: ReadOptions, expected: Sequence[str] = (), labels: Sequence[str] = ()
) -> Iterator[Batch]:
    """At least one batch, so that even a table without rows shows its columns.

    The `expected` column names mark the header, and `labels` are those that must keep their spelling.
    """
    match format_of(path, options):
        case "parquet":
            return parquet.batches(path)
        case "jsonl":
            return records.batches(path, encoding_of(path, options), labels)
        case "fasttext":
            return _data_rows(fasttext.batches(path, encoding_of(path, options)))
        case "excel":
            return _data_rows(workbook.batches(path, options, expected))
        case _:
            return _data_rows(delimited.batches(path, options, expected))


def frame_batch(frame: Any) -> Batch:
    """A pandas or Polars frame, an Arrow table, a dict of columns, or one or more dicts that are rows."""
    if isinstance(frame, Mapping) and any(
        np.ndim(cells) == 0 for cells in frame.values() if type(cells) is not list
    ):
        frame = [dict(frame)]
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        table = pa.table([arrow_column(cells) for _, cells in frame.items()], list(map(str, frame.columns)))
    elif isinstance(frame, Mapping):
        table = pa.table([arrow_column(cells) for cells in frame.values()], list(map(str, frame)))
    elif isinstance(frame, list | tuple) and all(isinstance(row, Mapping) for row in frame):
        table = pa.table(records.columns_of(frame))
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
        table = pa.table(frame)
    else:
        raise TypeError(f"Expected a data frame, a dict or a list of dicts, got a {type(frame).__name__}.")
    return Batch.of(table, "The data frame", np.arange(table.num_rows))


def _data_rows(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Without empty rows, and the headers in the middle of files that were joined end to end."""
    empty, inner, first = 0, 0, ""  # rows that were empty; those of them with data below; the first
    for batch in batches:
        filled = batch.is_written.copy() if batch.is_written is not None else np.zeros(len(batch), bool)
        is_header = np.full(len(batch), len(batch.columns) > 1)
        for name, cells in batch.columns.items():
            filled |= is_filled(cells)
            is_header &= is_text(cells.type) and (
                pc.equal(cells, name).fill_null(name.startswith("unnamed ")).to_numpy(False)
            )
            if filled.all() and not is_header.any():
                break
        if len(batch) and _is_rule(batch):
            filled[0] = False
        if filled.any():
            inner = empty + int((~filled[: np.flatnonzero(filled)[-1]]).sum())
        empty += int((~filled).sum())
        first = first or ("" if filled.all() else batch.where(filled.argmin()))
        yield batch.select(filled & ~is_header)
    if inner:
        warnings.warn(
            f"{first} is empty. Skipped {inner:,} empty row{'s' * (inner > 1)} in all.", stacklevel=1
        )


def _is_rule(batch: Batch) -> bool:
    """Whether the first row has only dashes, as SQL clients print below the header."""
    cells = (str(column[0].as_py() if column[0].is_valid else "") for column in batch.columns.values())
    return len(batch.columns) > 1 and not any(cell.strip("-=") for cell in cells)
