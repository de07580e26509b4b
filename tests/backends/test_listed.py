"""Coupled forms on lists of rivals, with no dense array of constraints to fall back on."""

import pickle
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from benchmarks.datasets import generated_text
from benchmarks.measure import peak_bytes
from hingeline import LinearSVM
from hingeline.backends.cpu import listed, near
from hingeline.problem.balance import balancing_factors
from hingeline.problem.form import Form
from tests.oracle import blobs, optimum
from tests.solvers.test_against_clarabel import LOSSES, check
from tests.tuned import ITERATIVE, tuned

COUPLED = ["weston_watkins", "crammer_singer"]


@pytest.fixture
def short_lists(monkeypatch):
    """So that small problems leave rivals out, and take several blocks."""
    monkeypatch.setattr(listed, "NEWCOMERS", 2)
    monkeypatch.setattr(listed, "SCORES", 1)
    monkeypatch.setattr(near, "_FEWEST_ROWS", 16)
    monkeypatch.setattr(listed.ListedRows, "in_full", None)


@pytest.mark.usefixtures("short_lists")
@pytest.mark.parametrize(("form", "loss", "intercept"), [*product(COUPLED, LOSSES, [True, False])])
def test_short_lists_agree_with_clarabel(form, loss, intercept):
    X, y = blobs(0, 72, 25, 12, spread=2.0, density=0.4)
    weights = np.random.default_rng(1).integers(4, size=72) * 0.5
    options = {"C": 0.3, "loss": loss, "multi_class": form, "fit_intercept": intercept}
    best = optimum(X, y, weights, **options)
    for data in (X, X.toarray()):
        assert check(data, y, weights, best=best, solver="coordinate", tol=1e-7, **options).converged_


@pytest.mark.usefixtures("short_lists")
@pytest.mark.parametrize("form", COUPLED)
def test_multipliers_give_the_weights_and_a_warm_start(form):
    X, y = generated_text(200, 300, 40, length=20)
    weights = np.random.default_rng(0).uniform(0.5, 2.0, len(y))
    model = tuned(ITERATIVE, multi_class=form, solver="coordinate", tol=1e-8, warm_start=True)
    cold = model.fit(X, y, weights).n_iter_
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.dual_coef_ @ X[each.support_], model.coef_, atol=1e-4)
    assert model.set_params(tol=1e-6).fit(X, y, weights).n_iter_ == 1 < cold


@pytest.mark.parametrize("order", [("coordinate", "newton"), ("newton", "coordinate")])
def test_a_warm_start_passes_between_lists_and_dense_arrays(order):
    X, y = blobs(0, 72, 25, 5, spread=2.0, density=0.4)
    model = tuned(ITERATIVE, solver=order[0], tol=1e-8, warm_start=True).fit(X, y)
    cold = tuned(ITERATIVE, solver=order[1], tol=1e-6).fit(X, y)
    assert model.set_params(solver=order[1], tol=1e-6).fit(X, y).n_iter_ < cold.n_iter_
    assert model.objective_ == pytest.approx(cold.objective_, rel=2e-6)


def test_memory_follows_the_model_and_the_support():
    X, y = generated_text(3000, 3000, 1000, length=30)
    model = LinearSVM(tol=0.3, n_jobs=1)
    LinearSVM(solver="coordinate").fit(X[:200], y[:200] % 40)  # the compiler's memory must not count
    assert peak_bytes(lambda: model.fit(X, y)) < 4 * model.coef_.nbytes
    assert model.converged_


@pytest.mark.parametrize(("n_classes", "density"), [(5, 1.0), (40, 0.1), (200, 0.02), (200, 0.5)])
def test_balanced_flows_circulate(n_classes, density):
    flows = sparse.random_array((n_classes, n_classes), density=density, rng=0).toarray()
    np.fill_diagonal(flows, 0.0)
    factors = balancing_factors(Form.of(n_classes, "weston_watkins", "hinge", 1.0, 1.0, True), flows)
    kept = factors * flows
    assert 0 <= factors.min() <= factors.max() <= 1
    np.testing.assert_allclose(kept.sum(axis=0), kept.sum(axis=1), atol=1e-12)
    assert kept.sum() > 0.4 * flows.sum()
