"""Small multilabel problems, and each label's objective computed apart from the package."""

import numpy as np
from scipy import sparse


def tagged(seed, n_rows=120, n_features=30, n_labels=20, density=0.25):
    """Rows of unit length, as CSR if ``density`` is below 1, with noisy labels of very different sizes."""
    random = np.random.default_rng(seed)
    X = random.random((n_rows, n_features)) * (random.random((n_rows, n_features)) < density)
    X /= np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-9)
    scores = X @ random.normal(size=(n_features, n_labels)) + 0.2 * random.normal(size=(n_rows, n_labels))
    sizes = np.geomspace(2, n_rows * 0.6, n_labels).astype(int)
    Y = ((-scores).argsort(axis=0).argsort(axis=0) < random.permutation(sizes)).astype(int)
    return X if density == 1 else sparse.csr_array(X), Y


def objectives(model, X, Y, weights=None):
    """``weights`` has a value for each row, or for each row and label. There is no standardising."""
    W = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    losses = np.maximum(model.delta - (2 * Y - 1) * (X @ W.T + model.intercept_), 0)
    losses = losses**2 if model.loss == "squared_hinge" else losses
    weights = 1 if weights is None else weights.reshape(len(Y), -1)
    share = {"l2": 0.0, "l1": 1.0, "elasticnet": model.l1_ratio}[model.penalty]
    penalty = share * np.abs(W).sum(axis=1) + (1 - share) / 2 * (W**2).sum(axis=1)
    return model.C * (weights * losses).sum(axis=0) + penalty
