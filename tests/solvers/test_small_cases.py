"""Small problems whose answers can be worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from hingeline import LinearSVM, NotSeparableError
from tests.oracle import blobs

HARD = {"C": np.inf}


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("X", "y", "options", "w", "b"),
    [
        ([[99], [101]], [0, 1], {}, [1], -100),
        ([[99 + 1e9], [101 + 1e9]], [0, 1], {}, [1], -100 - 1e9),
        ([[7, 0, 0], [7, 3, 4]], [0, 1], {}, [0, 0.24, 0.32], -1),
        ([[-2, -1], [2, 1]], [0, 1], {"penalty": "l1"}, [0.5, 0], 0),
        ([[-1], [1]], [0, 1], {"C": 0.1}, [0.2], 0),
        ([[-1], [1]], [0, 1], {"C": 0.1, "class_weight": {0: 3, 1: 3}}, [0.6], 0),
        ([[2], [5]], [0, 1], {"C": 0.1}, [0.3], -1.05),
        ([[0], [0], [0]], [0, 1, 1], {}, [0], 1),
        ([[0, 0], [2, 0], [5, 3]], [0, 1, 1], HARD, [1, 0], -1),
        ([[0, 0], [2, 0], [5, 3]], [0, 1, 1], {**HARD, "max_norm": 1.0}, [1, 0], -1),
        ([[0], [1e-6]], [0, 1], HARD, [2e6], -1),
        ([[0], [1e50]], [0, 1], {}, [2e-50], -1),
    ],
)
def test_exact_models(X, y, options, w, b, storage):
    model = LinearSVM(**options).fit(storage(np.array(X, float)), y)
    assert_allclose(model.coef_[0], w, rtol=1e-9, atol=1e-9 * max(w))
    assert_allclose(model.intercept_, b, rtol=1e-9, atol=1e-9)


def test_l1_zeros_are_exact():
    assert LinearSVM(penalty="l1").fit([[-2, -1], [2, 1]], [0, 1]).coef_[0, 1] == 0


def test_support_vectors_name_the_callers_rows():
    model = LinearSVM(10).fit([[3], [-1], [-3], [1]], [1, 0, 0, 1])
    assert_array_equal(model.support_, [1, 3])
    assert_allclose(model.dual_coef_, [[-0.5, 0.5]], rtol=1e-6)


def test_score_distance_and_margin():
    model = LinearSVM().fit([[0], [4]], ["no", "yes"])
    assert_allclose([*model.decision_function([[6]]), *model.distance([[6]]), model.margin_], [2, 4, 4])
    assert model.predict([[6]]) == ["yes"]


def test_multiclass_distance_is_to_the_nearest_boundary():
    model = LinearSVM(np.inf).fit([[-4], [0], [4]], [0, 1, 2])
    assert_allclose(model.distance([[-5], [0.5], [3]]), [3, 1.5, 1])
    assert model.margin_ == pytest.approx(2)
    assert model.intercept_.sum() == pytest.approx(0, abs=1e-12)


def test_unscaled_data_converge_and_a_cut_short_fit_says_so():
    X, y = load_breast_cancer(return_X_y=True)
    assert LinearSVM().fit(X, y).converged_
    with pytest.warns(ConvergenceWarning) as caught:
        model = LinearSVM(max_iter=1).fit(X, y)
    assert len(caught) == 1
    assert f"gap of {model.gap_:.3g}" in str(caught[0].message)


def test_a_noise_column_near_1e7():
    X, y = blobs(0, 60, 3, spread=2.0)
    X[:, 2] = 1e7 * (1 + 0.1 * np.random.default_rng(0).normal(size=60))
    assert LinearSVM().fit(X, y).n_iter_ < 40


@pytest.mark.parametrize("solver", ["auto", "coordinate"])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]),
        ([[1, 2], [5, 5], [1, 2]], [0, 0, 1]),
        blobs(1, 200, 3, 3, 3.0),
    ],
)
def test_the_witness_rows_cannot_be_separated_on_their_own(X, y, penalty, solver):
    with pytest.raises(NotSeparableError, match="finite C") as caught:
        LinearSVM(np.inf, penalty=penalty, solver=solver).fit(X, y)
    rows, units = caught.value.rows, np.eye(max(y) + 1)
    A = [np.kron(units[y[i]] - units[k], [*X[i], 1]) for i in rows for k in range(len(units)) if k != y[i]]
    assert linprog(np.zeros(len(A[0])), -np.array(A), -np.ones(len(A)), bounds=(None, None)).status == 2


def test_too_small_a_bound_is_a_different_error():
    with pytest.raises(ValueError, match=r"max_norm=0\.5") as caught:
        LinearSVM(np.inf, max_norm=0.5).fit([[0], [2]], [0, 1])
    assert not isinstance(caught.value, NotSeparableError)


def test_a_hard_margin_cut_short_claims_nothing():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning):
        model = LinearSVM(np.inf, max_iter=1).fit(X, y)
    assert model.objective_ == model.gap_ == np.inf


def test_the_closest_row_lies_at_half_the_hard_margin():
    X, y = blobs(2, 200, 10, spread=0.5)
    hard, soft = LinearSVM(np.inf).fit(X, y), LinearSVM(1e6).fit(X, y)
    assert np.abs(hard.distance(X)).min() == pytest.approx(hard.margin_ / 2, rel=1e-10)
    assert_allclose(soft.coef_, hard.coef_, atol=1e-8)
