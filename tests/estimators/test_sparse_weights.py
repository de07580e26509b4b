"""``top_k``, ``sparsify`` and pickles, for every estimator."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import hingeline
from hingeline import LinearSVM, LinearSVMCV, MiniBatchSVM, MultiLabelSVM
from hingeline.estimators.scoring import best_scores
from tests.oracle import blobs
from tests.tagged import tagged

X, y = blobs(0, n_rows=90, n_features=12, n_classes=6, density=0.5)
ESTIMATORS = [
    lambda: LinearSVM(penalty="l1", probability=True).fit(X, y),
    lambda: LinearSVM(standardize=True).fit(X, y > 2),
    lambda: LinearSVMCV([1.0], cv=2).fit(X, y),
    lambda: MiniBatchSVM().fit(X, y),
    lambda: MultiLabelSVM().fit(X, np.eye(6)[y]),
]


@pytest.mark.parametrize("make", ESTIMATORS)
def test_sparse_weights_give_the_same_answers(make, tmp_path):
    model = make()
    coef, scores, predicted = model.coef_.copy(), model.decision_function(X), model.predict(X)
    assert sparse.issparse(model.sparsify().coef_)
    model.save(tmp_path / "model")
    for each in model, hingeline.load(tmp_path / "model"):
        for rows in X, X.toarray(), sparse.coo_matrix(X):
            np.testing.assert_allclose(each.decision_function(rows), scores, atol=1e-12)
            np.testing.assert_array_equal(each.predict(rows), predicted)
    np.testing.assert_array_equal(model.densify().coef_, coef)


def test_margins_warm_starts_and_streams_go_on_after_sparsify():
    model = LinearSVM(warm_start=True).fit(X, y)
    margin, distances, objective = model.margin_, model.distance(X), model.objective_
    assert model.sparsify().margin_ == margin
    np.testing.assert_allclose(model.distance(X), distances)
    assert model.fit(X, y).objective_ == pytest.approx(objective, rel=1e-4)
    plain, thin = MiniBatchSVM().fit(X, y), MiniBatchSVM().fit(X, y).sparsify()
    np.testing.assert_array_equal(thin.partial_fit(X, y).densify().coef_, plain.partial_fit(X, y).coef_)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_nan_is_refused_even_where_no_weight_meets_it(kind):
    model = LinearSVM().fit(np.column_stack([X.toarray(), np.zeros(90)]), y).sparsify()
    with pytest.raises(ValueError, match="NaN"):
        model.top_k(kind([[0.0] * 12 + [np.nan]]), 1)


@pytest.mark.parametrize("make", ESTIMATORS)
def test_top_k_orders_the_scores(make):
    model = make()
    scores = model.decision_function(X)
    scores = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
    order = (-scores).argsort(axis=1, kind="stable")[:, :2]
    classes, best = model.top_k(X, 2)
    np.testing.assert_array_equal(classes, model.classes_[order])
    np.testing.assert_array_equal(best, np.take_along_axis(scores, order, axis=1))
    for k in 0, 7, 1.5:
        with pytest.raises(ValueError, match="k must be"):
            model.top_k(X, k)


@pytest.mark.parametrize("k", [1, 7, 50])
def test_ties_go_to_the_first_column(k):
    scores = np.random.default_rng(k).integers(-3, 3, (40, 50)).astype(float)
    np.testing.assert_array_equal(best_scores(scores, k)[0], (-scores).argsort(axis=1, kind="stable")[:, :k])


@pytest.mark.parametrize("storage", ["sparsify", "densify"])
def test_top_k_and_predict_never_hold_all_scores(storage):
    rows, labels = tagged(0, n_labels=800)
    model = getattr(
        MultiLabelSVM(C=0.1, n_jobs=2).fit(rows, sparse.csr_array(labels[:, labels.sum(axis=0) < 30])),
        storage,
    )()
    many, expected = sparse.vstack([rows] * 100), model.top_k(rows, 3)[0]
    tracemalloc.start()
    top, predicted = model.top_k(many, 3)[0], model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * 8 * many.shape[0] * len(model.classes_)
    np.testing.assert_array_equal(top, np.tile(expected, (100, 1)))
    np.testing.assert_array_equal(predicted[-120:].toarray(), model.decision_function(rows) > 0)


def test_a_pickle_holds_neither_other_rows_nor_zero_weights():
    rows, classes = blobs(1, n_rows=20_000, n_classes=3, spread=0.1)
    wide = sparse.hstack([sparse.csr_array(rows), sparse.csr_array((20_000, 50_000))], format="csr")
    model = LinearSVM().fit(wide, classes)
    pickled = pickle.dumps(model)
    assert len(pickled) < 20_000
    copy = pickle.loads(pickled)
    for name in "coef_", "support_", "dual_coef_":
        np.testing.assert_array_equal(getattr(copy, name), getattr(model, name))
