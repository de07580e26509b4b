"""The panels alone: a label that reached the general solvers would show in the report's solver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from hingeline import LinearSVM, MultiLabelSVM
from hingeline.training import Tuning
from tests.oracle import optimum
from tests.tagged import objectives, tagged

pytestmark = pytest.mark.filterwarnings("ignore:.*best model is a constant")
LOSSES = ["squared_hinge", "hinge"]


def panels(X, Y, weights=None, **options):
    model = MultiLabelSVM(solver="coordinate", **options)
    model.tuning = Tuning(label_trial=10**6)
    model.fit(X, Y, weights)
    assert model.report_.solver == "panels"
    return model


@pytest.mark.parametrize("density", [0.25, 1])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_label_reaches_clarabels_optimum(loss, fit_intercept, density):
    X, Y = tagged(0, n_labels=5, density=density)
    weights = np.random.default_rng(0).integers(0, 4, len(Y)) + Y[:, Y.sum(axis=0).argmin()]
    options = {"loss": loss, "fit_intercept": fit_intercept, "C": 3.0, "delta": 0.5}
    model = panels(X, Y, weights, **options)
    best, found = np.array([optimum(X, y, weights, **options) for y in Y.T]), objectives(model, X, Y, weights)
    np.testing.assert_allclose(found, best, rtol=1.01e-4)
    assert model.objective_ == pytest.approx(found.sum(), rel=1e-12)
    assert model.report_.dual <= best.sum() * (1 + 1e-9)
    assert model.gap_ <= 1e-4


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.3, 1: 2.5}])
def test_class_weights_differ_from_lane_to_lane(loss, class_weight):
    X, Y = tagged(1, n_labels=6)
    model = panels(X, Y, loss=loss, class_weight=class_weight)
    alone = [LinearSVM(loss=loss, class_weight=class_weight, tol=1e-8).fit(X, y).objective_ for y in Y.T]
    shares = np.where(Y, Y.mean(axis=0), 1 - Y.mean(axis=0))
    weights = 0.5 / shares if class_weight == "balanced" else np.where(Y, 2.5, 0.3)
    np.testing.assert_allclose(objectives(model, X, Y, weights), alone, rtol=1.01e-4)
    assert model.objective_ == pytest.approx(objectives(model, X, Y, weights).sum(), rel=1e-12)


def test_a_tight_tolerance_is_met_in_float64():
    X, Y = tagged(2, n_labels=3)
    best = sum(optimum(X, y, loss="squared_hinge") for y in Y.T)
    model = panels(X, Y, tol=1e-9)
    assert model.gap_ <= 1e-9
    assert objectives(model, X, Y).sum() == pytest.approx(best, rel=2e-9)


def test_rows_outside_the_first_list_are_found():
    X, Y = tagged(3, n_rows=4000, n_features=300, density=0.03)
    Y = Y[:, Y.sum(axis=0) < 30]
    model = panels(X, Y)
    assert model.n_iter_ > 1
    alone = [LinearSVM(loss="squared_hinge", tol=1e-8).fit(X, y).objective_ for y in Y.T]
    np.testing.assert_allclose(objectives(model, X, Y), alone, rtol=1.01e-4)


def test_empty_columns_get_no_weight_and_cost_no_memory():
    X, Y = tagged(4)
    wide = sparse.csr_array((X.data, X.indices * 100_000, X.indptr), shape=(len(Y), 30 * 100_000))
    model, narrow = panels(wide, Y), panels(X, Y).densify()
    assert model.coef_.nnz == np.count_nonzero(narrow.coef_)
    np.testing.assert_array_equal(model.coef_[:, ::100_000].toarray(), narrow.coef_)


def test_columns_far_from_zero_change_only_the_intercepts():
    X, Y = tagged(5, density=1)
    near, far = panels(X, Y), panels(X + 1e5, Y)
    assert far.objective_ == pytest.approx(near.objective_, rel=1e-4)
    assert far.objective_ == pytest.approx(objectives(far, X + 1e5, Y).sum(), rel=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    loss=st.sampled_from(LOSSES),
    C=st.sampled_from([1e-3, 0.1, 1.0, 300.0]),
    fit_intercept=st.booleans(),
    cell=st.sampled_from([0.5, 30.0, 1e4]),
    max_iter=st.sampled_from([1, 3]),
)
def test_the_bounds_hold_far_from_the_optimum(seed, loss, C, fit_intercept, cell, max_iter):
    X, Y = tagged(seed, n_rows=40, n_features=8, n_labels=2, density=0.5)
    X.data[0] = cell
    options = {"loss": loss, "C": C, "fit_intercept": fit_intercept}
    model = MultiLabelSVM(solver="coordinate", max_iter=max_iter, **options)
    model.tuning = Tuning(round_passes=1)
    model.fit(X, Y)
    assert model.objective_ == pytest.approx(objectives(model, X, Y).sum(), rel=1e-9)
    assert model.report_.dual <= sum(optimum(X, y, **options) for y in Y.T) * (1 + 1e-7)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), loss=st.sampled_from(LOSSES))
def test_order_storage_and_repeats_do_not_change_the_objectives(seed, loss):
    X, Y = tagged(seed)
    random = np.random.default_rng(seed)
    counts, order = random.integers(1, 3, len(Y)), random.permutation(Y.shape[1])
    rows = random.permutation(np.repeat(np.arange(len(Y)), counts))
    weighted, repeated = (
        panels(X, Y, counts, loss=loss),
        panels(X[rows].toarray(), Y[rows][:, order], loss=loss),
    )
    expected = objectives(weighted, X, Y, counts)[order]
    np.testing.assert_allclose(objectives(repeated, X, Y[:, order], counts), expected, rtol=1.01e-4)
