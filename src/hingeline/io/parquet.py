"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from hingeline.io.batch import Batch

BATCH_BYTES = 1 << 25
MAX_BATCH_ROWS = 1 << 16


def batches(path: Path) -> Iterator[Batch]:
    try:
        # Spark's and Hive's old timestamps overflow in nanoseconds.
        with pyarrow.parquet.ParquetFile(
            path, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as file:
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            unnamed_index = [name for name in index if str(name).startswith("__index_level_")]
            done, parts = 0, file.iter_batches(_rows_per_batch(file.metadata))
            for part in parts if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
                places = np.arange(part.num_rows) + done + 1
                yield Batch.of(pa.table(part).drop_columns(unnamed_index), path, places)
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
