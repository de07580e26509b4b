import bz2
import gzip
import lzma
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from hingeline.io import libsvm, libsvm_scan
from hingeline.io.options import ReadOptions
from hingeline.tables.training import scan
from tests.files import HEART, dense, written


def read(path, **options):
    return scan([path], options=ReadOptions(**options), keep=True).whole()


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("block", [7, 300, 1 << 21])
def test_agrees_with_scikit_learn(tmp_path, monkeypatch, zero_based, block):
    monkeypatch.setattr(libsvm, "BLOCK_BYTES", block)
    X = sparse.random(60, 30, 0.2, random_state=0, format="csr")
    y, path = np.arange(60) % 3, tmp_path / "data"
    dump_svmlight_file(X, y, str(path), zero_based=zero_based, comment="made up", query_id=np.arange(60))
    ours = read(path)
    assert np.array_equal(dense(ours.X), dense(load_svmlight_file(path)[0]))
    assert np.array_equal(ours.y, y)
    assert np.array_equal(dense(scan([path]).whole().X), dense(ours.X))


def test_values_are_rounded_as_python_rounds_them(tmp_path):
    random = np.random.default_rng(0)
    doubles = random.integers(1 << 52, 0x7FF0 << 48, 3000).view(np.float64).tolist()
    texts = [form % value for value in doubles for form in ("%r", "%.16g", "-%.18E", "%.5g")]
    texts += [f"{random.integers(10**18)}e{random.integers(-40, 40)}" for _ in range(3000)]
    ties = [f"{2**53 + n}" for n in range(9)] + [f"{2**52 + n}.5" for n in range(9)]
    texts += [*ties, "1e23", "5e-324", "1e-999", "+.5", "5.", "0." + "0" * 40 + "7", "1" + "0" * 40]
    path = written(tmp_path / "data", "".join(f"{n % 2} 1:{text}\n" for n, text in enumerate(texts)))
    assert read(path).X.data.tolist() == list(map(float, texts))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", " \t").rstrip(),
        lambda text: "\ufeff# a title\n\n" + text.replace("\n", " # a note: 7:1\n  \n"),
        lambda text: re.sub(r"(?m)^(\S+) (\S+) (.*)", r"\1 qid:3 \3 \2", text),
        lambda text: text.replace("+1 ", "1.0 ", 9),
    ],
)
def test_spellings_of_a_file(tmp_path, change):
    clean, changed = read(HEART), read(written(tmp_path / "data", change(HEART.read_text())))
    assert np.array_equal(dense(changed.X), dense(clean.X))
    assert changed.X.has_sorted_indices
    assert np.array_equal(changed.y, clean.y)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed(tmp_path, suffix, module):
    packed = module.compress(HEART.read_bytes())
    assert np.array_equal(dense(read(written(tmp_path / f"a.{suffix}", packed)).X), dense(read(HEART).X))
    with pytest.raises(ValueError, match="cut short"):
        read(written(tmp_path / f"b.{suffix}", packed[:-40]))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 3:1 4:1 3:2", "index 3 appears twice"),
        ("1,2 3:1", "multilabel"),
        ("1 5000000000:1", "'5000000000:1' is past the limit"),
        ("1 " + "9" * 30 + ":1", "past the limit"),
        ("spam 1:1", "label 'spam' is not a number"),
        ("1 -3:1", "expected index:value"),
        ("1 3", "expected index:value"),
        *[(f"1 3:{value}", "not a finite number") for value in ("", "nan", "inf", "1e999", "1,5", "1e", ".")],
    ],
)
def test_a_fault_names_its_file_and_line(tmp_path, monkeypatch, row, message):
    monkeypatch.setattr(libsvm, "BLOCK_BYTES", 50)
    path = written(tmp_path / "bad", "1 1:1\r\n\n# note\n" * 20 + row + "\n0 1:1\n")
    with pytest.raises(ValueError, match=f"bad, line 61: .*{message}"):
        read(path)


def test_rows_without_features_or_labels(tmp_path):
    training = scan([written(tmp_path / "data", "1\n2:5\n-1 2:3\n")], keep=True)
    assert training.skipped == 1
    assert dense(training.whole().X).tolist() == [[0, 0], [0, 3]]


