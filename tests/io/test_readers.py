"""From a file's bytes to cells."""

import csv
import gzip
import json
import warnings

import numpy as np
import pandas as pd
import pytest

from hingeline.io import delimited, npz
from hingeline.io import records as json_records
from hingeline.io.files import find
from hingeline.io.options import ReadOptions
from hingeline.io.readers import file_batches
from hingeline.tables.training import scan
from tests.files import PENGUINS, csv_text, dense, scanned, written

ROWS = (
    list(csv.reader(PENGUINS.read_text().splitlines()))[:1]
    + list(csv.reader(PENGUINS.read_text().splitlines()))[1::4]
)
CLEAN = csv_text(ROWS)
LINES = CLEAN.splitlines(keepends=True)
COMMAS = [[cell.replace(".", ",") for cell in row] for row in ROWS]

VARIANTS = {
    "semicolons": csv_text(ROWS, delimiter=";"),
    "tabs": csv_text(ROWS, delimiter="\t"),
    "bars": csv_text(ROWS, delimiter="|"),
    "decimal commas": csv_text(COMMAS, delimiter=";"),
    "quoted decimal commas": csv_text(COMMAS),
    "all quoted": csv_text(ROWS, quoting=csv.QUOTE_ALL),
    "spaces": CLEAN.replace(",", ", "),
    "spaces around": CLEAN.replace(",", " , "),
    "spaces before quotes": csv_text(ROWS, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "title": "Penguins, 2009\n\n" + CLEAN,
    "spreadsheet title": "Title,,,,,,,\n,,,,,,,\n" + CLEAN,
    "title like the target": "Species,,,,,,,\n" + CLEAN,
    "group names": "who,where,size,size,size,size,who,when\n" + CLEAN,
    "sep line": "sep=;\n" + csv_text(ROWS, delimiter=";"),
    "blank rows": "".join([*LINES[:5], '   \n\n""\n,,,,,,,\n# a note\n', *LINES[5:], ",,\n\n"]),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 20).replace("2009\n", "2009\r").rstrip(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "some trailing separators": CLEAN.replace("2008\n", "2008,,\n"),
    "a rule": LINES[0] + "-,-,---,---,-,-,,-\n" + "".join(LINES[1:]),
    "capital names": LINES[0].upper() + "".join(LINES[1:]),
    "row numbers": "".join(f"{n - 1 if n else ''},{line}" for n, line in enumerate(LINES)),
    "joined files": "".join([*LINES[:9], LINES[0], *LINES[9:]]),
    "spaces around quotes": csv_text(ROWS, quoting=csv.QUOTE_ALL).replace(",", " , "),
    "a slip": CLEAN.replace("Torgersen", "TORGERSEN.", 1).replace("Dream", "Dream\0", 1),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le")},
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return scanned(written(tmp_path_factory.mktemp("clean") / "a.csv", CLEAN), "species").whole()


def assert_same(path, clean, **options):
    X, y, _ = scanned(path, "species", **options).whole()
    assert np.allclose(X, clean.X, rtol=0, atol=1e-12)
    assert np.array_equal(y, clean.y)


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_clean_matrix(tmp_path, clean, name):
    assert_same(written(tmp_path / "a.CSV", VARIANTS[name]), clean)


def test_other_formats_give_the_clean_matrix(tmp_path, clean, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 4000)
    frame = pd.read_csv(written(tmp_path / "a.txt", CLEAN))
    frame.set_index(frame.index[::-1] ** 2).to_parquet(tmp_path / "a.parquet", row_group_size=9)
    records = [
        {key: value for key, value in row.items() if value == value} for row in frame.to_dict("records")
    ]
    written(tmp_path / "a.jsonl", "\r\n\n".join(map(json.dumps, records)))
    written(tmp_path / "a.csv.gz", gzip.compress(CLEAN.encode()))
    for name in ("a.txt", "a.parquet", "a.jsonl", "a.csv.gz"):
        X, y, _ = scanned(tmp_path / name, "species").whole()
        assert np.allclose(X, clean.X, rtol=0, atol=1e-12)
        assert np.array_equal(y, clean.y)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_encodings_give_the_same_labels(tmp_path, encoding):
    labels = ["niño", "it\u2019s", "5 €"]
    text = csv_text([["x", "y"], *[[1, "plain" * 9]] * 3000, *enumerate(labels)])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert set(scanned(written(tmp_path / "a.csv", text.encode(encoding))).labels.names) > set(labels)
    assert any("--encoding" in str(warning.message) for warning in caught) == (encoding == "cp1252")


def test_options_override_what_is_found(tmp_path, clean):
    path = written(
        tmp_path / "a.csv", csv_text(ROWS, delimiter="~", quotechar="'", quoting=1).encode("cp500")
    )
    assert_same(path, clean, read=ReadOptions(encoding="cp500", separator="~", quote="'"))
    aligned = "".join("".join(f"{cell:>20}" for cell in row) + "\n" for row in ROWS)
    assert_same(written(path, aligned), clean, read=ReadOptions(separator=" "))
    bare = scanned(written(tmp_path / "b.csv", "".join(LINES[1:])), "1", ReadOptions(header_line=0))
    assert np.array_equal(bare.whole().X, clean.X)
    assert_same(
        written(tmp_path / "c.csv", "notes\n" * 150 + CLEAN), clean, read=ReadOptions(header_line=151)
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "x,y\n1,a\n2,b,3\n4,a\n", "line 3: the header has 2 cells, and this row 3"),
        ("a.csv", 'x,z,y\n1,"two\nlines",a\n\n2,b\n', "line 5: the header has 3 cells, and this row 2"),
        ("a.csv", 'x,y\n1,a\n2,"b\n3,a\n', "line 3: a quote is not closed"),
        ("a.csv", 'x,y\n1,a\n2,"b', "line 3: a quote is not closed"),
        ("a.csv", 'x,y\n"1,a\n"2,b\n3,a\n', "line 2: a quote is not closed"),
        ("a.csv", "x,x,y\n1,2,a\n", "more than one column named 'x'"),
        ("a.csv", "x;z\n1;2\n", "no column 'y'.*'x', 'z'"),
        ("a.csv", "y,x\na,1\nb,2\nTotal,3\n", "line 4: 'Total' .* row of totals"),
        ("a.csv", " \n", "is empty"),
        ("a.csv", "x,y\n", "no rows with a label"),
        ("a.csv", "x,y\n1,a\n2,a\n", "only the label 'a'"),
        ("a.csv", "x,y\n1,é\n".encode() + b"1,a\n" * 2_200_000 + b"1,\xe9\n", "not utf-8 text"),
        ("a.jsonl", '{"x": 1, "y": "a"}\n[1]\n', "line 2: JSON Lines needs one object"),
        ("a.jsonl", '{"x": "\\ud83d", "y": ["a", "b"]}\n', "multilabel"),
        ("a.parquet", "PAR1 and no more", "cannot be read as Parquet"),
        ("a.xlsx", b"PK\x03\x04", "workbook"),
    ],
    ids=range(16),
)
def test_a_fault_is_named(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        scanned(written(tmp_path / name, content))


def test_any_cells_come_back_with_their_lines(tmp_path, monkeypatch):
    """Small batches end anywhere, also in the middle of a quoted cell."""
    monkeypatch.setattr(delimited, "BATCH_BYTES", 40)
    random = np.random.default_rng(0)
    pieces = ["a", "b", "é", "7", " ", ",", ";", '"', "\n", "'", "\\", "#"]
    for separator in ",;\t":
        rows = [
            ["x" + "".join(random.choice(pieces, random.integers(3))) + "x" for _ in "abc"]
            for _ in range(300)
        ]
        path = written(tmp_path / "a.csv", csv_text([list("abc"), *rows], delimiter=separator))
        batches = list(file_batches(path, ReadOptions(), ["a"]))
        found = [
            list(row) for batch in batches for row in zip(*(batch[n].to_pylist() for n in "abc"), strict=True)
        ]
        assert found == rows
        heights = [1 + "".join(row).count("\n") for row in rows]
        assert np.array_equal(
            np.concatenate([batch.places for batch in batches]), np.cumsum([2, *heights[:-1]])
        )


def test_json_objects_lists_and_late_keys(tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "BATCH_BYTES", 100)
    records = [{"v": [n, 0.5], "who": {"age": n * n}, "y": n % 2 == 0} for n in range(9)]
    records[-1] |= {"late": 1.5, "v": None}
    training = scanned(written(tmp_path / "a.jsonl", "\n".join(map(json.dumps, records))))
    assert training.encoder.feature_names() == ["who.age", "late", "late=(empty)", "v[0]", "v[1]"]
    assert training.whole().X[-2:, 3:].tolist() == [[7, 0.5], [0, 0]]


@pytest.mark.parametrize("order", "CF")
def test_npz(tmp_path, monkeypatch, order):
    monkeypatch.setattr(npz, "BLOCK_BYTES", 40)
    X, y = np.arange(30, dtype=np.int16).reshape(10, 3).copy(order), np.array(["a", "b"] * 5)
    np.savez_compressed(tmp_path / "a.npz", X=X, y=y)
    rows = scan([tmp_path / "a.npz"]).whole()
    assert np.array_equal(dense(rows.X), X)
    assert np.array_equal(rows.y, y)
    faults = {
        "needs the keys": {"data": X},
        "one label for each": {"X": X, "y": y[1:]},
        r"X\[1\] holds NaN": {"X": np.where(X == 4, np.nan, X), "y": y},
        "Object arrays": {"X": X, "y": y.astype(object)},
    }
    for message, arrays in faults.items():
        np.savez(tmp_path / "b.npz", **arrays)
        with pytest.raises(ValueError, match=message):
            scan([tmp_path / "b.npz"])


def test_files_folders_and_patterns(tmp_path):
    (tmp_path / "day=1").mkdir()
    first, second, third = (written(tmp_path / name, "") for name in ("a[1].csv", "b.csv", "day=1/c.csv"))
    written(tmp_path / "_SUCCESS", "")
    assert find([tmp_path]) == [first, second, third]
    assert find([third, tmp_path / "*.csv", first]) == [third, first, second]
    with pytest.raises(FileNotFoundError, match="nothing"):
        find([first, tmp_path / "nothing*"])
