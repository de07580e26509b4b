"""MultiLabelSVM beside LibMultiLabel and napkinXC: time, precision, size, scaling, agreement and thresholds.

All fit one-vs-rest with the squared hinge at C = 1, with a bias; the peers at their default tolerances.
The folder's `multilabel/NAME.npz` are laid out as in `datasets`, with a CSR matrix `Y` in place of `y`.
"""

import csv
import math
import multiprocessing
import pickle
import resource
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import joblib
import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import f1_score
from sklearn.preprocessing import normalize

from benchmarks.datasets import command_line, generated_table, generated_text, stored_matrix
from benchmarks.measure import duration, fastest, megabytes, peak_bytes, print_table, timed
from hingeline import LinearSVM, MultiLabelSVM

# By default napkinXC scales each row to length 1. Only scene's are not so already, so it runs both ways.
SETS = ["bibtex", "delicious", "scene", "scene, unit rows", "debian_depends"]
LARGE = "debian_depends"
PEER_OPTIONS = "-s 1 -B 1 -q"
PRUNES = [0.05, 0.1]
TEST_ROWS, SINGLE_ROWS = 3000, 100
Rows = Iterator[list[Any]]


class Split(NamedTuple):
    X: Any
    Y: Any
    X_test: Any
    Y_test: np.ndarray


class Fitted(NamedTuple):
    seconds: float
    top_5: Callable[[Any], Any]
    prepare: Callable[[Any], Any]  # rows in the contender's own format, which is not timed
    size: float  # of the model in its file
    gap: str = ""


def read(folder: Path, name: str, test_rows: int | None = TEST_ROWS) -> Split:
    with np.load(folder / "multilabel" / f"{name.split(',')[0]}.npz") as arrays:
        X, Y, X_test, Y_test = (
            stored_matrix(arrays, key) for key in ("X_train", "Y_train", "X_test", "Y_test")
        )
    if "unit rows" in name:
        X, X_test = normalize(X), normalize(X_test)
    return Split(X, Y, X_test[:test_rows], Y_test[:test_rows].astype(bool).toarray())


def saved_size(model: Any) -> int:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model")
        return path.stat().st_size


def hingeline(data: Split, **options: Any) -> Fitted:
    MultiLabelSVM(**options).fit(data.X, data.Y[:, :32]).top_k(data.X_test, 5)  # loads the kernels
    seconds, model = fastest(lambda: MultiLabelSVM(**options).fit(data.X, data.Y), budget=2)
    return Fitted(
        seconds, lambda X: model.top_k(X, 5)[0], lambda X: X, saved_size(model), f"{model.gap_:.1e}"
    )


def libmultilabel(data: Split) -> Fitted:
    from libmultilabel import linear

    fit = partial(
        linear.train_1vsrest, data.Y, sparse.csr_matrix(data.X), options=PEER_OPTIONS, verbose=False
    )
    seconds, model = fastest(fit, budget=3)
    model.weights = np.asmatrix(np.ascontiguousarray(model.weights))  # or each prediction copies them
    names = np.arange(data.Y.shape[1])

    def top_5(X: Any) -> np.ndarray:
        return linear.get_topk_labels(model.predict_values(X), names, 5)[0]

    return Fitted(seconds, top_5, sparse.csr_matrix, model.weights.nbytes)


def napkinxc(data: Split) -> Fitted:
    from napkinxc.models import BR

    def single(X: Any) -> Any:
        return X.astype(np.float32)

    X, Y = single(data.X), single(data.Y)
    unit_rows = bool(abs(data.X - normalize(data.X)).max() < 1e-5)
    with tempfile.TemporaryDirectory() as folder:
        model = BR(folder, loss="squaredHinge", liblinear_c=1, threads=joblib.cpu_count(), norm=unit_rows)
        seconds = fastest(lambda: model.fit(X, Y), budget=3)[0]
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        model.load()
    return Fitted(seconds, lambda X: model.predict(X, top_k=5), single, size)


