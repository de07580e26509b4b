"""Tables as training data: find the labels and the weights, and learn the encoding from the other columns."""

import warnings
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hingeline.io.batch import Batch, as_text, coded
from hingeline.io.labels import Coded, Labels
from hingeline.io.limits import check_classes, check_labels, check_model_size
from hingeline.io.names import PLAIN_NUMBER, folded, loose
from hingeline.io.options import ColumnOptions, ReadOptions
from hingeline.io.training_set import Encoded, Progress, TrainingSet
from hingeline.tables.encoder import Encoder
from hingeline.tables.meanings import TableStats
from hingeline.tables.scalars import Scalar
from hingeline.tables.spellings import MISSING
from hingeline.tables.stats import ColumnStats
from hingeline.tables.targets import Target, labels_of, names_of

_TOTALS = ("total", "totals", "total:", "grand total", "sum", "average", "mean")
_ROWS_PER_CLASS = 5  # on average, for a class of one row to look odd


class TableSet(TrainingSet):
    def __init__(
        self,
        shards: Sequence[Any],
        read: Callable[[Any], Iterable[Batch]],
        target: Target,
        options: ColumnOptions,
        keep: bool,
        progress: Progress = lambda rows: None,
        reading: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    ) -> None:
        """`read` gives a shard's batches. With `keep` they stay in memory, and no shard is read twice."""
        self.target, self.options, self._read, self._reading = target, options, read, reading
        self.rows, self.skipped = dict.fromkeys(shards, 0), 0
        self._kept: dict[Any, Iterable[Batch]] = {}
        self._stats: TableStats | None = None
        self._ends: dict[str, str] = {}  # the labels of each file's first and last row, with their places
        counts: Counter[str] = Counter()
        for shard in shards:
            self._scan(shard, counts, keep, progress)
        assert self._stats is not None, "every table has a batch"
        if reading.multilabel is not False and not reading.tag_separator:
            _warn_of_joined_tags(counts)
        if self.is_multilabel:
            if isinstance(target, str):
                _refuse_flag_lists(counts, sum(self.rows.values()), target)
            self.labels = Labels.from_tags(counts, f"Column {target!r}")
        else:
            self.labels = Labels.from_texts(counts, f"Column {target!r}", options.exact_labels)
            _warn_of_odd_labels(self.labels.names, options.exact_labels)
            _warn_of_lone_ends(self._ends, counts)
        self.encoder: Encoder = self._stats.encoder(self._all)
        if reading.header_line == 0:
            names = self._stats.names
            headless = names, tuple(name for name in names if name not in names_of(target))
            self.encoder = replace(self.encoder, headless=headless)
        self.filled = self._stats.filled(self.encoder)
        self._time: Scalar | None = self._stats.time_column()
        self.n_features = self.encoder.n_features
        check_model_size(self.n_features, 1 if self.is_multilabel else len(counts))

    def batches(self, shard: Any) -> Iterator[Encoded]:
        for batch in self._usable(shard):
            y = self._y([self._labels(batch)])
            yield Encoded(self.encoder.encode(batch), y, self._weights(batch))

    def whole(self) -> Encoded:
        if self.options.group:
            self.groups = _group_codes([batch[self.options.group] for batch in self._all()])
        if self._time:
            self.times = np.concatenate([_times(self._time, batch) for batch in self._all()])
        self._kept = {shard: _drained(deque(batches)) for shard, batches in self._kept.items()}
        encoded = super().whole()
        self._kept = {}
        return encoded

    def _scan(self, shard: Any, counts: Counter[str], keep: bool, progress: Progress) -> None:
        kept, last = [], None
        for raw in self._read(shard):
            batch, unlabelled = self._selected(raw)
            reserved = [*names_of(self.target), *filter(None, [self.options.weight])]
            self._stats = self._stats or TableStats(batch, reserved, self.options)
            self._stats.add(batch, self._weights(batch))
            counts.update(self._labels(batch).counts())
            (check_labels if self.is_multilabel else check_classes)(len(counts), f"Column {self.target!r}")
            self.rows[shard] += len(batch)
            self.skipped += unlabelled
            self.weightless += len(raw) - len(batch) - unlabelled
            progress(sum(self.rows.values()))
            kept += [batch] if keep else []
            if len(batch) and last is None:
                self._note_end(batch, 0)
            last = batch if len(batch) else last
        if last is not None:
            self._note_end(last, len(last) - 1)
            _refuse_totals(last)
        if keep:
            self._kept[shard] = kept

    def _note_end(self, batch: Batch, row: int) -> None:
        if (batch.separator or batch.is_sheet) and not self.is_multilabel:
            labels = self._labels(batch)
            self._ends[labels.texts[labels.codes[row]]] = batch.where(row)

    def _labels(self, batch: Batch) -> Coded:
        return labels_of(batch, self.target, self._reading)

    def _all(self) -> Iterator[Batch]:
        return (batch for shard in self.rows for batch in self._usable(shard))

    def _usable(self, shard: Any) -> Iterable[Batch]:
        return self._kept.get(shard) or (self._selected(batch)[0] for batch in self._read(shard))

    def _selected(self, batch: Batch) -> tuple[Batch, int]:
        """The rows with a label and some weight, and the number without a label."""
        batch = batch.without(self.options.missing)
        labels = self._labels(batch)
        self.is_multilabel |= labels.indptr is not None  # where a row without labels is a row like any other
        labelled = batch if self.is_multilabel else batch.select(labels.codes >= 0)
        weights = self._weights(labelled)
        return labelled if weights is None else labelled.select(weights > 0), len(batch) - len(labelled)

    def _weights(self, batch: Batch) -> np.ndarray | None:
        if not (name := self.options.weight):
            return None
        stats = ColumnStats(name, self.options)  # weights are needed before the other columns are known
        stats.add(batch, None)
        spelling = stats.number_spelling(batch.separator)
        weights = spelling.read(batch[name]).astype(np.float64)
        if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
            raise ValueError(f"{batch.quote(name, wrong.argmax())} is not a weight: {spelling}, at least 0.")
        return weights


