"""Time and peak memory of a fit and a prediction, for each form in which embeddings come."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl

from benchmarks.datasets import command_line, generated_table
from benchmarks.measure import duration, megabytes, peak_bytes, print_table, timed
from hingeline import LinearSVM


def _mapped(X: np.ndarray, folder: str) -> np.ndarray:
    np.save(Path(folder, "X.npy"), X.astype(np.float16))
    return np.load(Path(folder, "X.npy"), mmap_mode="r")


def _forms(folder: str) -> dict[str, tuple[int, Callable[[np.ndarray], Any]]]:
    """Each with its bytes per number."""
    return {
        "float32": (4, lambda X: X),
        "float16": (2, lambda X: X.astype(np.float16)),
        "bfloat16": (2, lambda X: X.astype(ml_dtypes.bfloat16)),
        "int8": (1, lambda X: X.astype(np.int8)),
        "float16 memory map": (2, lambda X: _mapped(X, folder)),
        "float32, Fortran order": (4, np.asfortranarray),
        "float32, pandas": (4, lambda X: pd.DataFrame(dict(enumerate(X.T.copy())), copy=False)),
        "float32, Polars": (4, pl.DataFrame),
    }


def _figures(model: LinearSVM, X: Any, y: np.ndarray) -> list[str]:
    model.fit(X, y).predict(X)
    fit, predict = timed(lambda: model.fit(X, y))[0], timed(lambda: model.predict(X))[0]
    peak = peak_bytes(lambda: model.fit(X, y).predict(X))
    return [megabytes(peak), duration(fit), duration(predict), f"{model.objective_:.5g}"]


def _rows(rows: int, columns: int, classes: int, loss: str) -> Iterator[list[str]]:
    X, y = generated_table(rows, columns, classes)
    X = np.clip(np.rint(16 * X / X.std()), -127, 127).astype(np.float32)  # exact in every form
    model = LinearSVM(C=1 / float(X.var() * columns), loss=loss)
    with tempfile.TemporaryDirectory() as folder:
        for name, (size, convert) in _forms(folder).items():
            yield [name, megabytes(size * X.size), *_figures(model, convert(X), y)]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--columns", type=int, default=384)
    parser.add_argument("--classes", type=int, default=2)
    parser.add_argument("--loss", default="hinge")
    options = parser.parse_args()
    print_table(
        ["form", "X", "peak beyond X", "fit", "predict", "objective"],
        _rows(options.rows, options.columns, options.classes, options.loss),
    )


if __name__ == "__main__":
    main()
