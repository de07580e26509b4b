"""Text as tf-idf of words, word pairs, and runs of two to five characters."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from hingeline.io.batch import Batch, as_text
from hingeline.io.names import plain

MAX_TERMS = 200_000  # of each of the two sorts, in one column; the commonest are kept
ROWS_TO_DROP_LONE_TERMS = 100  # from here on a term of one row only says more about that row than its class

# Saved vocabularies rest on these settings.
_WORDS = {"ngram_range": (1, 2), "token_pattern": r"\w+", "lowercase": False}
_RUNS = {"analyzer": "char_wb", "ngram_range": (2, 5), "lowercase": False}


@dataclass(frozen=True, eq=False)
class Text:
    """The words' features, then the runs'. Each half has sublinear counts and unit length."""

    kind: ClassVar = "text"
    name: str
    words: list[str]
    word_idf: np.ndarray
    runs: list[str]
    run_idf: np.ndarray

    @property
    def width(self) -> int:
        return len(self.words) + len(self.runs)

    @cached_property
    def _counters(self) -> tuple[CountVectorizer, CountVectorizer]:
        return CountVectorizer(vocabulary=self.words, **_WORDS), CountVectorizer(
            vocabulary=self.runs, **_RUNS
        )

    def features(self, batch: Batch) -> list[sparse.csr_array]:
        documents, (words, runs) = _documents(batch, self.name), self._counters
        halves = []
        if self.words:
            halves.append(_weighted(words.transform(documents), self.word_idf))
        if self.runs:
            counts, tokens = _tokens(documents)
            product = counts.tocsc() @ runs.transform(tokens).tocsc()  # to CSR, this sorts in linear time
            halves.append(_weighted(product.tocsr(), self.run_idf))
        return halves

    def feature_names(self) -> list[str]:
        words = [f"{self.name}: {word}" for word in self.words]
        return words + [f"{self.name}: [{run.replace(' ', '_')}]" for run in self.runs]


class Vocabulary:
    """Counts the rows that hold each term, batch by batch."""

    def __init__(self, name: str) -> None:
        self.name, self.rows = name, 0
        self.words: Counter[str] = Counter()
        self.runs: Counter[str] = Counter()

    def add(self, batch: Batch) -> None:
        documents = _documents(batch, self.name)
        self.rows += len(documents)
        for terms in map(CountVectorizer(**_WORDS).build_analyzer(), documents):
            self.words.update(set(terms))
        counts, tokens = _tokens(documents)
        if tokens:
            counter = CountVectorizer(**_RUNS)
            runs = counts @ counter.fit_transform(tokens)
            rows = np.bincount(runs.indices).tolist()
            self.runs.update({run: rows[index] for run, index in counter.vocabulary_.items()})
        self.words, self.runs = _bounded(self.words), _bounded(self.runs)

    def column(self) -> Text:
        return Text(self.name, *self._chosen(self.words), *self._chosen(self.runs))

    def _chosen(self, counts: Counter[str]) -> tuple[list[str], np.ndarray]:
        terms = sorted(_commonest(counts, MAX_TERMS, 2 if self.rows >= ROWS_TO_DROP_LONE_TERMS else 1))
        return terms, np.log((1 + self.rows) / (1 + np.array([counts[term] for term in terms]))) + 1


def _commonest(counts: Counter[str], most: int, least_rows: int) -> list[str]:
    """At most `most` terms. Terms of equal count stay or go together, so that their order does not matter."""
    if len(counts) > most:
        least_rows = max(least_rows, np.sort(np.fromiter(counts.values(), int))[-most - 1] + 1)
    return [term for term, rows in counts.items() if rows >= least_rows]


def _bounded(counts: Counter[str]) -> Counter[str]:
    """Forget the rarest terms when there are far more than can be kept."""
    if len(counts) <= 15 * MAX_TERMS:
        return counts
    return Counter({term: counts[term] for term in _commonest(counts, 8 * MAX_TERMS, 1)})


def _documents(batch: Batch, name: str) -> list[str]:
    return [plain(text or "") for text in as_text(batch[name]).to_pylist()]


def _tokens(documents: list[str]) -> tuple[sparse.csr_array, list[str]]:
    """Each document's counts of the tokens. Runs stay inside a token, so each is cut up only once."""
    if not any(documents):
        return sparse.csr_array((len(documents), 0), dtype=np.int64), []
    counter = CountVectorizer(analyzer=str.split)
    return counter.fit_transform(documents), counter.get_feature_names_out().tolist()


def _weighted(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    values = (np.log(counts.data) + 1) * idf[counts.indices]
    return normalize(sparse.csr_array((values, counts.indices, counts.indptr), counts.shape), copy=False)
