"""Time what users call besides a large fit: prediction, streaming, files, the command and a new process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.linear_model import SGDClassifier
from sklearn.svm import LinearSVC

import hingeline
from benchmarks.datasets import available, command_line, load
from benchmarks.measure import duration, fastest, print_table, timed
from hingeline.losses import hinge_loss

Call = Callable[[], Any]
FIT_IRIS = (
    "from sklearn.datasets import load_iris; from {} import {} as M; M().fit(*load_iris(return_X_y=True))"
)


def main() -> None:
    folder = command_line(__doc__).parse_args().folder
    with tempfile.TemporaryDirectory() as scratch:
        calls = (*_predictions(folder), *_small_calls(folder), *_new_process())
        print_table(["call", "Hingeline", "scikit-learn", "speed-up"], (_compared(*call) for call in calls))
        alone = (*_files(folder, Path(scratch)), *_commands(folder, Path(scratch)))
        print_table(["call", "time"], ((name, duration(_seconds(call))) for name, call in alone))
        cold = partial(_python, "-c", FIT_IRIS.format("hingeline", "LinearSVM"), NUMBA_CACHE_DIR=scratch)
        print(f"The first fit ever, on iris in a new process, takes {duration(timed(cold)[0])}.")


def _compared(name: str, ours: Call, theirs: Call) -> list[str]:
    times = [_seconds(call) for call in (ours, theirs)]
    return [name, *map(duration, times), f"{times[1] / times[0]:.2f}x"]


def _seconds(call: Call) -> float:
    """The best of a warm-up and at least one more call."""
    return min(timed(call)[0], fastest(call, budget=1, most=200)[0])


def _predictions(folder: Path | None) -> Iterator[tuple[str, Call, Call]]:
    """Both sides score the same weights."""
    for name, bulk in (("spam", 10**6), ("letter", 10**6), ("a9a", 10**6), ("reuters", 10**5)):
        X, y = load(folder, name)
        ours, theirs = hingeline.LinearSVM(multi_class="ovr", loss="squared_hinge").fit(X, y), LinearSVC()
        for attribute in ("coef_", "intercept_", "classes_", "n_features_in_"):
            setattr(theirs, attribute, getattr(ours, attribute))
        for count, rows in (("one row", X[:1]), (f"{bulk:,} rows", X[np.arange(bulk) % len(y)])):
            title = f"`predict`, {available(folder, name)}, {count}"
            yield title, partial(ours.predict, rows), partial(theirs.predict, rows)


def _small_calls(folder: Path | None) -> Iterator[tuple[str, Call, Call]]:
    iris = load_iris(return_X_y=True)
    yield "`fit`, iris", partial(hingeline.LinearSVM().fit, *iris), partial(LinearSVC().fit, *iris)
    for name, prepare in (("letter", "standardised"), ("imdb", "raw")):
        X, y = load(folder, name, f"{prepare} sample:1000")
        models = (hingeline.MiniBatchSVM(), SGDClassifier())
        steps = (partial(model.partial_fit, X, y, classes=np.unique(y)) for model in models)
        yield f"`partial_fit`, {available(folder, name)}, 1,000 rows", *steps
    random = np.random.default_rng(0)
    for rows in (100, 1_000_000):
        scores, y = random.normal(size=(rows, 10)), np.arange(rows) % 10
        ours = partial(hinge_loss, scores, y, multi_class="crammer_singer")
        yield f"`hinge_loss`, Crammer-Singer, {rows:,} x 10", ours, partial(metrics.hinge_loss, y, scores)


def _new_process() -> Iterator[tuple[str, Call, Call]]:
    homes = (("hingeline", "LinearSVM"), ("sklearn.svm", "LinearSVC"))
    yield "new process to a fit on iris", *(partial(_python, "-c", FIT_IRIS.format(*home)) for home in homes)


def _files(folder: Path | None, scratch: Path) -> Iterator[tuple[str, Call]]:
    for name in ("spam", "news20"):
        model = hingeline.LinearSVM(multi_class="ovr", loss="squared_hinge").fit(*load(folder, name))
        path, size = scratch / f"{name}.model", f"{model.coef_.size:,} weights"
        yield f"`save`, {size}", partial(model.save, path)
        yield f"`load`, {size}", partial(hingeline.load, path)


def _commands(folder: Path | None, scratch: Path) -> Iterator[tuple[str, Call]]:
    X, y = load(folder, "spam")
    header = ",".join(["label", *(f"x{column}" for column in range(X.shape[1]))])
    np.savetxt(scratch / "table.csv", np.column_stack([y, X]), "%g", ",", header=header, comments="")
    for command in (
        "--help",
        "train table.csv --target label -o table.model",
        "predict table.model table.csv -o out.csv",
        "evaluate table.model table.csv",
        "report table.model table.csv -o report.html",
        "export table.model --to onnx -o table.onnx",
        "export table.model --to liblinear -o table.txt",
    ):
        arguments = ("-c", "from hingeline.cli import main; main()", *command.split())
        yield f"`hingeline {command}`", partial(_python, *arguments, folder=scratch)


def _python(*arguments: str, folder: Path | None = None, **environment: str) -> None:
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")


if __name__ == "__main__":
    main()