def _group_codes(parts: list[pa.Array]) -> np.ndarray:
    """A row with no group is one of its own."""
    codes = coded(pa.concat_arrays(list(map(as_text, parts)))).codes
    return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]


def _times(column: Scalar, batch: Batch) -> np.ndarray:
    times = column.values(batch)
    if (empty := np.isnan(times)).any():
        raise ValueError(f"{batch.where(empty.argmax())} has no time in column {column.name!r}. See --time.")
    return times


def _drained(batches: deque[Batch]) -> Iterator[Batch]:
    """Each batch is freed as the matrix grows."""
    while batches:
        yield batches.popleft()


def _warn_of_odd_labels(labels: list[str], exact: bool) -> None:
    """Labels are kept as written, which for these may not be what was meant."""
    first_spellings: dict[Hashable, str] = {}
    for label in labels:
        if label in MISSING:
            advice = "If it means 'no label', pass it to --missing."
        elif (twin := first_spellings.setdefault(loose(label), label)) == label or exact:
            continue
        elif PLAIN_NUMBER.fullmatch(label):
            advice = f"It is the same number as the label {twin!r}, but spelled otherwise."
        else:
            advice = f"It differs from the label {twin!r} only in its spelling."
        warnings.warn(f"The label {label!r} is kept as a class. {advice}", stacklevel=1)


def _refuse_flag_lists(tags: Counter[str], n_rows: int, target: str) -> None:
    if tags.total() >= 2 * n_rows > 0 and set(map(loose, tags)) <= {0, 1, "false", "true"}:
        raise ValueError(
            f"Column {target!r} holds lists of 0 and 1, which would be read as two tags. "
            "List the tags that each row has, or give each label a 0/1 column of its own."
        )


def _warn_of_joined_tags(labels: Counter[str]) -> None:
    """Labels like 'a|b' beside 'a' are most likely lists."""
    bare = {label.strip("[]") for label in labels}
    for mark in ",|;":
        joined = [label for label in labels if mark in label]
        lists = [label for label in joined if any(part.strip(" []") in bare for part in label.split(mark))]
        if len(lists) >= max(2, len(joined) / 2):
            warnings.warn(
                f"{lists[0][:60]!r} is read as one label. If it is a list of tags, "
                f"pass --tag-separator '{mark}'.",
                stacklevel=1,
            )


def _warn_of_lone_ends(ends: dict[str, str], counts: Counter[str]) -> None:
    lone = [label for label, count in counts.items() if count == 1]
    if counts.total() >= _ROWS_PER_CLASS * len(counts) and ends.keys() >= set(lone):
        for label in lone:
            warnings.warn(
                f"{ends[label]} is the only row of class {label!r}. If it holds units or totals, remove it.",
                stacklevel=1,
            )


def _refuse_totals(batch: Batch) -> None:
    """A spreadsheet's last row of sums would be an outlier in every column."""
    name, cells = next(iter(batch.columns.items()))
    last = cells[-1].as_py()
    is_spreadsheet = batch.unit == "line" or batch.is_sheet
    if is_spreadsheet and folded(str(last)) in _TOTALS and coded(cells).counts()[last] == 1:
        raise ValueError(
            f"{batch.quote(name, len(batch) - 1)} marks a row of totals, not of data. Remove the row."
        )
