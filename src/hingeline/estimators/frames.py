"""What `TableSVM` needs beyond the command: labels that keep their type, and messages in Python's words."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

import numpy as np

from hingeline.io.batch import Batch, coded
from hingeline.io.labels import Labels
from hingeline.io.names import Matcher
from hingeline.io.options import ColumnOptions
from hingeline.io.readers import frame_batch

_NAMES = "|".join(field.name.replace("_", "-") for field in fields(ColumnOptions))
_OPTION = re.compile(rf"(?<= )--({_NAMES})\b(?: ([.,])(?= |$))?")


def labels_as_given(labels: Labels, batch: Batch, target: str, X: Any, y: Any) -> Labels:
    """Classes with the user's own values, so that predictions compare equal to them."""
    if isinstance(y, str):
        columns = list(getattr(X, "column_names", None) or getattr(X, "columns", X))
        place = Matcher([str(column).strip() for column in columns]).index(batch.own_name(target))
        if place < 0:  # a field of a struct
            return labels
        y = X[columns[place]]
    found, firsts = np.unique(labels.indices(coded(batch[target])), return_index=True)
    given = np.asarray(y, dtype=object)[firsts[found >= 0]].tolist()
    if len(set(map(type, given))) > 1:
        return labels
    values = np.array(given)
    is_whole = values.dtype.kind == "f" and bool((values == np.rint(values)).all())
    return Labels(values, labels.names) if values.dtype.kind in "biuU" or is_whole else labels


def with_column(batch: Batch, values: Any, role: str) -> tuple[Batch, str]:
    """The batch with the labels, weights or groups as a column, and its name.

    A series that the frame still holds takes that column's place, so that it does not become a feature.
    """
    if np.ndim(values) != 1:
        raise ValueError(f"The {role}s must be one-dimensional, and these have the shape {np.shape(values)}.")
    if len(values) != len(batch):
        raise ValueError(f"The data frame has {len(batch):,} rows, and needs one {role} for each.")
    own = getattr(values, "name", None)
    name = own.strip() if isinstance(own, str) and own.strip() else role
    added = frame_batch({name: values})
    while batch.has(name) and not (own and batch.columns.get(name) == added.columns.get(name)):
        added = frame_batch({(name := name + "'"): values})
    merged = {key: getattr(batch, key) | getattr(added, key) for key in ("columns", "types", "lists")}
    return replace(batch, **merged), name


@contextmanager
def in_python_words() -> Iterator[None]:
    """Errors name the parameter ``date_order``, not the option --date-order."""
    try:
        yield
    except ValueError as error:
        if type(error) is ValueError:
            error.args = (_reworded(str(error)),)
        raise


@contextmanager
def warnings_in_python_words() -> Iterator[None]:
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
    finally:
        for warning in caught:
            warnings.warn(_reworded(str(warning.message)), warning.category, stacklevel=4)


def _reworded(message: str) -> str:
    def parameter(found: re.Match[str]) -> str:
        name = found[1].replace("-", "_")
        return f'`{name}="{found[2]}"`' if found[2] else f"`{name}`"

    return _OPTION.sub(parameter, message)
