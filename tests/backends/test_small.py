"""The NumPy operations of small fits, against the kernels that they stand in for."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hingeline.backends.cpu.arrays import measured
from hingeline.backends.small.arrays import small_problem
from hingeline.threads import team
from hingeline.training import Arrays, Objective
from tests.oracle import blobs
from tests.tuned import tuned


def results(problem, alpha, model):
    rows, outputs = problem.rows, np.arange(len(model))
    rows.alpha[:] = alpha
    loss, worst, flows, squares = problem.evaluate(model, outputs)[:4]
    factors = np.full(flows.shape, 0.7)
    rows.keep_multipliers(outputs, factors)
    yield from (*problem.column_moments(), rows.squared_norms(), problem.heavy, problem.outliers.rows)
    yield from (problem.form.per_block(loss), min(worst.values.max(), 1.0), flows.sum(), squares.sum())
    yield from (
        0.0 if problem.form.coupled else rows.violations,
        rows.certified,
        rows.At_alpha(outputs, factors),
    )
    yield from rows.exact_sums(outputs, factors, np.array([0, 2, 3]))


@pytest.mark.parametrize(
    ("multi_class", "loss", "width"),
    [*product(["ovr", "weston_watkins", "crammer_singer"], ["hinge", "squared_hinge"], [6, 900])],
)
def test_numpy_agrees_with_the_kernels(multi_class, loss, width):
    X, y = blobs(0, 40, width, 3, density=1.0 if width == 6 else 0.05)
    X, random = sparse.lil_array(X), np.random.default_rng(1)
    X[:, 2], X[:, 3] = 1e4 + random.normal(size=(40, 1)), random.normal(size=(40, 1))
    X[5, 3] = 1e9
    weights, model = np.arange(40.0) % 4, random.normal(size=(3, width + 1))
    alpha = random.random((3, 40)) * (weights > 0) * ((y != np.arange(3)[:, None]) | (multi_class == "ovr"))
    data = Arrays(X.toarray() if width == 6 else X.tocsr(), y.astype(np.int32), weights, np.arange(3))
    objective = Objective(loss=loss, multi_class=multi_class)
    with team(1) as threads, data.open(objective, threads, False) as compiled:
        compiled.keep_all_constraints()
        small = measured(small_problem(data, objective, threads), False)
        for found, expected in zip(*(results(each, alpha, model) for each in (small, compiled)), strict=True):
            assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


def test_repeated_sparse_entries_add_up_and_stay_as_they_were():
    X, y = blobs(1, 30, 900, density=0.02)
    doubled = sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    assert_allclose(tuned().fit(doubled, y).coef_, tuned().fit(X, y).coef_, atol=1e-12)
    assert doubled.nnz == 2 * X.nnz


def test_small_fits_call_no_kernel():
    script = """
import gc, numpy as np, scipy.sparse
from sklearn import datasets
from numba.core.dispatcher import Dispatcher
from hingeline import LinearSVM, LinearSVMCV
for load in datasets.load_iris, datasets.load_breast_cancer:
    X, y = load(return_X_y=True)
    for options in {}, {"penalty": "l1"}, {"loss": "squared_hinge", "standardize": True}, {"max_norm": 0.5}:
        LinearSVM(**options).fit(X.astype("f4"), y).predict(X)
    LinearSVMCV(probability=True).fit(X, y).predict_proba(X)
X = scipy.sparse.random_array((60, 5000), density=0.01, format="csr", rng=0)
LinearSVM(np.inf).fit(X, np.arange(60) % 3).predict(X)
print([each for each in gc.get_objects() if issubclass(type(each), Dispatcher) and each.signatures])
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip()
        == b"[]"
    )


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"solver": "coordinate", "tol": 1e-9}])
def test_empty_columns_get_no_weight(options):
    X, y = blobs(2, 30, 40, 3, density=0.3)
    wide = sparse.csr_array((X.data, 1000 * X.indices + 7, X.indptr), (30, 40_000))
    expected, model = tuned(**options).fit(X, y), tuned(warm_start=True, **options).fit(wide, y)
    assert_allclose(model.coef_[:, 7::1000], expected.coef_, atol=1e-4)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(expected.coef_)
    assert model.margin_ == pytest.approx(expected.margin_, rel=1e-4)
    assert model.fit(wide, y).n_iter_ <= expected.n_iter_
    assert not tuned(loss="squared_hinge", **options).fit(sparse.csr_array(wide.shape), y).coef_.any()
