"""Data files as a trained model's features, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from hingeline.io.files import holds_tables
from hingeline.io.labels import Coded
from hingeline.io.options import EXTENSIONS, ColumnOptions, ReadOptions

MAX_SCORES = 1 << 21  # in a batch, however many classes there are

Target = str | Sequence[str] | None  # the column of labels, or several of 0 and 1


class Piece(NamedTuple):
    X: Any
    labels: Coded | None
    kept: list[Coded]  # the columns that were asked for


@dataclass
class Inputs:
    """Nothing is guessed: columns, spellings and the index base are the model's, or the user's."""

    paths: list[Path]
    options: ReadOptions
    columns: ColumnOptions
    n_features: int
    n_classes: int
    encoder: Any = None  # of a model that was trained on a table
    feature_names: Sequence[str] = ()  # of one that was trained on a frame of numbers
    index_base: int = 1
    unseen_values: int = 0  # met so far at LIBSVM indices that training never reached
    highest_unseen: int = 0

    def __post_init__(self) -> None:
        """What the user leaves open is as it was in training."""
        encoder, options = self.encoder, self.options
        if encoder and encoder.headless and options.header_line is None:
            options = replace(options, header_line=0)
        has_extension = any(EXTENSIONS.keys() & path.suffixes for path in self.paths)
        if encoder and encoder.is_fasttext and not has_extension:
            options = replace(options, format=options.format or "fasttext")
        separator = options.tag_separator or (encoder and encoder.tag_separator)
        self.options = replace(options, tag_separator=separator)

    def pieces(self, target: Target = None, keep: Sequence[str] = ()) -> Iterator[Piece]:
        """Labels come from a table's column `target`, and from a matrix file in any case."""
        read = self._table_pieces if holds_tables(self.paths, self.options) else self._matrix_pieces
        step = max(MAX_SCORES // self.n_classes, 1)
        for path in self.paths:
            for X, labels, kept in read(path, target, keep):
                for start in range(0, X.shape[0], step):
                    rows = slice(start, start + step)
                    part = X if X.shape[0] <= step else X[rows]
                    yield Piece(part, labels and labels.part(rows), [column.part(rows) for column in kept])

    def _matrix_pieces(self, path: Path, target: Target, keep: Sequence[str]) -> Iterator[Piece]:
        from hingeline.io.matrices import aligned, matrix_blocks

        if self.encoder or keep:
            reason = "--keep needs them" if keep else "the model was trained on a table"
            raise ValueError(f"{path} has no named columns, but {reason}.")
        base = self.index_base if self.options.index_base is None else self.options.index_base
        for block, labels in matrix_blocks(path, self.options):
            X, unseen = aligned(block, self.n_features, base, path)
            self.unseen_values += len(unseen)
            self.highest_unseen = int(unseen.max(initial=self.highest_unseen))
            yield Piece(X, labels, [])

    def _table_pieces(self, path: Path, target: Target, keep: Sequence[str]) -> Iterator[Piece]:
        from hingeline.io.batch import coded, emptied, is_filled
        from hingeline.io.readers import file_batches
        from hingeline.tables.spellings import MISSING
        from hingeline.tables.targets import labels_of

        model, encoder = self._encoder(path), None
        for batch in file_batches(path, self.options, [column.name for column in model.columns]):
            if model.headless and self.options.header_line == 0:
                batch = _renamed(batch, model.headless)
            for name in () if self.encoder else self.feature_names:  # a bare estimator's means are unknown
                empty = ~is_filled(emptied(batch.without(self.columns.missing)[name], MISSING))
                if empty.any():
                    raise ValueError(f"{batch.where(empty.argmax())}: the model needs a number in {name!r}.")
            encoder = encoder or model.adapted(batch, self.columns)
            labels = labels_of(batch.without(encoder.missing), target, self.options) if target else None
            yield Piece(encoder.encode(batch), labels, [coded(batch[name]) for name in keep])

    def _encoder(self, path: Path) -> Any:
        from hingeline.tables.encoder import Encoder
        from hingeline.tables.scalars import Number

        if self.encoder:
            return self.encoder
        if not len(self.feature_names):
            raise ValueError(
                f"{path} is a table, but the model knows no column names. Give it LIBSVM or .npz."
            )
        return Encoder([Number(name, 0.0, 1.0) for name in self.feature_names], {})


def _renamed(batch: Any, layouts: Sequence[Sequence[str]]) -> Any:
    """Columns without a header go by position, in a file that may lack the labels."""
    if not (batch.separator or batch.is_sheet):
        return batch
    for names in layouts:
        if len(names) == len(batch.columns):
            return replace(batch, columns=dict(zip(names, batch.columns.values(), strict=True)))
    raise ValueError(
        f"{batch.source} has {len(batch.columns)} columns and no header. The model needs the "
        f"{len(layouts[0])} of its training file, or the {len(layouts[1])} without labels."
    )
