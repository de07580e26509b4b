"""How long `hingeline compile` takes from an empty cache, and what still compiles afterwards."""

import logging
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from itertools import cycle, product
from typing import Any
from unittest.mock import patch

import ml_dtypes
import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.datasets import command_line, generated_table, generated_text
from benchmarks.measure import duration, timed


def _tables() -> Iterator[tuple[Any, np.ndarray]]:
    """Every storage, dirty data, and a table of mostly zeros."""
    X, y = generated_table(8000, 40, 3)
    X = np.rint(8 * X)
    for dtype in np.float64, np.float32, np.float16, ml_dtypes.bfloat16, np.int8, np.int64:
        yield X.astype(dtype), y
    yield pd.DataFrame(X), y
    yield np.asfortranarray(X, np.float32), y
    X, y = generated_text(1000, 3000, 12)
    yield X, y
    yield X.astype(np.float32).tocsc(), y
    dirty = sparse.hstack(
        [X, 1e6 + np.arange(len(y))[:, None], np.where(np.arange(len(y)), 1, 1e12)[:, None]]
    )
    yield dirty.tocsr(), y
    X, y = generated_table(3000, 30, 3)
    X[0, 0], X[:, 1] = 1e12, 1e8 * X[:, 1]
    yield X, y
    yield np.tile(np.eye(200, dtype=bool), (15, 1)), y


@patch("hingeline.matrix.matrix.SMALL_COPY", 0)  # read these small sets as large ones are read
@patch("hingeline.estimators.frame_columns.SMALL_COPY", 0)
def documented_calls(every: int = 1) -> None:
    """Each estimator, solver, penalty and form on each kind of X; or one in ``every`` of them."""
    from hingeline import LinearSVM, LinearSVMCV, MiniBatchSVM, MultiLabelSVM

    penalties = [{}, {"penalty": "l1"}, {"penalty": "elasticnet"}, {"max_norm": 0.1}, {"standardize": True}]
    forms = "two classes", "ovr", "weston_watkins", "crammer_singer"
    fits = zip(product(("newton", "coordinate"), ("hinge", "squared_hinge"), forms), cycle(penalties))
    calls = [
        (LinearSVM(solver=solver, loss=loss, max_iter=4, **penalty), form)
        for (solver, loss, form), penalty in fits
    ]
    calls += [
        (LinearSVMCV(Cs=[1e-4, 1e-3], cv=2, max_iter=2, probability=True), "two classes"),
        (MiniBatchSVM(max_iter=1), "two classes"),
        (MiniBatchSVM(max_iter=1, penalty="l1", dropout=0.1, batch_norm=True), "weston_watkins"),
        (MultiLabelSVM(C=1e-4, max_iter=2, threshold="f1"), "labels"),
        (MultiLabelSVM(C=1e-4, max_iter=2, class_weight="balanced", loss="hinge"), "labels"),
    ]
    turns = cycle(range(every))
    for X, y in _tables():
        for model, form in (call for call in calls if not next(turns)):
            target = {"two classes": y == 0, "labels": np.eye(y.max() + 1, dtype=int)[y]}.get(form, y)
            model.set_params(**({"multi_class": form} if form in forms[1:] else {}))
            with warnings.catch_warnings(action="ignore"):
                model.fit(X, target).sparsify().top_k(X, 1)


def _report_compiles() -> None:
    compiled: list[logging.LogRecord] = []
    logger = logging.getLogger("hingeline.jit")
    logger.setLevel(logging.INFO)
    logger.addFilter(compiled.append)
    documented_calls()
    print(f"Compiled afterwards: {[record.getMessage() for record in compiled]}")
    sys.exit(bool(compiled))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--calls", action="store_true", help="only make the calls, on the cache as it is")
    if parser.parse_args().calls:
        _report_compiles()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        seconds, _ = timed(lambda: subprocess.run([sys.executable, "-m", "hingeline", "compile"], check=True))
        print(f"hingeline compile: {duration(seconds)}", flush=True)
        subprocess.run([sys.executable, "-m", "benchmarks.precompiled", "--calls"], check=True)


if __name__ == "__main__":
    main()
