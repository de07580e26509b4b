"""Read LIBSVM files block by block, on every core."""

import codecs
import os
import re
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hingeline.io import libsvm_scan
from hingeline.io.files import opened
from hingeline.io.labels import Coded
from hingeline.io.limits import MAX_FEATURES, MAX_LINE_BYTES
from hingeline.io.training_set import csr_of

BLOCK_BYTES = 1 << 21
MAX_THREADS = 8  # one thread reads and one stores, and they keep no more scanners than this busy

_TOKEN = re.compile(rb"[^\s#]{1,60}")
_LABELS = re.compile(rb"[^\s#]+")
_COUNTS = re.compile(rb"(\d+) (\d+) (\d+)[ \t]*(?=[\r\n])")
_FAULTS = {
    libsvm_scan.BAD_LABEL: "the label {!r} is not a number, nor a list of whole numbers like 3,17",
    libsvm_scan.BAD_PAIR: "expected index:value, found {!r}",
    libsvm_scan.BAD_VALUE: "the value in {!r} is not a finite number",
    libsvm_scan.INDEX_TOO_LARGE: f"the index in {{!r}} is past the limit of {MAX_FEATURES:,} features",
}


class Scanned(NamedTuple):
    """Consecutive rows. Index i is column i of `X`, whatever the file's base."""

    X: csr_array
    labels: Coded  # each value as it is first spelled
    lines: int


class _Fault(Exception):
    """A mistake, with its line in the block: a scanner cannot know how many lines came before."""

    def __init__(self, text: bytes, position: int, message: str) -> None:
        self.line, self.message = len((text[:position] + b".").splitlines()), message


class Header(NamedTuple):
    """The first line of an extreme-classification file, whose features count from 0."""

    rows: int
    features: int
    labels: int


def counts_of(path: Path) -> Header | None:
    with opened(path) as stream:
        match = _COUNTS.match(stream.read(100).removeprefix(codecs.BOM_UTF8))
    return Header(*map(int, match.groups())) if match else None


def blocks(path: Path, multilabel: bool | None = False) -> Iterator[Scanned]:
    """The file's rows, in order, with sorted indices. `multilabel=None` allows several labels on a row."""
    lines, rows, counts = 0, 0, counts_of(path)
    try:
        for block in _scanned(_texts(path), multilabel is not False):
            lines, rows = lines + block.lines, rows + block.X.shape[0]
            is_multilabel = multilabel or (counts and multilabel is None)
            yield block._replace(labels=block.labels.several()) if is_multilabel else block
        if counts and not rows <= counts.rows <= lines - 1:  # a row with nothing at all is an empty line
            raise ValueError(f"{path} has {rows:,} rows, where its first line promises {counts.rows:,}.")
    except _Fault as fault:
        raise ValueError(f"{path}, line {lines + fault.line}: {fault.message}.") from None


def _texts(path: Path) -> Iterator[bytes]:
    """Runs of whole lines, each ending with a line feed."""
    with opened(path) as stream:
        text = stream.read(BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ValueError(f"{path} is UTF-16 text. Save LIBSVM files as ASCII or UTF-8.")
        if counts := _COUNTS.match(text):
            text = text[counts.end() :]
        while text := text + stream.readline(MAX_LINE_BYTES):
            if len(text) >= MAX_LINE_BYTES:
                raise ValueError(
                    f"{path} goes past the limit of {MAX_LINE_BYTES:,} bytes without a line feed."
                )
            yield text if text.endswith(b"\n") else text + b"\n"
            text = stream.read(BLOCK_BYTES)


def _scanned(texts: Iterator[bytes], several: bool) -> Iterator[Scanned]:
    threads = min(os.cpu_count() or 1, MAX_THREADS)
    pending: deque[Future[Scanned]] = deque()
    scratch = threading.local()  # fresh memory is slow to touch, so each thread reuses its own
    if len(first := list(islice(texts, 2))) < 2:
        yield from (_parse(text, scratch, several) for text in first)
        return
    with ThreadPoolExecutor(threads) as pool:
        for text in chain(first, texts):
            pending.append(pool.submit(_parse, text, scratch, several))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _parse(text: bytes, scratch: threading.local, several: bool) -> Scanned:
    if getattr(scratch, "size", 0) < len(text):
        scratch.size = len(text) * 9 // 8
        scratch.rows = libsvm_scan.Buffers.for_text(scratch.size)
    out = scratch.rows
    status, position, rows, lines = libsvm_scan.scan(np.frombuffer(text, np.uint8), out)
    if status != libsvm_scan.OK:
        token = _token(text, position)
        hint = "; no space may follow the colon" * token.endswith(":")
        raise _Fault(text, position, _FAULTS[status].format(token) + hint)
    indptr = out.indptr[: rows + 1].copy()
    values, indices = out.values[: indptr[-1]].copy(), out.indices[: indptr[-1]].copy()
    X = csr_of(values, indices, indptr, int(indices.max(initial=0)) + 1)
    if not X.has_canonical_format:
        X.sort_indices()
        _refuse_repeats(X, text, out.starts)
    labels, starts = out.labels[:rows], out.starts[:rows]
    if not (is_list := np.isinf(labels)).any():
        return Scanned(X, _coded(labels, starts, text), lines)
    if not several:
        start = starts[is_list.argmax()]
        raise _Fault(
            text, start, f"{_token(text, start)!r} gives the row several labels, as only multilabel data may"
        )
    return Scanned(X, _tags(labels, starts, text), lines)


def _tags(labels: np.ndarray, starts: np.ndarray, text: bytes) -> Coded:
    has_labels, codes = ~np.isnan(labels), dict[bytes, int]()
    tokens = [_LABELS.match(text, start)[0] for start in starts[has_labels].tolist()]  # type: ignore[index]
    rows = [[codes.setdefault(tag, len(codes)) for tag in token.split(b",") if tag] for token in tokens]
    ends = np.append(0, np.cumsum(list(map(len, rows))))[np.append(0, has_labels.cumsum())]
    return Coded(list(map(bytes.decode, codes)), np.fromiter(chain.from_iterable(rows), np.int32), ends)


def _coded(labels: np.ndarray, starts: np.ndarray, text: bytes) -> Coded:
    distinct = np.unique(labels)
    codes, first = np.searchsorted(distinct, labels), np.full(len(distinct), len(text), starts.dtype)
    np.minimum.at(first, codes, starts)
    texts = [_token(text, start) for start in first[~np.isnan(distinct)]]
    codes[codes == len(texts)] = -1  # NaN sorts last
    return Coded(texts, codes)


def _refuse_repeats(X: csr_array, text: bytes, starts: np.ndarray) -> None:
    same = np.flatnonzero(X.indices[1:] == X.indices[:-1]) + 1
    repeats = same[~np.isin(same, X.indptr)]
    if len(repeats):
        row = np.searchsorted(X.indptr, repeats[0]) - 1
        raise _Fault(text, starts[row], f"index {X.indices[repeats[0]]} appears twice")


def _token(text: bytes, position: int) -> str:
    token = _TOKEN.match(text, position)
    return (token[0] if token else text[position : position + 1]).decode(errors="replace")
