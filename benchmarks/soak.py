"""Fit seeded random problems, with every option and hostile columns, and check each certificate.

A certificate is false if the model's objective, recomputed here, is not the one reported, or if any other
model (the same problem solved another way, or this one nudged) falls below the reported lower bound.
"""

import argparse
import time
import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

from benchmarks.measure import print_table
from benchmarks.objective import objective
from hingeline import LinearSVM, NotSeparableError

ROUNDING = 1e-7  # columns of size 1e9 leave this much doubt in a recomputed objective
SECONDS = 20.0  # a fit that needs longer counts as not converged


class Case(NamedTuple):
    X: Any
    y: np.ndarray
    weights: np.ndarray
    options: dict[str, Any]


def draw(seed: int) -> Case:
    random = np.random.default_rng(seed)

    def pick(*choices: Any) -> Any:
        return choices[random.integers(len(choices))]

    n, d, K = pick(8, 20, 60, 150, 400), pick(1, 2, 5, 12, 30), pick(2, 2, 3, 5)
    y = random.permutation(np.arange(n) % K)
    X = random.normal(size=(K, d))[y] * pick(0.0, 0.5, 3.0) + random.normal(size=(n, d))
    X = pick(X, X, X.round(), X * (random.random(X.shape) < 0.3))
    extras = X[:, :1], np.ones((n, 1)), np.zeros((n, 1)), X[:, :1] - 2 * X[:, -1:]
    X = np.hstack([X, *(extra for extra in extras if random.random() < 0.25)])
    X = X * 10.0 ** pick(
        0, random.uniform(-6, 9), random.uniform(-6, 9, X.shape[1]), random.uniform(-2, 3, X.shape[1])
    )
    weights = pick(np.ones(n), np.ones(n), random.integers(4, size=n) * 1.0, random.lognormal(size=n))
    weights[np.unique(y, return_index=True)[1]] = 1.0
    options = {
        "C": np.inf if random.random() < 0.1 else 10 ** random.uniform(-4, 6),
        "loss": pick("hinge", "squared_hinge"),
        "multi_class": pick("weston_watkins", "crammer_singer", "ovr"),
        "delta": pick(1.0, 1.0, 0.1, 5.0),
        "penalty": pick("l2", "l2", "l1", "elasticnet"),
        "l1_ratio": random.uniform(),
        "max_norm": pick(None, None, None, 10 ** random.uniform(-2, 2)),
        "fit_intercept": pick(True, True, False),
        "standardize": pick(False, False, False, True),
    }
    return Case(pick(np.asarray, np.asarray, sparse.csr_array)(X), y, weights, options)


def outcome(seed: int) -> str:
    """How one problem ended. Raises AssertionError for a false claim."""
    case = draw(seed)
    try:
        model = _fit(case)
    except NotSeparableError as error:
        if _separable(case, error.rows):
            raise AssertionError("a separable witness") from error
        return "refused: not separable"
    except ValueError as error:
        if "max_norm" not in str(error):
            raise
        return "refused: max_norm too small"
    assert np.isfinite(model.coef_).all()
    assert np.isfinite(model.intercept_).all()
    if np.isfinite(model.objective_):
        value = _objective(case, model, model.coef_, model.intercept_)
        assert value <= model.objective_ * (1 + ROUNDING), f"the objective is {value}, not {model.objective_}"
        rival = _fit(
            Case(case.X[::-1], case.y[::-1], case.weights[::-1], case.options), tol=1e-8, max_iter=60
        )
        for coef, intercept in (model.coef_, model.intercept_), (rival.coef_, rival.intercept_):
            for scale in 1.0, 0.999, 1.001:
                value = _objective(case, model, scale * coef, scale * intercept)
                assert value >= model.report_.dual * (1 - ROUNDING), f"{value} is below {model.report_.dual}"
    return model.report_.status


def _fit(case: Case, **limits: Any) -> LinearSVM:
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ConvergenceWarning)
        return LinearSVM(**case.options, max_time=SECONDS, **limits).fit(case.X, case.y, case.weights)


def _objective(case: Case, model: LinearSVM, coef: np.ndarray, intercept: np.ndarray) -> float:
    rows, scale = case.weights > 0, 1.0 if model.scale_ is None else model.scale_
    X = (case.X.toarray() if sparse.issparse(case.X) else case.X)[rows]
    return objective(X / scale, case.y[rows], coef * scale, intercept, case.weights[rows], **case.options)


def _separable(case: Case, rows: np.ndarray) -> bool:
    """Whether a linear programme finds margins of 1 for these rows, on columns scaled to a common size."""
    X, y, K = sparse.csr_array(case.X)[rows].toarray(), case.y[rows], case.y.max() + 1
    X = np.column_stack(
        [X / np.maximum(np.abs(X).max(axis=0), 1e-300), np.full(len(X), case.options["fit_intercept"])]
    )
    units = np.eye(K)
    if K > 2 and case.options["multi_class"] == "ovr":
        pairs = [(i, units[k] * (1 if k == y[i] else -1)) for i in range(len(y)) for k in range(K)]
    else:
        pairs = [(i, units[y[i]] - units[k]) for i in range(len(y)) for k in range(K) if k != y[i]]
    A = np.array([np.kron(classes, X[i]) for i, classes in pairs])
    return linprog(np.zeros(A.shape[1]), -A, -np.ones(len(A)), bounds=(None, None)).status == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=5000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments, counts, began = parser.parse_args(), Counter(), time.perf_counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        try:
            ending = outcome(seed)
        except Exception as error:
            ending = f"FAULT {type(error).__name__}"
            print(f"seed {seed}: {error!r}", flush=True)
        if ending in ("iterations", "time", "precision"):
            print(f"seed {seed}: stopped by {ending}", flush=True)
        counts[ending] += 1
    print_table(["outcome", "problems"], [[name, str(count)] for name, count in counts.most_common()])
    print(f"\n{time.perf_counter() - began:.0f} s")
    raise SystemExit(any(name.startswith("FAULT") for name in counts))


if __name__ == "__main__":
    main()
