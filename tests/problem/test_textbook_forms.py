"""Each row of the table of textbook forms in docs/maths.md, solved by Clarabel in the textbook's units."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hingeline import LinearSVM
from hingeline.losses import elastic_net, hinge_loss, l1, l2
from tests.oracle import blobs

N, LAM, BETA = 45, 0.05, 0.7

# The textbook's penalty as CVXPY's expression and as our formula, and the table's parameters for it.
ROWS = {
    "l2": (cp.sum_squares, l2, lambda lam, beta: {"C": 1 / (2 * N * lam)}),
    "l1": (lambda W: cp.sum(cp.abs(W)), l1, lambda lam, beta: {"penalty": "l1", "C": 1 / (N * lam)}),
    "elasticnet": (
        lambda W: cp.sum(BETA * cp.square(W) + cp.abs(W)),
        lambda W: elastic_net(W, BETA),
        lambda lam, beta: {
            "penalty": "elasticnet",
            "l1_ratio": 1 / (1 + 2 * beta),
            "C": 1 / (1 + 2 * beta) / (N * lam),
        },
    ),
}


def minimum(cost):
    return cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL, canon_backend="SCIPY")


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("squared", "intercept"), [(False, False), (False, True), (True, True)])
def test_mean_loss_plus_lambda_times_a_penalty(row, classes, squared, intercept):
    X, y = blobs(0, N, n_classes=classes, spread=1.5)
    expression, formula, parameters = ROWS[row]

    def textbook(W, b):
        return hinge_loss(X @ W.T + b, y, squared=squared) + LAM * formula(W)

    W, b = cp.Variable((classes, X.shape[1])), cp.Variable((1, classes))
    scores, own = X @ W.T + intercept * np.ones((N, 1)) @ b, np.eye(classes)[y]
    margins = cp.pos(scores - cp.multiply(own, scores) @ np.ones((classes, classes)) + 1 - own)
    optimum = minimum(cp.sum(cp.square(margins) if squared else margins) / N + LAM * expression(W))
    assert_allclose(textbook(W.value, b.value if intercept else 0), optimum, rtol=1e-6)

    # With two classes the textbook keeps the rows -w/2 and +w/2.
    lam, beta = (LAM / 2 if row == "l2" else LAM, BETA / 2) if classes == 2 else (LAM, BETA)
    loss = "squared_hinge" if squared else "hinge"
    model = LinearSVM(**parameters(lam, beta), loss=loss, fit_intercept=intercept, tol=1e-8).fit(X, y)
    halves = np.array([[-0.5], [0.5]]) if classes == 2 else np.eye(classes)
    assert_allclose(textbook(halves @ model.coef_, halves @ model.intercept_), optimum, rtol=1e-6)
    if row != "l1":  # only a strictly convex penalty makes W unique
        assert_allclose(halves @ model.coef_, W.value, atol=1e-3)


@pytest.mark.parametrize(("C0", "lam"), [(1.0, 1.0), (0.3, 4.0), (5.0, 0.5)])
def test_cost0_and_cost1_with_labels_0_and_1(C0, lam):
    X, y = blobs(1, N, spread=1.5)
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    s = X @ w + b
    optimum = minimum(C0 * (y @ cp.pos(1 - s) + (1 - y) @ cp.pos(1 + s)) + lam / 2 * cp.sum_squares(w))
    model = LinearSVM(C=C0 / lam, tol=1e-8).fit(X, y)
    reached = C0 * hinge_loss(model.decision_function(X), y, reduction="sum") + lam / 2 * l2(model.coef_)
    assert_allclose(reached, optimum, rtol=1e-6)
    assert_allclose(model.coef_[0], w.value, atol=1e-3)
