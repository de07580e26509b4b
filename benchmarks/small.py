"""Small fits against `LinearSVC` at its defaults: repeated in one process, and first in a new one."""

import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.svm import LinearSVC

from benchmarks.datasets import available, command_line, load
from benchmarks.measure import duration, fastest, print_table, timed
from hingeline import LinearSVM

PROBLEMS = [
    ("iris", "raw", 120),
    ("breast_cancer", "raw", 455),
    ("breast_cancer", "standardised", 50),
    ("spam", "raw", 100),
    ("spam", "standardised", 200),
    ("adult_raw", "standardised", 500),
    ("skin", "standardised", 500),
    ("leukemia", "standardised", 50),
    ("digits", "raw", 100),
    ("dna", "raw", 200),
    ("letter", "standardised", 500),
    ("a9a", "raw", 50),
    ("a9a", "raw", 500),
    ("imdb", "raw", 50),
    ("imdb", "raw", 500),
    ("news20", "raw", 200),
    ("reuters", "raw", 100),
]
FIRST = [("iris", "raw"), ("breast_cancer", "raw"), ("spam", "sample:200")]
FITS = {
    "Hingeline": "from hingeline import LinearSVM as Model",
    "LinearSVC": "from sklearn.svm import LinearSVC as Model",
}
DEMO = [
    "-m",
    "hingeline",
    "train",
    Path(__file__).parents[1] / "examples/data/penguins.csv",
    "--target",
    "species",
]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", choices=["repeated", "first"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # LinearSVC often stops at its limit on iterations
    if arguments.only != "first":
        ratios: list[float] = []
        columns = [
            "problem",
            "shape",
            "classes",
            "loss",
            "solver",
            "gap",
            "Hingeline",
            "LinearSVC",
            "speed-up",
        ]
        print_table(columns, _repeated(arguments.folder, ratios))
        print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x.\n")
    if arguments.only != "repeated":
        with tempfile.TemporaryDirectory() as scratch:
            print_table(
                ["new process, empty cache", *FITS, "time ratio"], _first(arguments.folder, Path(scratch))
            )


def _repeated(folder: Path | None, ratios: list[float]) -> Iterator[list[Any]]:
    """Both sides minimise the same loss, one-vs-rest."""
    for name, prepare, count in PROBLEMS:
        X, y = load(folder, name, f"sample:{count} {prepare}")
        for loss in "hinge", "squared_hinge":
            models = LinearSVM(loss=loss, multi_class="ovr"), LinearSVC(loss=loss)
            ours, theirs = (fastest(partial(model.fit(X, y).fit, X, y), 0.1, 40)[0] for model in models)
            ratios.append(theirs / ours)
            problem = [
                f"{available(folder, name)} {prepare}",
                "{} x {}".format(*X.shape),
                len(np.unique(y)),
                loss,
            ]
            result = [models[0].report_.solver, f"{models[0].gap_:.0e}", duration(ours), duration(theirs)]
            yield [*problem, *result, f"{ratios[-1]:.2f}x"]


def _first(folder: Path | None, scratch: Path) -> Iterator[list[Any]]:
    for name, prepare in FIRST:
        joblib.dump(tuple(load(folder, name, prepare)), file := scratch / "data")
        code = f"; import joblib; Model().fit(*joblib.load({str(file)!r}))"
        ours, theirs = (_new_process(scratch, "-c", imports + code) for imports in FITS.values())
        yield [
            f"{available(folder, name)} {prepare}",
            duration(ours),
            duration(theirs),
            f"{ours / theirs:.2f}",
        ]
    yield ["make demo", duration(_new_process(scratch, *DEMO, "-o", scratch / "model")), "", ""]


def _new_process(scratch: Path, *arguments: Any) -> float:
    """The better of two runs, each with a compile cache of its own."""

    def run() -> None:
        environment = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=scratch)}
        subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)

    return min(timed(run)[0] for _ in range(2))


if __name__ == "__main__":
    main()
