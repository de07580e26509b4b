import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from hingeline import LinearSVM, LinearSVMCV, MiniBatchSVM, MultiLabelSVM

X = np.random.default_rng(0).integers(-8, 8, size=(30, 4)) / 4
Y = (X[:, 0] > 0).astype(int)
every_estimator = pytest.mark.parametrize(
    "make",
    [lambda: LinearSVM(probability=True), lambda: LinearSVMCV([1.0], cv=2), lambda: MiniBatchSVM(max_iter=2)],
    ids=["exact", "search", "minibatch"],
)


@every_estimator
@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (pd.Series(Y + 2**60, dtype="Int64"), "i"),
        (pd.Series(Y, dtype="boolean"), "b"),
        (pd.Series(Y, dtype="int64[pyarrow]"), "i"),
        (pd.Series(Y, dtype="category"), "i"),
        (pl.Series(Y > 0), "b"),
        (Y.astype(object), "i"),
        ((Y > 0).astype(object), "b"),
        (np.ma.array(Y), "i"),
    ],
)
def test_labels_keep_their_kind(make, y, kind):
    model = make().fit(X, y)
    assert model.classes_.tolist() == sorted(set(y))
    assert model.predict(X).dtype.kind == kind
    assert model.score(X, y) == make().fit(X, Y).score(X, Y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.Series([None, *Y[1:]], dtype="Int64"), "NaN"),
        (pd.Series([None, *Y[1:]], dtype="boolean"), "missing"),
        (pd.Series([None, *Y[1:].astype(str)]), "missing"),
        (np.array(["a", *Y[1:].tolist()], object), "type int, str"),
        (np.ma.masked_equal(Y, 1), "y has masked"),
        (np.eye(30, 3, dtype=int), "MultiLabelSVM"),
        (sparse.csr_array(np.eye(30, 3)), "MultiLabelSVM"),
        (pd.DataFrame(np.eye(30, 3, dtype=bool)), "MultiLabelSVM"),
        ([["a"], ["a", "b"]] * 15, "MultiLabelSVM"),
        (pd.Series([{"a"}, {"a", "b"}] * 15), "MultiLabelSVM"),
    ],
)
@every_estimator
def test_bad_labels_are_named(make, y, message):
    with pytest.raises(ValueError, match=message):
        make().fit(X, y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [(-Y, "Negative"), (Y + np.nan, "NaN"), (Y + np.inf, "infinity"), (Y[1:], "30 rows"), (X, "30 rows")],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        LinearSVM().fit(X, Y, weights)


@every_estimator
def test_masked_cells_are_refused(make):
    model = make().fit(np.ma.array(X), Y)
    masked = np.ma.masked_greater(X, 1)
    for call in (lambda: model.fit(masked, Y), lambda: model.predict(masked)):
        with pytest.raises(ValueError, match="X has masked"):
            call()
    with pytest.raises(ValueError, match="sample_weight has masked"):
        model.fit(X, Y, np.ma.masked_equal(Y, 0))


@every_estimator
def test_bfloat16_is_read_as_its_numbers(make):
    short = X.astype(pytest.importorskip("ml_dtypes").bfloat16)
    expected = make().fit(X.astype(np.float32), Y).decision_function(X)
    model = make().fit(short, Y)
    np.testing.assert_allclose(model.decision_function(short), expected, atol=1e-6)
    short[3, 1] = np.nan
    for call in (lambda: model.fit(short, Y), lambda: model.predict(short)):
        with pytest.raises(ValueError, match="NaN"):
            call()


def test_a_pytorch_tensor_of_bfloat16():
    torch = pytest.importorskip("torch")
    short = torch.tensor(X, dtype=torch.bfloat16)
    assert_array_equal(LinearSVM(100).fit(short, Y).predict(short), Y)


@pytest.mark.parametrize(
    ("library", "cells"), [(pd, ["a", "b"] * 15), (pl, ["a", "b"] * 15), (pd, np.arange(30).astype("M8[s]"))]
)
def test_a_frame_with_text_points_to_table_svm(library, cells):
    with pytest.raises(ValueError, match=r"\['odd'\].*TableSVM"):
        LinearSVM().fit(library.DataFrame({"x": X[:, 0], "odd": cells}), Y)


def spoilt(layout, index_type, part, place, value):
    matrix = sparse.csr_array(X + 9).asformat(layout)
    for name in ("indices", "indptr") if layout != "coo" else ():
        setattr(matrix, name, getattr(matrix, name).astype(index_type))
    getattr(matrix, part)[place] = value
    return matrix


FAULTS = [
    *(
        (layout, *fault)
        for layout in ("csr", "csc", "bsr")
        for fault in [
            (np.int32, "indices", -1, 30),
            (np.int32, "indices", 0, -1),
            (np.int64, "indices", 0, 2**32),
            (np.int64, "indices", 0, -(2**32)),
            (np.int32, "indptr", 0, 1),
            (np.int64, "indptr", 1, -5),
            (np.int32, "indptr", 1, 10**9),
            (np.int32, "indptr", -1, 10**9),
        ]
    ),
    ("coo", None, "row", 0, 10**9),
    ("coo", None, "col", 0, -1),
]


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LinearSVM(probability=True), Y),
        (LinearSVMCV([1.0], cv=2), Y),
        (MiniBatchSVM(max_iter=2), Y),
        (MultiLabelSVM(), X > 0),
    ],
)
def test_a_malformed_sparse_matrix_is_refused_by_every_method(model, y):
    model.fit(X, y)
    methods = dict.fromkeys(["predict", "decision_function", "predict_proba", "distance"], ())
    methods |= {"fit": [y], "partial_fit": [y], "score": [y], "top_k": [1]}
    for fault in FAULTS:
        for method in filter(lambda name: hasattr(model, name), methods):
            with pytest.raises(ValueError, match="malformed sparse"):
                getattr(model, method)(spoilt(*fault), *methods[method])


@pytest.mark.parametrize("rows", [1, 300])
def test_few_entries_and_many_are_both_checked(rows):
    model, matrix = LinearSVM().fit(X, Y), sparse.csr_array(np.ones((rows, 4)))
    assert len(model.predict(matrix)) == rows
    matrix.indices[-1] = 4
    with pytest.raises(ValueError, match="index 4, outside 0 to 3"):
        model.predict(matrix)
