"""The bound and the refusal, recomputed from the returned multipliers and rows without any rounding."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.soak.cases import draw
from hingeline import LinearSVM, NotSeparableError
from hingeline.problem.rounding import ALLOWANCE
from tests.backends.helpers import partitioned
from tests.oracle import blobs

exact = np.vectorize(Fraction, otypes=[object])


def exact_bound(model, X, y, weights):
    """The dual objective for the kindest X within the allowance. Checks that the multipliers are feasible."""
    rows, signed = (
        np.asarray(model.support_),
        exact(np.asarray(model.dual_coef_)).reshape(len(model.coef_), -1),
    )
    X, u, y = exact(sparse.csr_array(X)[rows].toarray()).reshape(len(rows), -1), exact(weights[rows]), y[rows]
    own = np.searchsorted(model.classes_, y) == np.arange(len(signed))[:, None] + (len(signed) == 1)
    coupled = len(signed) > 1 and model.multi_class != "ovr"
    alpha = np.where(own, 0 if coupled else signed, -signed)
    signed = np.where(own & coupled, alpha.sum(axis=0), signed)
    held = alpha.sum(axis=0, keepdims=True) if coupled and model.multi_class == "crammer_singer" else alpha
    squared = model.loss == "squared_hinge" and np.inf > model.C
    assert (alpha >= 0).all()
    assert squared or (held <= model.C * weights[rows] * (1 + 1e-14)).all()
    if model.fit_intercept:
        assert (abs(signed.sum(axis=1)) <= 1e-12 * abs(signed).sum()).all()

    sizes = np.maximum(abs(signed @ X) - Fraction(ALLOWANCE) * (abs(signed) @ abs(X)), 0)
    sizes = sizes if model.scale_ is None else sizes / exact(model.scale_)
    l1 = Fraction({"l2": 0, "l1": 1, "elasticnet": model.l1_ratio}[model.penalty])
    excess = np.maximum(sizes - l1 * (1 + Fraction(1e-15)), 0)
    lengths, l2 = np.sqrt((excess**2).sum(axis=1).astype(float)), float(1 - l1)
    norms = np.minimum(lengths / l2 if l2 else np.where(lengths > 0, np.inf, 0), model.max_norm or np.inf)
    conjugate = (norms * (lengths - l2 * norms / 2)).sum() if np.isfinite(norms).all() else np.inf
    softness = (held**2 / u).sum() / (4 * Fraction(model.C)) if squared else 0
    gain = Fraction(model.delta) * alpha.sum()
    return (
        float(gain - softness) - conjugate + 1e-13 * float(gain)
    )  # the rounding of the sums of positive terms


def fitted(X, y, weights, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a short fit's bound must hold too
        return LinearSVM(**options).fit(X, y, weights)


def small_cases(count):
    cases = (case for case in map(draw, range(10**6)) if np.prod(case.X.shape) <= 800)
    return [next(cases) for _ in range(count)]


@pytest.mark.parametrize("solver", ["auto", "newton", "coordinate"])
@pytest.mark.parametrize("max_iter", [2, 60])
def test_no_bound_on_hostile_problems_is_above_its_exact_value(solver, max_iter):
    useful = 0
    for X, y, weights, options, _, dirt in small_cases(60):
        if options["C"] < np.inf:
            model = fitted(X, y, weights, solver=solver, max_iter=max_iter, tol=1e-9, **options)
            if len(model.support_):
                assert model.report_.dual <= exact_bound(model, X, y, weights), (dirt, options)
            useful += model.gap_ < 0.9
    assert useful >= (25 if max_iter > 2 else 1)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("on_dask", [False, True])
def test_a_column_of_nanoseconds_is_certified_within_the_allowance(penalty, n_classes, on_dask):
    X, y = blobs(0, 150, 4, n_classes, spread=2.0)
    X[:, 0] = 1.7e18 + 1e16 * X[:, 0]
    model = LinearSVM(penalty=penalty).fit(*map(partitioned if on_dask else np.asarray, (X, y)))
    assert model.gap_ <= 1e-4
    assert model.report_.dual <= exact_bound(model, X, y, np.ones(150))


def test_the_exact_bound_notices_wrong_multipliers():
    X, y = blobs(0, 60, 4, spread=2.0)
    model = LinearSVM().fit(X, y)
    X[model.support_[0], 0] = 1e17
    assert exact_bound(model, X, y, np.ones(60)) < 0 < model.report_.dual


@pytest.mark.parametrize("solver", ["auto", "newton", "coordinate"])
@pytest.mark.parametrize("cell", [1.0, 1e9, 3.4e38])
def test_a_witness_cannot_be_separated(solver, cell):
    X, y = blobs(1, 300, 4, spread=3.0)
    X[0, 0] = cell
    with pytest.raises(NotSeparableError) as refusal:
        LinearSVM(np.inf, solver=solver).fit(X, y)
    rows = refusal.value.rows
    A = (2 * y[rows, None] - 1) * np.column_stack([X[rows], np.ones(len(rows))])
    A /= np.abs(A).max(axis=1, keepdims=True)
    assert len(rows) <= 6  # by Caratheodory's theorem, no more are needed
    assert linprog(np.zeros(5), -A, -np.ones(len(A)), bounds=(None, None)).status == 2


@pytest.mark.parametrize("solver", ["auto", "newton", "coordinate"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_one_text_under_two_labels_is_its_own_witness(solver, n_classes):
    X, y = blobs(2, 200, 3000, n_classes, density=0.01)
    X, y = sparse.vstack([X, X[:1]], "csr"), np.append(y, (y[0] + 1) % n_classes)
    with pytest.raises(NotSeparableError) as refusal:
        LinearSVM(np.inf, solver=solver).fit(X, y)
    assert refusal.value.rows.tolist() == [0, 200]


def test_a_narrow_margin_far_from_zero_is_not_refused():
    model = LinearSVM(np.inf, tol=0.1).fit([[2.0**30], [2.0**30 + 2.0**-12]], [0, 1])
    assert model.coef_[0, 0] == pytest.approx(2.0**13, rel=0.05)
