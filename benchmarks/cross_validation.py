"""LinearSVMCV against scikit-learn's grid search and LIBLINEAR's -C, and the quality of the probabilities."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from liblinear import liblinearutil
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.svm import LinearSVC

from benchmarks.datasets import Data, available, command_line, load, load_split
from benchmarks.measure import duration, fastest, print_table
from hingeline import LinearSVM, LinearSVMCV, TableSVM

# LIBLINEAR doubles C until it reaches 1024, so it takes ten values from 2. Scaling X moves them onto GRID.
GRID = 2.0 ** np.arange(-6, 4)
LIBLINEAR_SCALE = np.sqrt(GRID[0] / 2)
SETS = [("adult_raw", "standardised"), ("imdb", "raw")]
Rows = Iterator[list[Any]]


def _grid_search(data: Data, n_jobs: int | None) -> float:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return GridSearchCV(LinearSVC(), {"C": GRID}, n_jobs=n_jobs).fit(*data).best_params_["C"]


def _liblinear(scaled: Data, threads: int) -> float:
    flags = f"-q -s 2 -B {LIBLINEAR_SCALE} -m {threads}"
    problem = liblinearutil.problem(scaled.y, scaled.X)
    with contextlib.redirect_stdout(io.StringIO()):
        C = liblinearutil.train(problem, f"{flags} -C -v 5 -c 2")[0]
    liblinearutil.train(problem, f"{flags} -c {C}")
    return C * LIBLINEAR_SCALE**2


def _ours(data: Data, loss: str) -> float:
    return LinearSVMCV(GRID, scoring="accuracy", loss=loss, multi_class="ovr").fit(*data).C_


def speed(folder: Path | None, sets: list[tuple[str, str]]) -> Rows:
    cores = joblib.cpu_count()
    for name, prepare in sets:
        data = load(folder, name, prepare)
        scaled = Data(sparse.csr_matrix(data.X * LIBLINEAR_SCALE), data.y)
        liblinearutil.problem(scaled.y[:2], scaled.X[:2])  # it compiles on first use
        _ours(data, "squared_hinge")
        contenders = {
            "LinearSVMCV": partial(_ours, data, "squared_hinge"),
            "LinearSVMCV, plain hinge": partial(_ours, data, "hinge"),
            "GridSearchCV(LinearSVC())": partial(_grid_search, data, None),
            "the same with n_jobs=-1": partial(_grid_search, data, -1),
            "LIBLINEAR -C, one thread": partial(_liblinear, scaled, 1),
            "LIBLINEAR -C, all cores": partial(_liblinear, scaled, cores),
        }
        reference = 0.0
        for contender, search in contenders.items():
            seconds, C = fastest(search, budget=6)
            reference = reference or seconds
            yield [
                available(folder, name),
                contender,
                duration(seconds),
                f"{seconds / reference:.1f}",
                f"{C:.3g}",
            ]


def _bank_splits(path: Path) -> Iterator[tuple[Data, Data]]:
    import pandas

    frame = pandas.read_csv(path, sep=";")
    for rows in StratifiedShuffleSplit(10, test_size=0.25, random_state=0).split(frame, frame["y"]):
        train, test = (frame.iloc[part] for part in rows)
        table = TableSVM(LinearSVM()).fit(train, "y")
        yield (
            Data(table.transform(train), train["y"].to_numpy()),
            Data(table.transform(test), test["y"].to_numpy()),
        )


def probabilities(folder: Path | None) -> Rows:
    sets = {
        available(folder, name): [load_split(folder, name, "standardised")] for name in ("spam", "letter")
    }
    if folder:
        sets = {"bank-additional": list(_bank_splits(folder / "files" / "bank-additional.csv")), **sets}
    for name, splits in sets.items():
        for loss in ("hinge", "squared_hinge"):
            sigmoid = CalibratedClassifierCV(LinearSVM(loss=loss), method="sigmoid", ensemble=False)
            ours, theirs = (
                np.mean([log_loss(test.y, model.fit(*train).predict_proba(test.X)) for train, test in splits])
                for model in (LinearSVM(loss=loss, probability=True), sigmoid)
            )
            yield [name, loss, f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs - 1:+.1%}"]


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--only", choices=["speed", "probabilities"])
    parser.add_argument(
        "--set", nargs=2, metavar=("NAME", "PREPARE"), action="append", help="time other sets"
    )
    arguments = parser.parse_args()
    if arguments.only != "probabilities":
        names = ["set", "search", "time", "relative", "C chosen"]
        print_table(names, speed(arguments.folder, arguments.set or SETS))
    if arguments.only != "speed":
        names = ["set", "loss", "probability=True", "sigmoid calibration", "difference"]
        print_table(names, probabilities(arguments.folder))
