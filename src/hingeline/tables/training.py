"""From data files to a training set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hingeline.io.files import format_of, holds_tables
from hingeline.io.names import listing
from hingeline.io.options import ColumnOptions, ReadOptions
from hingeline.io.training_set import Progress, TrainingSet


def scan(
    paths: list[Path],
    target: str | Sequence[str] | None = None,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    columns: ColumnOptions = ColumnOptions(),  # noqa: B008
    keep: bool = False,
    progress: Progress = lambda rows: None,
) -> TrainingSet:
    """Learn how to encode all the shards, in bounded memory unless their rows are to be kept.

    Several targets are the 0/1 columns of multilabel data.
    """
    if not holds_tables(paths, options):
        from hingeline.io.matrices import MatrixSet  # only LIBSVM needs the scanner, and only tables Arrow

        if target or columns != ColumnOptions():
            raise ValueError(f"{paths[0]} is read as a matrix, so it has no named columns. See --format.")
        return MatrixSet(paths, options, keep, progress)
    from hingeline.io import fasttext
    from hingeline.io.readers import file_batches
    from hingeline.tables.table_set import TableSet
    from hingeline.tables.targets import names_of

    if is_fasttext := format_of(paths[0], options) == "fasttext":
        target, columns = target or fasttext.LABEL, replace(columns, text=(fasttext.TEXT,))
    if not (targets := names_of(target)):
        names = next(file_batches(paths[0], options)).columns
        raise ValueError(f"Name the column of labels with --target. {paths[0]} has {listing(names)}.")
    expected = [*targets, *columns.text, *columns.categorical, *columns.numeric, *columns.drop]
    read = partial(file_batches, options=options, expected=expected, labels=targets)
    training = TableSet(paths, read, targets if targets[1:] else targets[0], columns, keep, progress, options)
    training.encoder = replace(training.encoder, is_fasttext=is_fasttext, tag_separator=options.tag_separator)
    return training
