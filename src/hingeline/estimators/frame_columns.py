"""A large frame of numbers as its own columns, which scikit-learn's checks would copy into one array."""

import sys
from typing import Any

import numpy as np

from hingeline.matrix.columns import SMALL_COPY, Columns
from hingeline.matrix.number_formats import format_name


def frame_columns(X: Any) -> Columns | None:
    """None unless X is a large pandas or Polars frame whose columns all hold numbers."""
    library = next((name for name in ("pandas", "polars") if _is_frame_of(name, X)), None)
    if library is None or 8 * X.shape[0] * X.shape[1] <= SMALL_COPY:
        return None
    columns = []
    for pieces in map(_pandas_pieces, X.items()) if library == "pandas" else map(_polars_pieces, X):
        if not (pieces and all(piece.ndim == 1 and format_name(piece.dtype) for piece in pieces)):
            return None
        columns.append(pieces)
    return Columns(columns)


def _is_frame_of(library: str, X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), "DataFrame", ()))


def _pandas_pieces(item: tuple[Any, Any]) -> list[np.ndarray]:
    column = item[1]
    is_sparse = hasattr(column.dtype, "fill_value")
    return [column.to_numpy()] if column.dtype.kind in "fiub" and not is_sparse else []


def _polars_pieces(column: Any) -> list[np.ndarray]:
    return [chunk.to_numpy() for chunk in column.get_chunks()]
