"""Dask collections without a client. The workers run the same code; see test_workers.py."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from hingeline import LinearSVM, MiniBatchSVM, NotSeparableError, load
from tests.backends.helpers import assert_same_optimum, partitioned
from tests.oracle import blobs, optimum
from tests.tuned import tuned


@pytest.mark.parametrize("density", [1, 0.6])
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {"loss": "squared_hinge", "fit_intercept": False}),
        (2, {"penalty": "elasticnet", "delta": 2.0}),
        (2, {"max_norm": 0.3}),
        (3, {"multi_class": "ovr", "penalty": "l1"}),
        (3, {"multi_class": "crammer_singer"}),
        (3, {"loss": "squared_hinge"}),
    ],
)
def test_every_problem_reaches_the_oracles_optimum(n_classes, options, density):
    X, y = blobs(1, 200, n_classes=n_classes, density=density)
    weights = np.random.default_rng(0).integers(3, size=200).astype(float)
    model = assert_same_optimum(X, y, weights, **options)
    assert model.objective_ == pytest.approx(optimum(X, y, weights, **options), rel=1e-6)


@pytest.mark.parametrize("density", [1, 0.6])
@pytest.mark.parametrize("class_weight", ["balanced", {"a": 0.0, "b": 2.0}])
def test_sorted_text_labels_with_weights_and_standardising(class_weight, density):
    X, y = blobs(2, 200, n_classes=4, density=density)
    order = y.argsort()  # so that partitions hold one or two classes
    X, y = X[order] * 100.0, np.array(list("abcd"))[y[order]]
    weights = np.random.default_rng(0).random(200)
    assert_same_optimum(X, y, weights, class_weight=class_weight, standardize=True)


def test_one_class_in_each_partition_and_an_empty_one():
    X, cuts = np.array([[7.0, 0, 0], [7, 3, 4]]), (0, 1, 1)
    model = tuned(C=np.inf).fit(partitioned(X, cuts), partitioned(np.array([0, 1]), cuts))
    assert model.coef_[0] == pytest.approx([0, 0.24, 0.32], abs=1e-9)
    assert model.intercept_ == pytest.approx([-1])


def test_the_witness_has_the_callers_row_numbers():
    X, y = np.linspace(-5, 5, 200)[:, None], np.arange(200) >= 100
    y[150] = False
    with pytest.raises(NotSeparableError) as caught:
        LinearSVM(np.inf).fit(partitioned(X), y)
    rows = caught.value.rows
    assert 150 in rows
    assert optimum(X[rows], y[rows], C=np.inf) == np.inf


def test_multipliers_are_lazy_and_rebuild_the_model(tmp_path):
    X, y = blobs(3, 200, n_classes=3)
    model = assert_same_optimum(X, y)
    assert isinstance(model.support_, da.Array)
    support, signed = dask.compute(model.support_, model.dual_coef_)
    assert model.dual_coef_.shape == signed.shape
    assert signed @ X[support] == pytest.approx(model.coef_, abs=1e-2)
    model.save(tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.predict(X), model.predict(X))
        assert not hasattr(copy, "support_")


def test_warm_starts_pass_between_memory_and_partitions():
    X, y = blobs(4, 200)
    model, expected = LinearSVM(warm_start=True), optimum(X, y)
    for features in X, partitioned(X), partitioned(X), X:
        assert model.fit(features, y).objective_ == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("density", [1, 0.6])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_predictions_are_lazy_and_of_the_model_as_it_was(n_classes, density):
    X, y = blobs(5, 200, n_classes=n_classes, density=density)
    model = LinearSVM(probability=True).fit(X, np.array(["x", "yy", "zzz"])[y])
    methods = model.predict, model.decision_function, model.distance, model.predict_proba
    pairs = [(method(partitioned(X)), method(X)) for method in methods]
    model.fit(X, 1 - (y > 0))
    for lazy, expected in pairs:
        assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, expected.shape, expected.dtype)
        assert lazy.compute() == pytest.approx(expected)


def test_any_fitted_model_predicts_lazily():
    X, y = blobs(5, 200)
    model = MiniBatchSVM()
    vars(model).update(vars(LinearSVM().fit(X, y)))
    assert model.score(partitioned(X), partitioned(y)) == model.score(X, y)


def test_a_filtered_frame_from_parquet(tmp_path):
    X, y = blobs(6, 300, n_classes=3)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(label=np.array(list("xyz"))[y], weight=1.0 + y)
    dd.from_pandas(frame, 10).to_parquet(tmp_path)
    lazy, names = dd.read_parquet(tmp_path), list("abcde")
    lazy, frame = lazy[lazy.a > 0], frame[frame.a > 0]
    model = LinearSVM(tol=1e-8).fit(lazy[names], lazy.label, lazy.weight)
    expected = LinearSVM(tol=1e-8).fit(frame[names], frame.label, frame.weight)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-8)
    assert model.feature_names_in_.tolist() == names
    assert model.predict(lazy[names]).compute().tolist() == expected.predict(frame[names]).tolist()
    assert model.decision_function(lazy[names]).compute().shape == (len(frame), 3)
    assert model.score(lazy[names], lazy.label) == expected.score(frame[names], frame.label)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(lazy[names[::-1]])


def test_features_and_labels_may_be_divided_differently():
    X, y = blobs(7, 200)
    chunked, frame = da.from_array(X, (70, 2)), dd.from_pandas(pd.DataFrame(X), 3)
    series = dd.from_pandas(pd.Series(y), 4)
    expected = optimum(X, y)
    for features, labels in [
        (chunked, da.from_array(y, 30)),
        (chunked, y.tolist()),
        (chunked, series),
        (frame.values, series.values),
        (frame.values, dd.from_pandas(pd.Series(y), 3).values),
        (frame, da.from_array(y, 70)),
        (frame, series),
    ]:
        assert LinearSVM().fit(features, labels).objective_ == pytest.approx(expected, rel=1e-4)


def test_repeated_sparse_entries_add_up():
    X, y = blobs(8, 200, density=0.6)
    halves = sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    lazy = da.from_delayed(dask.delayed(halves), X.shape, meta=X[:0])
    assert LinearSVM().fit(lazy, y).objective_ == pytest.approx(optimum(X, y), rel=1e-4)
    assert halves.nnz == 2 * X.nnz


def test_bad_input_is_named_and_leaves_the_model_intact():
    X, y = blobs(9, 200)
    model = LinearSVM().fit(X[:, :2], y)
    before, holed = model.coef_, np.where(np.arange(200)[:, None] == 150, np.nan, X)
    texts = dd.from_pandas(pd.DataFrame({"a": X[:, 0], "word": "x"}), 2)
    uneven = texts.a[texts.a > 0] > 1
    for arguments, message in [
        ((partitioned(holed), y), "contains NaN"),
        ((partitioned(X), y[1:]), "X has 200 rows, but y has 199"),
        ((partitioned(X), None), "requires y"),
        ((partitioned(X), 0 * y), "two classes"),
        ((partitioned(X), X[:, 0]), r"Partition \d: .*continuous"),
        ((partitioned(X), y, -np.ones(200)), r"Partition \d: Negative"),
        ((partitioned(X)[:0], y[:0]), "no rows"),
        ((partitioned(y), y), "2D"),
        ((texts, y), "these do not: .'word'"),
        ((texts[["a"]], uneven), r"Partition \d: X has 100 rows, but y has"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
        assert model.coef_ is before
        assert model.n_features_in_ == 2
