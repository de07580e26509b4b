"""NumPy archives with the keys X and y."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from hingeline.io.labels import Coded
from hingeline.io.limits import check_model_size
from hingeline.io.names import listing

BLOCK_BYTES = 1 << 23


def blocks(path: Path) -> Iterator[tuple[np.ndarray, Coded]]:
    """The rows in order, in float32 if that holds them and else in float64, with their labels."""
    try:
        with zipfile.ZipFile(path) as archive:
            keys = [name.removesuffix(".npy") for name in archive.namelist()]
            if "X" not in keys:
                raise ValueError(f"it needs the keys 'X' and 'y', and has {listing(keys)}")
            y = npy.read_array(archive.open("y.npy"), allow_pickle=False) if "y" in keys else None
            yield from _labelled(archive.open("X.npy"), y)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} cannot be read: {error}.") from error


def _labelled(stream: IO[bytes], y: np.ndarray | None) -> Iterator[tuple[np.ndarray, Coded]]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, is_by_column, dtype = read_header(stream)
    if len(shape) != 2 or not shape[1] or dtype.kind not in "biuf":
        raise ValueError(f"X must be a matrix of numbers, but has the shape {shape} and the type {dtype}")
    if y is not None and y.shape not in (shape[:1], (shape[0], 1)):
        raise ValueError(
            f"y must hold one label for each of the {shape[0]:,} rows, but has the shape {y.shape}"
        )
    check_model_size(shape[1], 1)
    row_bytes = shape[1] * dtype.itemsize
    step = max(1, shape[0] if is_by_column else BLOCK_BYTES // row_bytes)
    for start in range(0, shape[0], step):
        rows = min(step, shape[0] - start)
        flat = np.frombuffer(stream.read(rows * row_bytes), dtype)
        X = flat.reshape(rows, shape[1], order="F" if is_by_column else "C")
        X = X.astype(np.float32 if np.can_cast(dtype, np.float32) else np.float64, order="C")
        if not (finite := np.isfinite(X).all(axis=1)).all():
            raise ValueError(f"X[{start + finite.argmin()}] holds NaN or infinity")
        yield X, Coded([], np.full(rows, -1)) if y is None else _coded(y[start : start + rows].ravel())


def _coded(y: np.ndarray) -> Coded:
    distinct, codes = np.unique(y, return_inverse=True)
    is_empty = np.isnan(distinct) if y.dtype.kind == "f" else distinct.astype(str) == ""
    return Coded(distinct.astype(str).tolist(), np.where(is_empty[codes], -1, codes))