def measured(fitted: Fitted, data: Split) -> list[float]:
    """Precision at 1 and 5; seconds of the top 5 for one row, and for all test rows."""
    X = fitted.prepare(data.X_test)
    bulk, top = fastest(lambda: fitted.top_5(X))
    rows = [X[i : i + 1] for i in range(SINGLE_ROWS)]
    single = fastest(lambda: [fitted.top_5(row) for row in rows])[0] / len(rows)
    hits = np.take_along_axis(data.Y_test, np.array(top), axis=1)
    return [hits[:, 0].mean(), hits.mean(), single, bulk]


def race(folder: Path, sets: list[str]) -> Rows:
    for name in sets:
        data, ours = read(folder, name), None
        pruned = {
            f"Hingeline, prune={size}": partial(hingeline, prune=size) for size in PRUNES if name == LARGE
        }
        contenders = {"Hingeline": hingeline, **pruned, "napkinXC": napkinxc, "LibMultiLabel": libmultilabel}
        for contender, fit in contenders.items():
            fitted = fit(data)
            first, five, *predictions = measured(fitted, data)
            times = [fitted.seconds, *predictions]
            ours = ours or times
            cells = [f"{duration(each)} ({each / own:.1f}x)" for each, own in zip(times, ours, strict=True)]
            quality = f"{first:.4f}", f"{five:.4f}", megabytes(fitted.size)
            yield [name, contender, cells[0], fitted.gap, *quality, *cells[1:]]


def _resident_fit(folder: Path, name: str, stride: int) -> tuple[int, float, int, int]:
    """In a fresh process: the labels, seconds, the model's bytes and the process's peak."""
    data = read(folder, name, 1)
    Y = data.Y[:, ::stride]
    MultiLabelSVM().fit(data.X, Y[:, :32])
    seconds, model = timed(lambda: MultiLabelSVM().fit(data.X, Y))
    size = model.coef_.data.nbytes + model.coef_.indices.nbytes
    return Y.shape[1], seconds, size, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def scaling(folder: Path) -> Rows:
    for stride in (10, 1):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            labels, seconds, size, peak = pool.apply(_resident_fit, (folder, LARGE, stride))
        yield [f"{labels:,}", duration(seconds), megabytes(size), megabytes(peak)]


def agreement(folder: Path, sets: list[str], count: int = 24) -> Rows:
    """Each label's objective, computed here, against LinearSVM's on that label alone."""
    for name in sets:
        X, Y, _, _ = read(folder, name)
        chosen = np.random.default_rng(0).permutation(Y.shape[1])[:count]
        model, sides = MultiLabelSVM().fit(X, Y[:, chosen]).densify(), Y[:, chosen].toarray()
        losses = np.maximum(1 - (2 * sides - 1) * model.decision_function(X), 0) ** 2
        ours = losses.sum(axis=0) + 0.5 * (model.coef_**2).sum(axis=1)
        alone = [LinearSVM(loss="squared_hinge", tol=1e-7).fit(X, y).objective_ for y in sides.T]
        yield [name, len(chosen), f"{np.abs(ours / alone - 1).max():.1e}"]


def _peer_thresholding(data: Split) -> np.ndarray:
    """The loop of `train_thresholding`, whose own call `np.sum(y, 2)` fails on current SciPy."""
    from libmultilabel.linear import linear

    X, options, bias = linear._prepare_options(sparse.csr_matrix(data.X), PEER_OPTIONS)
    Y, counts = data.Y.toarray(), dict.fromkeys(("tp", "fp", "fn", "labels"), 0)
    weights, thresholds = np.zeros((X.shape[1], Y.shape[1])), np.zeros(Y.shape[1])
    np.random.seed(0)
    # The same result on one number, without which its loop over rows takes minutes.
    with mock.patch.object(np, "nan_to_num", lambda value: 0.0 if math.isnan(value) else value):
        for k in Y.sum(axis=0).argsort()[::-1]:
            w, thresholds[k], counts = linear._micromacro_one_label(2 * Y[:, k] - 1, X, options, counts)
            weights[:, k] = w.ravel()
    model = linear.FlatModel("thresholding", np.asmatrix(weights), bias, thresholds, False)
    return model.predict_values(sparse.csr_matrix(data.X_test)) > 0


