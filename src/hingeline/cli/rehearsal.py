"""Small calls that between them reach every kernel, with every type of argument but X's."""

import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hingeline import LinearSVM, MiniBatchSVM, MultiLabelSVM
from hingeline.estimators.scoring import linear_scores
from hingeline.io import libsvm
from hingeline.matrix import Columns, as_matrix
from hingeline.matrix.compression import without_zeros
from hingeline.solvers.tuning import Tuning
from hingeline.threads import team

_FORMS = (2, "ovr"), (6, "ovr"), (6, "weston_watkins"), (6, "crammer_singer")
_EAGER: dict[str, Any] = {"plain_sweeps": 1, "sample_fewest": 20, "sample_rows_per_feature": 1}
_ITERATIVE: dict[str, Any] = {"cholesky": False, "finite_newton": False, "packed_entries": (0, np.inf)}


def _rows(n_classes: int, dense: bool, n_rows: int = 500) -> tuple[Any, np.ndarray]:
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 40)) * (random.random((n_rows, 40)) < 0.3)
    y = (X[:, :n_classes] + 0.3 * random.normal(size=(n_rows, n_classes))).argmax(axis=1)
    return X if dense else sparse.csr_array(X), y


def _fit(model: Any, X: Any, y: np.ndarray, **tuning: Any) -> Any:
    model.tuning = Tuning(interior=False, **_EAGER, **tuning)
    return model.fit(X, y)


def _exact_solver(solver: str, **tuning: Any) -> None:
    choices = product(_FORMS, (True, False), ("hinge", "squared_hinge"), ("l2", "l1"))
    for (n_classes, multi_class), dense, loss, penalty in choices:
        model = LinearSVM(multi_class=multi_class, loss=loss, penalty=penalty, solver=solver, max_iter=12)
        _fit(model, *_rows(n_classes, dense), **tuning)


def _dirty_data() -> None:
    for solver, dense in product(("newton", "coordinate"), (True, False)):
        X, y = _rows(2, True)
        X[:, -1], X[0, 0] = 1e6 * (1 + np.arange(len(X))), 1e12
        _fit(LinearSVM(solver=solver, max_iter=20), X if dense else sparse.csr_array(X), y)


def _large_data() -> None:
    X, y = _rows(2, False, 30_000)
    _fit(LinearSVM(solver="coordinate", max_iter=1, n_jobs=2), X, y)
    _fit(LinearSVM(solver="newton"), X, y)
    _fit(LinearSVM(solver="coordinate", max_iter=2), *_rows(40, False))
    for dtype in np.float32, np.float64:
        Columns(X[:2].toarray().astype(dtype))[:]
        with team(1) as threads:
            without_zeros(as_matrix(np.eye(1000, dtype=dtype)), threads)


def _labels() -> None:
    choices = product((True, False), ("hinge", "squared_hinge"), (1e-2, 1e-7), (None, "balanced"))
    for dense, loss, tol, class_weight in choices:
        X, y = _rows(6, dense)
        model = MultiLabelSVM(
            loss=loss, tol=tol, class_weight=class_weight, threshold="f1", solver="coordinate"
        )
        _fit(model, X, np.eye(6, dtype=int)[y]).top_k(X, 2)
    for index, number in product((np.int32, np.int64), (np.float32, np.float64)):
        coef = sparse.csc_array(np.eye(2, dtype=number))
        coef.indices, coef.indptr = coef.indices.astype(index), coef.indptr.astype(index)
        linear_scores(sparse.csr_array(np.eye(2)), coef, np.zeros(2))


def _minibatches() -> None:
    for batch_size in 1, 32:  # X is wide for the one, and narrow for the other
        MiniBatchSVM(max_iter=1, penalty="l1", batch_size=batch_size).fit(*_rows(6, False))


def _files() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "rows.svm")).write_text("1 1:0.5\n")
        list(libsvm.blocks(file))


REHEARSALS: list[Callable[[], None]] = [
    _minibatches,
    partial(_exact_solver, "coordinate"),
    partial(_exact_solver, "newton"),
    partial(_exact_solver, "newton", **_ITERATIVE),
    _labels,
    _files,
    _dirty_data,
    _large_data,
]
