"""The data that benchmarks run on: a folder of real sets, or bundled and generated ones without it.

In the folder, `NAME.npz` holds `y_train` and either `X_train` or the CSR parts `X_train_data`, `_indices`,
`_indptr` and `_shape`; likewise for `test`.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler


class Data(NamedTuple):
    X: Any  # float64, C-ordered or CSR
    y: np.ndarray


def generated_table(rows: int, columns: int, classes: int) -> Data:
    """Overlapping Gaussian classes with correlated columns."""
    random = np.random.default_rng(0)
    y = random.permutation(np.arange(rows) % classes)
    centres = random.normal(size=(classes, columns)) * np.sqrt(8 * np.log(classes) / columns)
    mixing = np.eye(columns) + random.normal(size=(columns, columns)) / (2 * np.sqrt(columns))
    return Data((centres[y] + random.normal(size=(rows, columns))) @ mixing, y)


def generated_text(rows: int, words: int, classes: int, length: int = 80, seed: int = 0) -> Data:
    """Tf-idf of documents whose words follow Zipf's law, a fifth of them by the class's own ranking."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % classes)
    ranks = (words ** random.random((rows, length))).astype(np.int32) - 1
    topical = random.random((rows, length)) < 0.2
    shifts = random.integers(words, size=classes)[np.where(random.random(rows) < 0.9, y, np.roll(y, 1))]
    tokens = (ranks + topical * shifts[:, None]) % words
    counts = sparse.csr_matrix(
        (np.ones(tokens.size), tokens.ravel(), np.arange(rows + 1) * length), shape=(rows, words)
    )
    counts.sum_duplicates()
    return Data(TfidfTransformer(sublinear_tf=True).fit_transform(counts), y)


BUILT_IN: dict[str, Callable[[], Any]] = {
    "iris": partial(datasets.load_iris, return_X_y=True),
    "breast_cancer": partial(datasets.load_breast_cancer, return_X_y=True),
    "digits": partial(datasets.load_digits, return_X_y=True),
    "generated_table": partial(generated_table, 25_000, 50, 2),
    "generated_reviews": partial(generated_text, 12_500, 50_000, 2),
    "generated_topics": partial(generated_text, 10_000, 50_000, 10),
    "generated_1000_classes": partial(generated_table, 25_000, 64, 1000),
}
_STANDS_IN_FOR = {
    "breast_cancer": ("spam", "leukemia"),
    "generated_table": ("a9a", "adult_raw", "skin"),
    "digits": ("banking77_minilm", "dna", "fashion_mnist", "letter", "shuttle"),
    "generated_reviews": ("imdb", "debian_depends"),
    "generated_topics": ("clinc150", "news20", "news20_bigram", "reuters"),
}
STAND_INS = {real: built_in for built_in, reals in _STANDS_IN_FOR.items() for real in reals}


