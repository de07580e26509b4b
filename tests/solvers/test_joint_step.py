"""Equal rows of different classes, whose multipliers single steps would take millions of sweeps to raise."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from hingeline import LinearSVM, NotSeparableError
from hingeline.solvers.coordinate.box_qp import minimise_in_box
from tests.oracle import blobs
from tests.solvers.test_against_clarabel import FORMS, LOSSES, check


def with_twins(n_classes):
    X, y = blobs(0, 40, 200, n_classes, density=0.2)
    return 1000 * sparse.vstack([X, X[:3]], "csr"), np.append(y, (y[:3] + 1) % n_classes)


@pytest.mark.parametrize(("form", "loss", "intercept"), [*product(FORMS, LOSSES, [True, False])])
def test_twins_of_different_classes_take_few_rounds(form, loss, intercept):
    X, y = with_twins(form[0])
    weights = np.random.default_rng(0).uniform(0.5, 2.0, len(y))
    options = {"multi_class": form[1], "loss": loss, "fit_intercept": intercept}
    assert check(X, y, weights, solver="coordinate", max_iter=40, **options).converged_


def test_twins_have_no_hard_margin():
    with pytest.raises(NotSeparableError):
        LinearSVM(C=np.inf, solver="coordinate").fit(*with_twins(2))


@pytest.mark.parametrize("rank", [3, 30])
def test_the_box_programme_agrees_with_clarabel(rank):
    random = np.random.default_rng(rank)
    A, g = random.normal(size=(rank, 20)) / rank**0.5, random.normal(size=20)
    low, high = -random.integers(2, size=20) * 0.5, 10.0 ** random.integers(-2, 4, size=20)
    x, best = minimise_in_box(A.T @ A, g, low, high), cp.Variable(20)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(A @ best) / 2 - g @ best), [best >= low, best <= high])
    assert np.array_equal(x, x.clip(low, high))
    assert np.sum((A @ x) ** 2) / 2 - g @ x == pytest.approx(problem.solve(cp.CLARABEL), rel=1e-7)
