"""A table's labels: one column of classes, one column with lists of tags, or several 0/1 columns."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from hingeline.io.batch import Batch, coded, is_list, is_text, pc
from hingeline.io.labels import Coded
from hingeline.io.names import Matcher
from hingeline.io.options import ReadOptions

Target = str | tuple[str, ...]

_FLAGS = Matcher(["0", "1", "false", "true", "no", "yes", "f", "t", "n", "y"])  # the odd ones are set
_PRINTED_LIST = re.compile(r"""\[\s*(["'].*["']\s*)?\]""", re.DOTALL)


def names_of(target: str | Sequence[str] | None) -> tuple[str, ...]:
    return (target,) if isinstance(target, str) else tuple(target or ())


def labels_of(batch: Batch, target: str | Sequence[str], options: ReadOptions) -> Coded:
    """The rows' labels, with `indptr` if a row can have several."""
    name, *others = names_of(target)
    labels = _flags(batch, [name, *others]) if others else _cells(batch, name, options)
    if options.multilabel is False and labels.indptr is not None:
        if (several := np.diff(labels.indptr) > 1).any():
            raise ValueError(
                f"{batch.where(several.argmax())} has several labels, as only multilabel data may."
            )
        return labels.single()
    return labels.several() if options.multilabel else labels


def _cells(batch: Batch, name: str, options: ReadOptions) -> Coded:
    cells = batch.lists.get(batch.own_name(name), batch[name])
    if not is_list(cells.type):
        column, first = coded(cells), pc.first(cells).as_py() if is_text(cells.type) else None
        is_printed = options.multilabel is not False and _PRINTED_LIST.fullmatch(first or "")
        if not (options.tag_separator or is_printed):
            return column
        tags = [_split(text, options.tag_separator or ",") for text in column.texts]
        cells = pa.array([*tags, []], pa.list_(pa.string())).take(column.codes % (len(tags) + 1))
    flat = coded(cells.flatten())
    texts = [text.strip() for text in flat.texts]
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    is_tag = flat.spread(np.array(list(map(bool, texts)), bool), False)
    ends = np.append(0, is_tag.cumsum())[np.append(0, lengths.cumsum())]
    return Coded(texts, flat.codes[is_tag], ends)


def _split(text: str, separator: str) -> list[str]:
    if text[0] + text[-1] == "[]":
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            # NumPy prints no commas, and Python would join the neighbours.
            return list(map(str, ast.literal_eval(re.sub(r"'\s+'", "', '", text))))
        text = text[1:-1]
    return text.split(separator)


def _flags(batch: Batch, names: list[str]) -> Coded:
    """Each column is a label, of the rows where it is set. An empty cell is not."""
    rows = []
    for name in names:
        column = coded(batch[name])
        flags = column.spread(_FLAGS.indices(column.texts), 0)
        if (flags < 0).any():
            raise ValueError(
                f"{batch.quote(name, flags.argmin())} is not 0 or 1, as one of several targets must be."
            )
        rows.append(np.flatnonzero(flags % 2))
    owners, codes = np.concatenate(rows), np.repeat(np.arange(len(names)), list(map(len, rows)))
    ends = np.append(0, np.bincount(owners, minlength=len(batch)).cumsum())
    return Coded(names, codes[np.argsort(owners, kind="stable")], ends)
