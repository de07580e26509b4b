"""Several labels to a row, from every kind of file."""

import json
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from hingeline.io import libsvm, limits
from hingeline.io.options import ColumnOptions, ReadOptions
from hingeline.tables.inputs import Inputs
from hingeline.tables.training import scan
from tests.files import dense, table, written

FIND_OUT = ReadOptions(multilabel=None)
TAGS = [["sci fi", "art"], [], ["art"], ["war", "art", "art"]]
EXPECTED = [[1, 1, 0], [0, 0, 0], [1, 0, 0], [1, 0, 1]]


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("counted", [False, True])
def test_libsvm_is_read_as_scikit_learn_writes_it(tmp_path, monkeypatch, keep, counted):
    monkeypatch.setattr(libsvm, "BLOCK_BYTES", 300)
    random, path = np.random.default_rng(0), tmp_path / "a.txt"
    X, Y = random.integers(1, 9, (200, 6)), (random.random((200, 12)) < 0.2).astype(int)
    Y[:40] = np.eye(12)[np.arange(40) % 12] * (np.arange(40) % 7 > 0)[:, None]  # blocks with no comma
    dump_svmlight_file(X, sparse.csr_array(Y), str(path), multilabel=True)
    written(path, "200 8 12\n" * counted + path.read_text())
    training = pickle.loads(pickle.dumps(scan([path], options=FIND_OUT, keep=keep)))
    rows = training.whole()
    assert (training.is_multilabel, training.skipped, training.rows) == (True, 0, {path: 200})
    assert training.labels.values.tolist() == list(range(12))
    assert np.array_equal(rows.y.toarray(), Y)
    assert np.array_equal(dense(rows.X), np.pad(X, ((0, 0), (0, 2 * counted))))
    pieces = Inputs([path], FIND_OUT, ColumnOptions(), training.n_features, 1 << 19, index_base=0).pieces()
    assert np.array_equal(np.vstack([dense(training.labels.matrix(piece.labels)) for piece in pieces]), Y)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("3 2 2\n0 0:1\n1 1:1\n", "2 rows, where its first line promises 3"),
        ("1 2 99000000\n0 0:1\n", "the limit on labels"),
        ("1 1:1\n1,x 1:1\n", "line 2: the label '1,x'"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        scan([written(tmp_path / "a.txt", content)], options=FIND_OUT)


def test_there_may_be_more_labels_than_classes(tmp_path):
    count = 2 * limits.MAX_CLASSES
    path = written(tmp_path / "a.svm", "".join(f"{n},{n + 1} {10**7}:1\n" for n in range(0, count, 2)))
    assert scan([path], options=FIND_OUT).whole().y.shape == (count // 2, count)


@pytest.mark.parametrize("form", ["json", "python", "numpy", "separated", "flags", "typed"])
def test_a_tables_tags(tmp_path, form):
    path, x, target, options = tmp_path / "a.csv", [0.5, 1, 2, 3], "y", FIND_OUT
    if form == "typed":
        path = written(tmp_path / "a.jsonl", "\n".join(json.dumps({"x": 0.5, "y": tags}) for tags in TAGS))
    elif form == "flags":
        target = ["war", "art", "sci fi"]
        table(
            path, x=x, war=["0", "", "0", "1.0"], art=["TRUE", "false", "yes", 1], **{"sci fi": [1, 0, 0, 0]}
        )
    elif form == "separated":
        table(path, x=x, y=["| ".join(tags) for tags in TAGS])
        options = ReadOptions(multilabel=None, tag_separator="|")
    else:
        spell = {"json": json.dumps, "python": str, "numpy": lambda tags: str(np.array(tags))}[form]
        table(path, x=x, y=list(map(spell, TAGS)))
    training = scan([path], target, options, ColumnOptions(drop=["y"] * (form == "flags")))
    assert (training.labels.names, training.encoder.feature_names()) == (["art", "sci fi", "war"], ["x"])
    assert training.whole().y.toarray().tolist() == EXPECTED
    (piece,) = Inputs([path], FIND_OUT, ColumnOptions(), 1, 3, training.encoder).pieces(training.target)
    assert training.labels.matrix(piece.labels).toarray().tolist() == EXPECTED


def test_a_flag_is_0_or_1(tmp_path):
    with pytest.raises(ValueError, match="line 3: '2' in column 'y' is not 0 or 1"):
        scan([table(tmp_path / "a.csv", x=[1, 2], y=[0, 2], z=[1, 1])], ["y", "z"], FIND_OUT)


def test_fasttext(tmp_path):
    lines = "__label__good hot soup, fresh\n__label__bad cold soup\n"
    path = written(tmp_path / "a.txt", lines + "bread __label__good __label__dry\n")
    training = scan([path], options=FIND_OUT)
    assert training.labels.names == ["bad", "dry", "good"]
    X, Y, _ = training.whole()
    assert Y.toarray().tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 1]]
    with pytest.raises(ValueError, match="line 3 has several labels"):
        scan([path], options=ReadOptions(multilabel=False))
    assert scan([written(path, lines)], options=ReadOptions(multilabel=False)).whole().y.tolist() == [
        "good",
        "bad",
    ]
    written(path, "hot soup, fresh\nbread\n")
    (piece,) = Inputs([path], FIND_OUT, ColumnOptions(), X.shape[1], 3, training.encoder).pieces()
    assert np.array_equal(dense(piece.X), dense(X)[[0, 2]])