def thresholds(folder: Path, slow: bool) -> Rows:
    for name in ("bibtex", "delicious"):
        data = read(folder, name, None)
        found = {
            f'threshold="{kind}"': MultiLabelSVM(threshold=kind)
            .fit(data.X, data.Y)
            .predict(data.X_test)
            .toarray()
            for kind in ("zero", "f1")
        }
        if slow or name == "bibtex":
            found["LibMultiLabel's thresholding"] = _peer_thresholding(data)
        for contender, predicted in found.items():
            scores = (
                f1_score(data.Y_test, predicted, average=kind, zero_division=0) for kind in ("macro", "micro")
            )
            yield [name, contender, *(f"{score:.4f}" for score in scores)]


def many_classes() -> Rows:
    text, table = generated_text(6000, 3000, 2000), generated_table(6000, 3000, 2000)
    cases: list[tuple[Any, dict[str, Any]]] = [
        (text, {}),
        (table, {}),
        (text, {"multi_class": "crammer_singer"}),
        (text, {"multi_class": "ovr"}),
        (text, {"multi_class": "ovr", "loss": "squared_hinge"}),
        (text, {"multi_class": "ovr", "fit_intercept": False}),
    ]
    for (X, y), options in cases:
        LinearSVM(solver="coordinate", **options).fit(X[:300], y[:300] % 40)  # compiles
        model = LinearSVM(**options)
        peak = peak_bytes(partial(model.fit, X, y))
        sizes = megabytes(peak), megabytes(model.coef_.nbytes)
        kind = "text" if sparse.issparse(X) else "dense"
        yield [kind, options or "defaults", duration(model.report_.seconds), f"{model.gap_:.1e}", *sizes]


def hashed(folder: Path) -> Rows:
    with (folder / "files" / "banking77-train.csv").open(newline="", encoding="utf-8") as file:
        texts, classes = zip(*((row["text"], row["category"]) for row in csv.DictReader(file)), strict=True)
    X = HashingVectorizer(n_features=2**18).transform(texts)
    for form in ("weston_watkins", "ovr"):
        model = LinearSVM(multi_class=form).fit(X, classes)
        yield [form, *map(megabytes, (model.coef_.nbytes, saved_size(model), len(pickle.dumps(model))))]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS, metavar="NAME")
    parser.add_argument(
        "--only", nargs="+", metavar="TABLE", help="race, scaling, agreement, thresholds, ..."
    )
    parser.add_argument("--slow", action="store_true", help="add the peer's thresholds on delicious: 9 min")
    arguments = parser.parse_args()
    if (folder := arguments.folder) is None:
        parser.error("this benchmark needs the data folder")
    results = ["fit", "gap", "P@1", "P@5", "file", "top 5, one row", "top 5, test rows"]
    tables = {
        "scaling": ([f"labels of {LARGE}", "fit", "model", "process's peak"], scaling(folder)),
        "race": (["set", "contender", *results], race(folder, arguments.sets)),
        "agreement": (
            ["set", "labels", "largest difference from LinearSVM"],
            agreement(folder, arguments.sets),
        ),
        "thresholds": (["set", "contender", "macro F1", "micro F1"], thresholds(folder, arguments.slow)),
        "classes": (["2,000 classes", "options", "fit", "gap", "peak", "dense model"], many_classes()),
        "hashed": (["banking77 on 2^18 hashed words", "dense model", "file", "pickle"], hashed(folder)),
    }
    for name in arguments.only or tables:
        print_table(*tables[name])


if __name__ == "__main__":
    main()
