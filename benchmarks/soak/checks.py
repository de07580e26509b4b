"""A claim is false if the model's objective, recomputed here, is not the one reported; if a model found by
other means falls below the reported bound; or if rows that were refused can be separated."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

from benchmarks.objective import objective
from benchmarks.soak.cases import Case
from hingeline import LinearSVM, NotSeparableError
from hingeline.errors import ConstantModelWarning

ROUNDING = 1e-7  # columns of size 1e9 leave this much doubt in a recomputed objective
SECONDS = 20.0  # a fit that needs longer counts as not converged


def outcome(case: Case) -> tuple[str, str]:
    """How one problem ended, and which solvers ran. Raises AssertionError for a false claim."""
    try:
        model = fit(case)
    except NotSeparableError as error:
        _check_witness(case, error.rows)
        return "refused: not separable", ""
    except ValueError as error:
        if "max_norm" not in str(error):
            raise
        return "refused: max_norm too small", ""
    assert np.isfinite(model.coef_).all()
    assert np.isfinite(model.intercept_).all()
    if np.isfinite(model.objective_):
        # A weight of 1e10 makes the last digits of a score count.
        eased = case._replace(options=case.options | {"delta": case.options["delta"] * (1 - 1e-13)})
        value = _objective(eased, model, model.coef_, model.intercept_)
        assert value <= model.objective_ * (1 + ROUNDING), f"the objective is {value}, not {model.objective_}"
    for rival in [model, *_rivals(case, model.report_.seconds)]:
        for scale in 1.0, 0.999, 1.001:
            value = _objective(case, model, scale * rival.coef_, scale * rival.intercept_)
            assert not value < model.report_.dual * (1 - ROUNDING), f"{value} is below {model.report_.dual}"
    return model.report_.status, model.report_.solver


def fit(case: Case, **limits: Any) -> LinearSVM:
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", ConstantModelWarning)
        options = {**case.options, "max_time": SECONDS, "n_jobs": 1, **limits}
        return LinearSVM(**options).fit(case.X, case.y, case.weights)


def _rivals(case: Case, seconds: float) -> list[LinearSVM]:
    """Tighter fits: of the rows in reverse, and of the data without its outlying cells."""
    others = [case._replace(X=case.X[::-1], y=case.y[::-1], weights=case.weights[::-1])]
    others += [case._replace(X=case.clean)] * (case.clean is not case.X)
    found = []
    for other in others:
        try:
            found.append(fit(other, tol=1e-7, max_iter=60, max_time=min(2 * seconds, 1.0) + 0.02))
        except NotSeparableError as error:
            _check_witness(other, error.rows)
        except ValueError as error:
            if "max_norm" not in str(error):
                raise
    return found


def _objective(case: Case, model: LinearSVM, coef: np.ndarray, intercept: np.ndarray) -> float:
    rows, scale = np.flatnonzero(case.weights), 1.0 if model.scale_ is None else model.scale_
    return objective(
        case.X[rows], case.y[rows], coef, intercept, case.weights[rows], scale=scale, **case.options
    )


def _check_witness(case: Case, rows: np.ndarray) -> None:
    """A linear programme must find no model under which all these rows' margins are positive."""
    X, y, K = sparse.csr_array(case.X)[rows], case.y[rows], case.y.max() + 1
    X = X[:, np.unique(X.indices)].toarray()
    ones = np.full(len(X), case.options["fit_intercept"])
    X, units = np.column_stack([X / np.abs(X).max(axis=0, initial=1e-300), ones]), np.eye(K)
    if K > 2 and case.options["multi_class"] == "ovr":
        pairs = [(i, units[k] * (1 if k == y[i] else -1)) for i in range(len(y)) for k in range(K)]
    else:
        pairs = [(i, units[y[i]] - units[k]) for i in range(len(y)) for k in range(K) if k != y[i]]
    A = sparse.vstack([sparse.csr_array(np.kron(classes, X[i])[None]) for i, classes in pairs])
    found = linprog(np.zeros(A.shape[1]), -A, -np.ones(A.shape[0]), bounds=(None, None))
    separated = found.status == 0 and (A @ found.x > 1e-11 * (abs(A) @ np.abs(found.x))).all()
    assert not separated, "a separable witness"