def command_line(description: str | None) -> argparse.ArgumentParser:
    """A parser whose first, optional argument is the data folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", nargs="?", type=Path, help="the .npz sets (default: built-in data)")
    return parser


def available(folder: Path | None, name: str) -> str:
    """The name of the set that `load` gives for `name`: without a folder, a built-in one of the same kind."""
    return name if folder else STAND_INS.get(name, name)


def load(folder: Path | None, name: str, prepare: str = "raw") -> Data:
    """The training part of a set, after the space-separated steps of `prepare`; see `load_split`."""
    return _prepared(_read(folder, name, ["train"]), prepare)[0]


def load_split(folder: Path | None, name: str, prepare: str = "raw") -> tuple[Data, Data]:
    """The training and test parts.

    Steps: `raw`; `standardised` (sparse columns are only scaled); `/255`; `class:K` (K against the rest);
    and, on the training part alone, `head:N`, `sample:N` and `rare:N` (N negative rows to each positive one),
    `times:N` (N copies of the rows, each value jittered by 5%), `numbers` (with a length, a year, a price and
    a timestamp), `sentinels:J` (999999999 in columns 0 and J of two rows) and `counts` (tf-idf undone).
    """
    train, test = _prepared(_read(folder, name, ["train", "test"]), prepare)
    return train, test


def stored_bytes(X: Any) -> int:
    """The memory that the matrix takes."""
    return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes


def _read(folder: Path | None, name: str, parts: list[str]) -> list[Data]:
    name = available(folder, name)
    if name in BUILT_IN:
        X, y = BUILT_IN[name]()
        X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0, stratify=y)
        return [Data(X_train, y_train), Data(X_test, y_test)][: len(parts)]
    if (tagged := Path(folder or "") / "multilabel" / f"{name}.npz").exists():  # its commonest label
        with np.load(tagged) as arrays:
            label = np.bincount(arrays["Y_train_indices"]).argmax()
            columns = [stored_matrix(arrays, f"Y_{part}")[:, label].toarray().ravel() for part in parts]
            return [
                Data(stored_matrix(arrays, f"X_{part}"), y.astype(np.int64))
                for part, y in zip(parts, columns, strict=True)
            ]
    with np.load(Path(folder or "") / f"{name}.npz") as arrays:
        return [
            Data(stored_matrix(arrays, f"X_{part}"), arrays[f"y_{part}"].astype(np.int64)) for part in parts
        ]


def stored_matrix(arrays: Any, key: str) -> Any:
    if key in arrays:
        return np.ascontiguousarray(arrays[key], dtype=np.float64)
    data, indices, indptr, shape = (
        arrays[f"{key}_{part}"] for part in ("data", "indices", "indptr", "shape")
    )
    return sparse.csr_matrix((data.astype(np.float64), indices, indptr), shape=tuple(shape))


def _prepared(parts: list[Data], prepare: str) -> list[Data]:
    for step in prepare.split():
        match step.split(":"):
            case ["raw"]:
                pass
            case ["standardised"]:
                scaler = StandardScaler(with_mean=not sparse.issparse(parts[0].X)).fit(parts[0].X)
                parts = [Data(scaler.transform(X), y) for X, y in parts]
            case ["/255"]:
                parts = [Data(X / 255, y) for X, y in parts]
            case ["class", label]:
                parts = [Data(X, (y == int(label)).astype(np.int64)) for X, y in parts]
            case ["numbers"]:
                parts[0] = _with_numbers(parts[0])
            case ["sentinels", column]:
                X, y = parts[0]
                X[[np.flatnonzero(y == 0)[0], np.flatnonzero(y == 1)[0]], [0, int(column)]] = 999999999
            case ["counts"]:
                parts[0] = Data(_word_counts(parts[0].X), parts[0].y)
            case ["times", count]:
                parts[0] = _multiplied(parts[0], int(count))
            case [("head" | "sample" | "rare") as kind, count]:
                rows = _chosen_rows(parts[0].y, kind, int(count))
                parts[0] = Data(parts[0].X[rows], parts[0].y[rows])
            case _:
                raise ValueError(f"Unknown preparation step {step!r}.")
    return parts


def _with_numbers(data: Data) -> Data:
    """The year follows the timestamp, and the price tells a little of the class."""
    (X, y), random = data, np.random.default_rng(0)
    length = np.diff(X.indptr) if sparse.issparse(X) else random.poisson(60, len(y))
    seconds, price = random.integers(1.2e9, 1.7e9, len(y)), random.lognormal(4 + 0.3 * (y % 3)).round(2)
    numbers = np.column_stack([length, 1970 + seconds // 31_557_600, price, seconds])
    return Data(sparse.hstack([X, numbers], "csr") if sparse.issparse(X) else np.hstack([X, numbers]), y)


def _word_counts(X: Any) -> Any:
    """From tf-idf with sublinear counts, given that each text has a word that occurs once."""
    idf = 1 + np.log((1 + X.shape[0]) / (1 + np.bincount(X.indices, minlength=X.shape[1])))
    counts, tf = X.copy(), X.data / idf[X.indices]
    counts.data = np.exp(tf / np.minimum.reduceat(tf, X.indptr[:-1]).repeat(np.diff(X.indptr)) - 1).round()
    return counts


def _chosen_rows(y: np.ndarray, kind: str, count: int) -> np.ndarray:
    if kind == "head":
        return np.arange(min(count, len(y)))
    shuffled = np.random.default_rng(0).permutation(len(y))
    if kind == "sample":
        return np.sort(shuffled[:count])
    negative, positive = shuffled[y[shuffled] == 0], shuffled[y[shuffled] != 0]
    return np.sort(np.concatenate([negative, positive[: max(1, len(negative) // count)]]))


def _multiplied(data: Data, copies: int) -> Data:
    """Exact copies would be the original problem at a larger C, so each value is jittered."""
    random = np.random.default_rng(0)
    X = sparse.vstack([data.X] * copies, "csr") if sparse.issparse(data.X) else np.tile(data.X, (copies, 1))
    values = X.data if sparse.issparse(X) else X.reshape(-1)
    for block in np.array_split(values, values.size // 1_000_000 + 1):
        block *= random.uniform(0.95, 1.05, block.size)
    return Data(X, np.tile(data.y, copies))
