"""Changes to the input that must not change the answer."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from benchmarks.soak.cases import draw
from benchmarks.soak.checks import outcome
from hingeline import LinearSVM
from tests.oracle import blobs

FORMS = st.sampled_from([(2, "ovr"), (3, "ovr"), (3, "weston_watkins"), (3, "crammer_singer")])
seeded = settings(max_examples=12, deadline=None, derandomize=True)


@seeded
@given(st.integers(0, 10**6), FORMS, st.booleans())
def test_weights_are_repeats_in_any_order(seed, form, standardize):
    X, y = blobs(seed, 30, 4, form[0])
    random = np.random.default_rng(seed)
    counts = random.integers(4, size=30)
    repeated = random.permutation(np.arange(30).repeat(counts))
    options = {"multi_class": form[1], "standardize": standardize, "class_weight": "balanced"}
    weighted, plain = (
        LinearSVM(**options).fit(X, y, counts),
        LinearSVM(**options).fit(X[repeated], y[repeated]),
    )
    assert_allclose(weighted.coef_, plain.coef_, atol=1e-6)
    assert counts[weighted.support_].all()


@seeded
@given(st.integers(0, 10**6), FORMS, st.sampled_from([1.0, 1e4, 1e9]))
def test_a_shift_changes_only_the_intercept(seed, form, shift):
    X, y = blobs(seed, 30, 3, form[0])
    X = (X * 64).round() / 64  # so that the shift is exact
    near, far = (LinearSVM(multi_class=form[1]).fit(data, y) for data in (X, X + shift))
    assert_allclose(far.coef_, near.coef_, atol=1e-3 if shift > 1e6 else 1e-6)
    assert far.objective_ == pytest.approx(near.objective_, rel=1e-5)


@pytest.mark.parametrize("solver", ["newton", "coordinate"])
@pytest.mark.parametrize("intercept", [True, False])
def test_standardize_is_the_problem_on_standardised_columns(intercept, solver):
    X, y = blobs(0, 80, 6, 3, density=0.5)
    dense = X.toarray() * [1, 1e3, 1e-3, 5, 0, 1] + [0, 0, 0, 1e6, 0.1, 0]
    scale = np.where(np.ptp(dense, axis=0) > 0, dense.std(axis=0), 1.0)
    dense[:, 3] -= 1e6 * (not intercept)
    scaled = (dense - intercept * dense.mean(axis=0)) / scale
    expected = LinearSVM(0.1, fit_intercept=intercept).fit(scaled, y)
    for data in dense, sparse.csr_array(dense):
        model = LinearSVM(0.1, fit_intercept=intercept, standardize=True, solver=solver, tol=1e-9).fit(
            data, y
        )
        assert model.objective_ == pytest.approx(expected.objective_, rel=1e-8)
        assert_allclose(model.coef_ * scale, expected.coef_, atol=1e-5)
        assert model.margin_ == pytest.approx(expected.margin_, rel=1e-5)


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def with_split_entries(X):
    """Each row's entries twice over, so unsorted and repeated, each with half its value."""
    n, d = X.shape
    return sparse.csr_array(
        (np.tile(X / 2, 2).ravel(), np.tile(np.arange(d), 2 * n), 2 * d * np.arange(n + 1))
    )


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_matrix,
        sparse.csc_array,
        with_long_indices,
        with_split_entries,
        np.asfortranarray,
        pd.DataFrame,
        pl.DataFrame,
        np.ndarray.tolist,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.uint8),
    ],
)
def test_the_same_numbers_in_any_container(convert):
    X, y = blobs(1, 50, 4, 3)
    X = np.abs(3 * X).round()
    expected, model = LinearSVM(standardize=True).fit(X, y), LinearSVM(standardize=True).fit(convert(X), y)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-9)
    assert_allclose(model.decision_function(convert(X)), expected.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("multi_class", ["ovr", "weston_watkins", "crammer_singer"])
@pytest.mark.parametrize("solver", ["newton", "coordinate"])
def test_the_multipliers_rebuild_the_weights(multi_class, solver):
    X, y = blobs(2, 3000, 40, 4, spread=4.0)
    model = LinearSVM(0.001, multi_class=multi_class, solver=solver).fit(X, y)
    error = np.linalg.norm(model.dual_coef_ @ X[model.support_] - model.coef_)
    assert error <= np.sqrt(2 * model.gap_ * model.objective_) + 1e-9


@pytest.mark.parametrize("seed", [*range(60), 77, 117, 302, 599, 763, 1196, 1203])
def test_a_slice_of_the_soak(seed):
    assert outcome(draw(seed))[0] in ("converged", "refused: not separable", "refused: max_norm too small")
