"""Narrow numbers, Fortran order, frames and memory maps are read in place, and give the same optimum."""

import pickle
import tracemalloc

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hingeline import LinearSVM, LinearSVMCV, MiniBatchSVM, MultiLabelSVM
from hingeline.matrix import Columns, as_matrix
from hingeline.matrix.columns import holding
from hingeline.matrix.number_formats import FORMATS


def _mixed(X):
    kinds = ["float64", "float32", "int64", "uint8", "int16"]
    return {f"x{j}": X[:, j].astype(kinds[j % 5]) for j in range(X.shape[1])}


def _chunked(X):
    frame = pl.DataFrame(_mixed(X))
    return pl.concat([frame[:101].clone(), frame[101:].clone()], rechunk=False).with_columns(frame["x1"])


FORMS = {
    "float16": lambda X: X.astype(np.float16),
    "bfloat16": lambda X: X.astype(ml_dtypes.bfloat16),
    "uint8": lambda X: X.astype(np.uint8),
    "int8": lambda X: X.astype(np.int8),
    "int64": lambda X: X.astype(np.int64),
    "Fortran": np.asfortranarray,
    "Fortran float16": lambda X: np.asfortranarray(X, np.float16),
    "strided": lambda X: X[::-1].repeat(2, axis=1)[::-1, ::2],
    "pandas": lambda X: pd.DataFrame(_mixed(X)),
    "Polars": _chunked,
}
WIDE = "int64", "Fortran", "strided", "pandas", "Polars"


@pytest.fixture(autouse=True)
def _no_copy_is_small(monkeypatch):
    for module in "matrix.matrix", "matrix.columns", "matrix.compression", "estimators.frame_columns":
        monkeypatch.setattr(f"hingeline.{module}.SMALL_COPY", 0)


def _table(rows=3000, columns=40, classes=2):
    """Small integers, which every form holds exactly."""
    random = np.random.default_rng(0)
    X = random.integers(0, 9, (rows, columns)).astype(np.float64)
    scores = (X - 4) @ random.normal(size=(columns, classes)) + 4 * random.normal(size=(rows, classes))
    return X, scores.argmax(axis=1)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_read_exactly(name):
    dtype = np.dtype(name)
    bits = np.arange(2**16, dtype=np.uint16) if dtype.itemsize <= 2 else np.random.default_rng(0).bytes(4096)
    X = np.frombuffer(bits, dtype).reshape(-1, 8)
    with np.errstate(invalid="ignore"):
        expected = X.astype(np.float64)
    for form in X, np.asfortranarray(X):
        matrix = as_matrix(form, scattered=True)
        assert_array_equal(matrix.take(np.arange(len(X)), 0.0)[:, :-1], expected)
    assert_array_equal(Columns(X)[:], expected)


def test_held_rows_read_the_same_and_are_bounded():
    X, _ = _table()
    matrix = as_matrix(np.asfortranarray(X), scattered=True)
    held = holding(matrix.storage, matrix.storage, np.arange(0, 3000, 2), 1)
    assert_array_equal(held.values, X[:1200:2])
    view = type(matrix)(held, matrix.shape, matrix.dtype, matrix.columns)
    assert_array_equal(view.take(np.arange(3000), 0.0)[:, :-1], X)
    assert holding(held, matrix.storage, np.arange(0, 500, 2), 1).values is held.values


def test_columns_survive_pickling():
    X, _ = _table()
    assert_array_equal(pickle.loads(pickle.dumps(Columns(X)))[[5, 3], [1, 7]], X[[5, 3]][:, [1, 7]])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("solver", ["newton", "coordinate"])
def test_every_form_has_the_same_optimum(form, solver):
    X, y = _table()
    expected = LinearSVM(C=0.01, tol=1e-7, solver=solver).fit(X, y)
    found = LinearSVM(C=0.01, tol=1e-7, solver=solver).fit(FORMS[form](X), y)
    assert found.objective_ == pytest.approx(expected.objective_, rel=2e-7)
    assert_allclose(found.decision_function(FORMS[form](X)), X @ found.coef_[0] + found.intercept_, atol=1e-9)


@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVM(C=0.01, tol=1e-7, standardize=True),
        LinearSVM(C=0.01, tol=1e-7, penalty="l1", loss="squared_hinge", multi_class="ovr"),
        LinearSVMCV(Cs=[0.001, 0.01], cv=2, tol=1e-7),
        MiniBatchSVM(max_iter=2, random_state=0),
        MultiLabelSVM(C=0.01, tol=1e-7),
    ],
    ids=repr,
)
def test_every_estimator_reads_a_frame(estimator):
    X, y = _table(classes=3)
    y = np.eye(3, dtype=int)[y] if isinstance(estimator, MultiLabelSVM) else y
    expected = estimator.fit(X, y).decision_function(X)
    frame = _chunked(X)
    assert_allclose(estimator.fit(frame, y).decision_function(frame), expected, atol=0.02)
    assert estimator.feature_names_in_.tolist() == frame.columns


def test_an_outlying_cell_in_a_frame():
    X, y = _table()
    X[7, 0] = 1e12
    found, expected = (LinearSVM(tol=1e-6).fit(each, y).objective_ for each in (FORMS["pandas"](X), X))
    assert found == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("form", ["float16", "bfloat16", "Fortran", "pandas", "Polars"])
def test_nan_is_named(form):
    X, y = _table()
    model = LinearSVM(C=0.01).fit(FORMS[form](X), y)
    X[2999, 0] = np.nan
    for call in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(ValueError, match="NaN"):
            call(FORMS[form](X))


@pytest.mark.parametrize("form", [*FORMS, "memory map"])
def test_no_whole_copy(form, tmp_path):
    X, y = _table(40_000, 200)
    if form == "memory map":
        np.save(tmp_path / "X.npy", X.astype(np.float16))
    given = np.load(tmp_path / "X.npy", mmap_mode="r") if form == "memory map" else FORMS[form](X)
    model = LinearSVM(C=1e-4, loss="squared_hinge", n_jobs=1)
    model.fit(given, y).predict(given)  # the compiler's memory does not count
    tracemalloc.start()
    model.fit(given, y).predict(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (4 if form in WIDE else 2) * X.size  # half of a float copy