def test_shards_share_an_index_base(tmp_path):
    paths = [
        written(tmp_path / name, text) for name, text in {"a": "1 1:5\n", "b": "", "c": "0 0:7 2:1\n"}.items()
    ]
    training = scan(paths)
    assert (training.index_base, list(training.rows.values())) == (0, [1, 0, 1])
    assert dense(next(training.batches(paths[0])).X).tolist() == [[0, 5, 0]]


def test_too_large_a_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match="limit of 1,000,000,000 weights"):
        read(written(tmp_path / "wide", "".join(f"{n} 99000000:1\n" for n in range(11))))
    with pytest.raises(ValueError, match="more than 10,000 different labels"):
        read(written(tmp_path / "many", "".join(f"{n} 1:1\n" for n in range(10_001))))
    with pytest.raises(ValueError, match="continuous"):
        read(written(tmp_path / "prices", "".join(f"{n / 7} 1:1\n" for n in range(50))))


NUMBER = rb"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
ROW = re.compile(
    rb"[ \t]*(?:(%b)(?:[ \t]+|$))?(?:qid:[^ \t]*[ \t]*)?((?:\d+:%b(?:[ \t]+|$))*)" % (NUMBER, NUMBER)
)


def reference(text):
    """Each row's pairs by a regular expression, or None if the text is not LIBSVM."""
    rows = []
    for line in text.splitlines():
        if not (line := line.partition(b"#")[0].strip(b" \t")):
            continue
        if not (match := ROW.fullmatch(line)) or line.startswith(b"q"):
            return None
        pairs = [(int(index), float(value)) for index, value in (p.split(b":") for p in match[2].split())]
        if any(index > 10**8 or np.isinf(value) for index, value in [*pairs, (0, float(match[1] or 0))]):
            return None
        rows.append(pairs)
    return rows


def fuzz(rounds=4000):
    random, accepted = np.random.default_rng(0), 0
    seed = b"+1 qid:2 1:0.5 30:-1e-3 # c\r\n-1 2:7 4:12345678901234567890.5 5:.1234567890123456\n"
    seed += b"1\n0:1 1:1 2:1\n"
    alphabet = np.frombuffer(b"0123456789::  \t\r\n#.,+-eEqid\0\xff", np.uint8)
    for _ in range(rounds):
        text = np.frombuffer(seed, np.uint8)[: random.integers(1, 2 * len(seed))].copy()
        text[random.integers(len(text), size=2)] = random.choice(alphabet, 2)
        data = text.tobytes() + b"\n"
        out = libsvm_scan.Buffers.for_text(len(data))
        status, _, rows, _ = libsvm_scan.scan(np.frombuffer(data, np.uint8), out)
        expected = reference(data)
        assert (status == libsvm_scan.OK) == (expected is not None), data
        if expected is not None:
            accepted += 1
            assert np.diff(out.indptr[: rows + 1]).tolist() == list(map(len, expected)), data
            pairs = np.array([pair for row in expected for pair in row]).reshape(-1, 2)
            assert np.array_equal(out.indices[: len(pairs)], pairs[:, 0]), data
            assert np.allclose(out.values[: len(pairs)], pairs[:, 1], rtol=3e-16, atol=0), data
    assert rounds / 10 < accepted < rounds * 0.9


def overrun():
    """Proof that the checks are on: a text without its last line feed."""
    with pytest.raises(IndexError):
        libsvm_scan.scan(np.frombuffer(b"1 1:1", np.uint8), libsvm_scan.Buffers.for_text(9))


def test_fuzzed_text_is_read_rightly_or_refused():
    fuzz()


def test_fuzzed_text_is_never_read_out_of_bounds(tmp_path):
    """The same texts in a process of their own, where Numba checks every index."""
    script = "from tests.io.test_libsvm import fuzz, overrun; fuzz(); overrun()"
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "0"}
    subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | settings,
        cwd=HEART.parents[2],
        check=True,
        timeout=200,
    )
