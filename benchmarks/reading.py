"""How fast files become a training matrix: LIBSVM against scikit-learn's reader, tables and long texts."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from benchmarks.datasets import available, command_line, load
from benchmarks.measure import duration, fastest, megabytes, print_table, rounded
from hingeline.tables.training import scan

LIBSVM_SETS = ("a9a", "skin", "spam", "banking77_minilm", "imdb", "news20")


def read(path: Path, target: str | None = None) -> Any:
    return scan([path], target, keep=True).whole()


def libsvm_rows(folder: Path | None, scratch: Path) -> Iterator[list[str]]:
    for name in dict.fromkeys(available(folder, name) for name in LIBSVM_SETS):
        path = scratch / f"{name}.libsvm"
        dump_svmlight_file(*load(folder, name), str(path), zero_based=False)
        read(path)
        ours, (X, _, _) = fastest(lambda path=path: read(path), budget=1)
        theirs, (expected, _) = fastest(lambda path=path: load_svmlight_file(path), budget=1)
        assert np.array_equal(X.data, expected.data)
        assert np.array_equal(X.indices, expected.indices)
        yield [
            name,
            megabytes(path.stat().st_size),
            duration(ours),
            duration(theirs),
            f"{theirs / ours:.1f}x",
        ]


def customers(rows: int) -> pa.Table:
    """Twelve measurements, four columns of categories, a timestamp, an identifier and a label."""
    random = np.random.default_rng(0)
    numbers = random.normal(100, 20, (12, rows)).round(3)
    columns: dict[str, Any] = {f"measure_{n}": values for n, values in enumerate(numbers)}
    for size in (2, 5, 12, 30):
        columns[f"one_of_{size}"] = np.array([f"level {n}" for n in range(size)])[
            random.integers(size, size=rows)
        ]
    columns["joined"] = random.integers(1.5e9, 1.7e9, rows).astype("datetime64[s]").astype(str)
    columns["customer_id"] = random.permutation(rows)
    columns["label"] = np.where(numbers[:3].sum(axis=0) + random.normal(0, 20, rows) > 300, "stays", "leaves")
    return pa.table(columns)


def reviews(rows: int) -> pa.Table:
    """Texts as long as film reviews: about 230 words, by Zipf's law, with capitals and punctuation."""
    random = np.random.default_rng(0)
    syllables = [a + b + c for a in "bcdfghlmnprstw" for b in "aeiou" for c in ("", "", "n", "r", "s", "t")]
    words = np.array(
        ["".join(random.choice(syllables, 1 + (n > 200) + n % 2)) for n in range(60_000)], object
    )
    odds, lengths = 1 / np.arange(3, len(words) + 3) ** 1.1, random.geometric(1 / 200, rows) + 30
    tokens = random.choice(words, lengths.sum(), p=odds / odds.sum())
    tokens += random.choice(np.array(["", ",", ".", "'s"], object), len(tokens), p=[0.87, 0.06, 0.06, 0.01])
    texts = [" ".join(part).capitalize() for part in np.split(tokens, lengths.cumsum()[:-1])]
    return pa.table({"text": texts, "label": random.choice(["good", "bad"], rows)})


def write_table(table: pa.Table, path: Path) -> None:
    if path.suffix == ".jsonl":
        with path.open("w") as stream:
            for batch in table.to_batches(10_000):
                stream.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())
    else:
        (pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table)(table, path)


def table_rows(scratch: Path) -> Iterator[list[str]]:
    for make, suffix, sizes in (
        (customers, "csv", (10**5, 10**6)),
        (customers, "parquet", (10**5, 10**6)),
        (customers, "jsonl", (3 * 10**4, 3 * 10**5)),
        (reviews, "csv", (2500, 25_000)),
    ):
        for rows in sizes:
            path = scratch / f"{make.__name__}.{suffix}"
            write_table(make(rows), path)
            seconds, _ = fastest(lambda path=path: read(path, "label"), budget=2)
            yield [
                path.name,
                f"{rows:,}",
                megabytes(path.stat().st_size),
                duration(seconds),
                rounded(rows / seconds),
            ]


def main() -> None:
    folder = command_line(__doc__).parse_args().folder
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["LIBSVM", "size", "Hingeline", "`load_svmlight_file`", "ratio"],
            libsvm_rows(folder, Path(scratch)),
        )
        print_table(["table", "rows", "size", "read and encode", "rows a second"], table_rows(Path(scratch)))


if __name__ == "__main__":
    main()
