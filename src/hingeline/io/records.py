"""JSON Lines, and JSON arrays of objects. Numbers keep their type."""

import pickle
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import jiter
import numpy as np
import pyarrow as pa

from hingeline.io.batch import Batch, arrow_column
from hingeline.io.files import opened

BATCH_BYTES = 1 << 22
_HELD_BYTES = 1 << 26  # more waits in a temporary file

_decode = partial(jiter.from_json, cache_mode="keys")
# An escape is consumed whole, so that only the unpaired half of an emoji is left for the second branch.
_ESCAPE = re.compile(r"(\\ud[89ab]..\\ud[c-f]..|\\\\)|\\ud[89a-f]..", re.IGNORECASE)


def batches(path: Path, encoding: str, labels: Sequence[str]) -> Iterator[Batch]:
    """A record may leave keys out, so the batches wait until the whole file has shown its columns."""
    keys: dict[str, None] = {}
    with SpooledTemporaryFile(_HELD_BYTES) as held:
        count = 0
        for records, places, unit in _runs(path, encoding):
            columns = columns_of(records, labels)
            keys.update(dict.fromkeys(columns))
            pickle.dump((columns, places, unit), held, pickle.HIGHEST_PROTOCOL)
            count += 1
        if not keys:
            raise ValueError(f"{path} is empty.")
        held.seek(0)
        for columns, places, unit in (pickle.load(held) for _ in range(count)):
            table = pa.table({key: columns.get(key, pa.nulls(len(places))) for key in keys})
            yield Batch.of(table, path, places, unit=unit)


def columns_of(records: Sequence[Any], labels: Sequence[str] = ()) -> dict[str, pa.Array]:
    """An inner object's keys become `outer.inner`. The columns of `labels` keep 1.0 apart from 1."""
    columns: dict[str, pa.Array] = {}
    shapes = dict.fromkeys(map(tuple, records))
    keys = list(dict.fromkeys(chain.from_iterable(shapes)))
    # A record at a time, which is kinder to the cache than a key at a time.
    cells_by_row = list(
        chain.from_iterable(r.values() if len(shapes) == 1 else map(r.get, keys) for r in records)
    )
    for n, key in enumerate(keys):
        values = cells_by_row[n :: len(keys)]
        kinds = set(map(type, values)) - {type(None)}
        if dict in kinds:
            inner = columns_of([value if type(value) is dict else {} for value in values])
            columns |= {f"{key}.{name}": cells for name, cells in inner.items()}
            if kinds == {dict}:
                continue
            values = [None if type(value) is dict else value for value in values]
        if list in kinds and len(kinds) > 1:
            values = [value if value is None or type(value) is list else [value] for value in values]
        elif key in labels and float in kinds:
            values = [None if value is None or value != value else str(value) for value in values]
        cells = arrow_column(values)
        if cells.type == pa.list_(pa.string()) and key not in labels:
            with suppress(pa.ArrowInvalid):  # an embedding whose numbers are in quotes
                cells = cells.cast(pa.list_(pa.float64()))
        columns[str(key)] = cells
    return columns


def _runs(path: Path, encoding: str) -> Iterator[tuple[list[Any], np.ndarray, str]]:
    """Records, their places, and what those count."""
    with opened(path, encoding) as stream:
        done = 0
        while lines := stream.readlines(BATCH_BYTES):
            if not done and next((line for line in lines if not line.isspace()), "").lstrip()[:1] == "[":
                records = _array("".join(lines) + stream.read(), path)
                yield records, np.arange(len(records)) + 1, "record"
                return
            places = [number for number, line in enumerate(lines, done + 1) if not line.isspace()]
            records = _objects([lines[n - done - 1] for n in places], places, path)
            yield records, np.array(places, np.intp), "line"
            done += len(lines)


def _decoded(text: str) -> Any:
    if "\\" in text and ("\\ud" in text or "\\uD" in text):
        text = _ESCAPE.sub(lambda match: match[1] or "?", text)
    return _decode(text.encode())


def _objects(lines: list[str], numbers: list[int], path: Path) -> list[dict[str, Any]]:
    """All at once. If that fails, the lines are gone through to find the one at fault."""
    with suppress(ValueError):
        records = _decoded(f"[{','.join(lines)}]")
        if len(records) == len(lines) and set(map(type, records)) <= {dict}:
            return list(records)
    return [_object(line, path, number) for line, number in zip(lines, numbers, strict=True)]


def _object(line: str, path: Path, number: int) -> dict[str, Any]:
    try:
        if type(record := _decoded(line)) is dict:
            return record
        fault = "not an object"
    except ValueError as error:
        fault = str(error).replace("line 1 ", "")
    raise ValueError(
        f"{path}, line {number}: JSON Lines needs one object on each line, and this is "
        f"{line.strip()[:40]!r} ({fault}). One array of objects is read too."
    )


def _array(text: str, path: Path) -> list[dict[str, Any]]:
    try:
        records = _decoded(text)
    except ValueError as error:
        raise ValueError(f"{path} is neither a JSON array nor JSON Lines of objects: {error}.") from None
    for number, record in enumerate(records, 1):
        if type(record) is not dict:
            raise ValueError(
                f"{path}, record {number}: {str(record)[:40]!r} is not an object with named fields."
            )
    return list(records)
