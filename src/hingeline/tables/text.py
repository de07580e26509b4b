"""Text as tf-idf of words, word pairs, and runs of two to five characters.

The features are those of scikit-learn's TfidfVectorizer. Each different token is cut up only once, and
documents are sparse counts of tokens, so no Python code runs for each word of a document.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from hingeline.io.batch import Batch, across_columns, as_text, pc
from hingeline.io.names import plain
from hingeline.tables.columns import Column

MAX_TERMS = 200_000  # of each of the two sorts, in one column; the commonest are kept
ROWS_TO_DROP_LONE_TERMS = 100  # from here on a term of one row only says more about that row than its class
LONGEST_RUN = 5
_CHUNK_CELLS = 1 << 17
_CELLS_PER_ROW = 10  # that are about as much work as a row of a table

_TEXT = pa.large_string()
_NOTHING, _SPACE = pa.scalar("", _TEXT), pa.scalar(" ", _TEXT)


class Terms(NamedTuple):
    """The terms of some rows: `texts[ids[n]]` occurs in row `rows[n]`."""

    texts: pa.Array
    rows: np.ndarray
    ids: np.ndarray
    n_rows: int

    def counts(self) -> sparse.csr_array:
        """Terms by rows."""
        ones = np.ones(len(self.ids), np.int32)
        return sparse.coo_array((ones, (self.ids, self.rows)), (len(self.texts), self.n_rows)).tocsr()


class Counts(NamedTuple):
    texts: pa.Array
    matrix: sparse.csr_array  # terms by documents


class Lookup:
    def __init__(self, terms: list[str]) -> None:
        self.terms = pa.array(terms, _TEXT)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: n for n, term in enumerate(self.terms.to_numpy(False))}

    def places(self, texts: pa.Array) -> np.ndarray:
        """-1 for an unknown term. Arrow is quicker for each, but hashes the vocabulary anew on every call."""
        if 4 * len(texts) < len(self.terms):
            return np.fromiter(map(self._places.get, texts.to_numpy(False), repeat(-1)), np.int32)
        return np.asarray(pc.index_in(texts, self.terms).fill_null(-1).to_numpy())


@dataclass(frozen=True, eq=False)
class Text(Column):
    """The words' features, then the runs'. Each half has sublinear counts and unit length."""

    kind, treatment = "text", "tf-idf of words and runs of characters"
    words: list[str]
    word_idf: np.ndarray
    runs: list[str]
    run_idf: np.ndarray
    keeps_marks: bool = False  # whether combining marks, such as Hindi's vowels, are part of a word
    empty_share: float = 0.0

    @property
    def width(self) -> int:
        return len(self.words) + len(self.runs)

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return [Lookup(self.words), Lookup(self.runs)]

    def features(self, batch: Batch, dtype: str) -> sparse.csr_array:
        counts = batch.memo.pop(self.name, None) or _counts(batch, self.name, self.keeps_marks)
        halves = list(zip(counts, self._lookups, strict=True))
        size = counts[1].matrix.nnz // _CELLS_PER_ROW
        words, runs = across_columns(lambda half: _by_document(*half), halves, size)
        indptr = words.indptr.astype(np.int64) + runs.indptr
        values, indices = np.empty(indptr[-1]), np.empty(indptr[-1], np.int32)

        def fill(rows: tuple[int, int]) -> None:
            """A few rows at a time, so that no temporary array needs fresh memory."""
            parts = _tf_idf(words, *rows, self.word_idf), _tf_idf(runs, *rows, self.run_idf)
            X, cells = sparse.hstack(parts, format="csr"), slice(indptr[rows[0]], indptr[rows[1]])
            values[cells], indices[cells] = X.data, X.indices

        starts = np.searchsorted(indptr, np.arange(0, indptr[-1], _CHUNK_CELLS))
        across_columns(fill, list(pairwise(np.unique([*starts, len(batch)]))), size)
        indptr = indptr.astype(np.int32 if indptr[-1] < 2**31 else np.int64)
        return sparse.csr_array((values, indices, indptr), (len(batch), self.width))

    def feature_names(self) -> list[str]:
        words = [f"{self.name}: {word}" for word in self.words]
        return words + [f"{self.name}: [{run.replace(' ', '_')}]" for run in self.runs]


class Vocabulary:
    """Counts the rows that hold each term, batch by batch."""

    def __init__(self, name: str) -> None:
        self.name, self.rows, self.empty = name, 0, 0
        self._halves = [pa.table({"term": pa.array([], _TEXT), "rows": np.empty(0, int)})] * 2

    def add(self, batch: Batch) -> None:
        self.rows, self.empty = self.rows + len(batch), self.empty + batch[self.name].null_count
        batch.memo[self.name] = _counts(batch, self.name, True)  # for the features, if the batch is kept
        for n, (texts, matrix) in enumerate(batch.memo[self.name]):
            found = pa.table({"term": texts, "rows": np.diff(matrix.indptr).astype(int)})
            table = pa.concat_tables([self._halves[n], found])
            # Forget the rarest terms when there are far more than can be kept.
            self._halves[n] = table if len(table) <= 15 * MAX_TERMS else _commonest(table, 8 * MAX_TERMS, 1)

    def column(self) -> Text:
        words, runs = across_columns(self._chosen, self._halves, len(self._halves[1]))
        return Text(self.name, words[0], words[1], runs[0], runs[1], True, self.empty / max(self.rows, 1))

    def _chosen(self, table: pa.Table) -> tuple[list[str], np.ndarray]:
        table = _commonest(table, MAX_TERMS, 2 if self.rows >= ROWS_TO_DROP_LONE_TERMS else 1).sort_by("term")
        return table["term"].to_numpy().tolist(), np.log((1 + self.rows) / (1 + table["rows"].to_numpy())) + 1


def _commonest(table: pa.Table, most: int, least_rows: int) -> pa.Table:
    """At most `most` terms. Terms of equal count stay or go together, so that their order does not matter."""
    terms = table["term"].combine_chunks().dictionary_encode()
    rows = np.bincount(terms.indices.to_numpy(), table["rows"].to_numpy()).astype(int)
    if len(rows) > most:
        least_rows = max(least_rows, np.partition(rows, -most - 1)[-most - 1] + 1)
    return pa.table({"term": terms.dictionary, "rows": rows}).filter(rows >= least_rows)


def _counts(batch: Batch, name: str, keeps_marks: bool) -> list[Counts]:
    """Of the words and pairs, and of the runs."""
    tokens = _tokens(batch, name)

    def half(of_words: bool) -> Counts:
        terms = _words(tokens, keeps_marks) if of_words else _runs(tokens.texts)
        return Counts(terms.texts, terms.counts() if of_words else terms.counts() @ tokens.counts())

    return across_columns(half, [True, False], len(tokens.ids))


def _tokens(batch: Batch, name: str) -> Terms:
    """What stands between spaces."""
    documents = pa.array([plain(text or "") for text in as_text(batch[name]).to_numpy(False)], _TEXT)
    lists = pc.utf8_split_whitespace(documents)
    tokens = lists.flatten().dictionary_encode()
    return Terms(tokens.dictionary, _owners(lists), tokens.indices.to_numpy(), len(batch))


def _words(tokens: Terms, keeps_marks: bool) -> Terms:
    """The words, and the pairs of neighbours."""
    find = _word_pattern(keeps_marks and not pc.all(pc.string_is_ascii(tokens.texts)).as_py()).findall
    lists = pa.array(list(map(find, tokens.texts.to_numpy(False))), pa.list_(_TEXT))
    words = lists.flatten().dictionary_encode()
    in_order = pa.ListArray.from_arrays(lists.offsets, words.indices).take(tokens.ids)
    rows, ids, size = tokens.rows[_owners(in_order)], in_order.flatten().to_numpy(), len(words.dictionary)
    is_pair = rows[1:] == rows[:-1]
    pairs = pa.array((ids[:-1].astype(np.int64) * size + ids[1:])[is_pair]).dictionary_encode()
    first, second = map(words.dictionary.take, np.divmod(pairs.dictionary.to_numpy(), max(size, 1)))
    texts = pa.concat_arrays([words.dictionary, pc.binary_join_element_wise(first, second, _SPACE)])
    ids = np.concatenate([ids, pairs.indices.to_numpy() + size])
    return Terms(texts, np.concatenate([rows, rows[1:][is_pair]]), ids, tokens.n_rows)


def _runs(tokens: pa.Array) -> Terms:
    """The runs in each token, which has a space at either end. A run is a shorter one and a character."""
    padded = pc.binary_join_element_wise(_SPACE, tokens, _SPACE, _NOTHING)
    lengths = pc.utf8_length(padded).to_numpy()
    points = np.frombuffer("".join(padded.to_numpy(False)).encode("utf-32-le"), np.uint32)
    owners = np.repeat(np.arange(len(tokens), dtype=np.int32), lengths)
    coded = pa.array(points).dictionary_encode()
    characters, letters = pa.array(map(chr, coded.dictionary.to_pylist()), _TEXT), coded.indices.to_numpy()
    room = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(points))  # up to the token's end
    starts = np.flatnonzero((lengths > 2)[owners])  # spaces at a document's ends leave an empty token
    texts, ids, found, done = characters, letters[starts], [], 0
    for size in range(2, LONGEST_RUN + 1):
        fits = room[starts] >= size
        starts = starts[fits]
        codes = ids[fits].astype(np.int64) * len(characters) + letters[starts + size - 1]
        runs = pa.array(codes).dictionary_encode()
        shorter, last = np.divmod(runs.dictionary.to_numpy(), max(len(characters), 1))
        texts = pc.binary_join_element_wise(texts.take(shorter), characters.take(last), _NOTHING)
        ids = runs.indices.to_numpy()
        found.append((texts, owners[starts], ids + done))
        done += len(texts)
    all_texts, rows, all_ids = zip(*found, strict=True)
    return Terms(pa.concat_arrays(all_texts), np.concatenate(rows), np.concatenate(all_ids), len(tokens))


def _owners(lists: pa.Array) -> np.ndarray:
    return np.repeat(np.arange(len(lists), dtype=np.int32), np.diff(lists.offsets.to_numpy()))


@cache
def _word_pattern(keeps_marks: bool) -> re.Pattern[str]:
    """Python's \\w leaves out combining marks."""
    points = map(chr, range(0x300, 0x1F000) if keeps_marks else ())
    marks = "".join(point for point in points if unicodedata.category(point)[0] == "M")
    return re.compile(rf"\w[\w{marks}]*")


def _by_document(counts: Counts, lookup: Lookup) -> sparse.csr_array:
    """Documents by the vocabulary's terms. Transposing sorts each row in linear time."""
    places, ends = lookup.places(counts.texts), np.zeros(len(lookup.terms) + 1, counts.matrix.indptr.dtype)
    known = np.flatnonzero(places >= 0)
    chosen = counts.matrix[known[np.argsort(places[known])]]
    ends[np.sort(places[known]) + 1] = chosen.indptr[1:]
    parts = chosen.data, chosen.indices, np.maximum.accumulate(ends)
    return sparse.csc_array(parts, (chosen.shape[1], len(lookup.terms))).tocsr()


def _tf_idf(counts: sparse.csr_array, start: int, stop: int, idf: np.ndarray) -> sparse.csr_array:
    cells = slice(counts.indptr[start], counts.indptr[stop])
    values = (np.log(counts.data[cells]) + 1) * idf.take(counts.indices[cells])
    parts = values, counts.indices[cells], counts.indptr[start : stop + 1] - cells.start
    X = sparse.csr_array(parts, (stop - start, len(idf)))
    inplace_csr_row_normalize_l2(X)
    return X
