"""The outside judge: every problem as Clarabel sees it, through CVXPY. It shares no code with the package."""

import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse


def optimum(
    X,
    y,
    weights=None,
    *,
    C=1.0,
    loss="hinge",
    multi_class="weston_watkins",
    delta=1.0,
    penalty="l2",
    l1_ratio=0.5,
    max_norm=None,
    fit_intercept=True,
    **_how_to_solve,
):
    """The optimal objective; infinite if the hard margin is infeasible."""
    weights = np.ones(len(y)) if weights is None else weights
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    classes, y = np.unique(y, return_inverse=True)
    K = len(classes)
    W, b = cp.Variable((1 if K == 2 else K, X.shape[1])), cp.Variable((1, 1 if K == 2 else K))
    scores = X @ W.T + fit_intercept * np.ones((len(y), 1)) @ b
    own = np.eye(K)[y]
    if K == 2 or multi_class == "ovr":
        violations = delta - cp.multiply(2 * own[:, -W.shape[0] :] - 1, scores)
    else:
        own_scores = cp.sum(cp.multiply(own, scores), axis=1, keepdims=True)
        violations = delta * (1 - own) + scores - own_scores @ np.ones((1, K))
        if multi_class == "crammer_singer":
            violations = cp.max(violations, axis=1, keepdims=True)
    share = {"l2": 0.0, "l1": 1.0, "elasticnet": l1_ratio}[penalty]
    cost = share * cp.sum(cp.abs(W)) + (1 - share) / 2 * cp.sum_squares(W)
    constraints = [] if max_norm is None else [cp.norm(W, axis=1) <= max_norm]
    if np.isinf(C):
        constraints.append(violations <= 0)
    else:
        losses = cp.pos(violations) if loss == "hinge" else cp.square(cp.pos(violations))
        cost += C * cp.sum(weights @ losses)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about its last digits, which the tests allow for
        return cp.Problem(cp.Minimize(cost), constraints).solve(
            cp.CLARABEL, canon_backend="SCIPY", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10
        )


def blobs(seed, n_rows=60, n_features=5, n_classes=2, spread=1.0, density=1.0):
    """Overlapping clouds, as CSR if ``density`` is below 1."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n_rows) % n_classes)
    X = random.normal(size=(n_classes, n_features))[y] + spread * random.normal(size=(n_rows, n_features))
    return (X if density == 1 else sparse.csr_array(X * (random.random(X.shape) < density))), y
