"""From data files to a training set."""

from functools import partial
from pathlib import Path

from hingeline.io.files import holds_tables
from hingeline.io.names import listing
from hingeline.io.options import ColumnOptions, ReadOptions
from hingeline.io.training_set import Progress, TrainingSet


def scan(
    paths: list[Path],
    target: str | None = None,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    columns: ColumnOptions = ColumnOptions(),  # noqa: B008
    keep: bool = False,
    progress: Progress = lambda rows: None,
) -> TrainingSet:
    """Learn how to encode all the shards, in bounded memory unless their rows are to be kept."""
    if not holds_tables(paths, options):
        from hingeline.io.matrices import MatrixSet  # only LIBSVM needs the scanner, and only tables Arrow

        if target or columns != ColumnOptions():
            raise ValueError(f"{paths[0]} is read as a matrix, so it has no named columns. See --format.")
        return MatrixSet(paths, options, keep, progress)
    from hingeline.io.readers import file_batches
    from hingeline.tables.table_set import TableSet

    if target is None:
        names = next(file_batches(paths[0], options)).columns
        raise ValueError(f"Name the column of labels with --target. {paths[0]} has {listing(names)}.")
    expected = [target, *columns.text, *columns.categorical, *columns.numeric, *columns.drop]
    read = partial(file_batches, options=options, expected=expected)
    return TableSet(paths, read, target, columns, keep, progress)
