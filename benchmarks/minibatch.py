"""MiniBatchSVM against scikit-learn's SGDClassifier and the exact optimum, and what dropout does."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import SGDClassifier

from benchmarks.datasets import available, command_line, load, load_split
from benchmarks.measure import duration, fastest, print_table, timed
from benchmarks.objective import objective
from hingeline import LinearSVM, MiniBatchSVM

ALPHA = 1e-4  # the default of both estimators
SETS = [("fashion_mnist", "/255"), ("news20", "raw"), ("imdb", "raw")]
FEW_ROWS = [
    ("fashion_mnist", "/255 sample:1000"),
    ("banking77_minilm", "sample:1000"),
    ("dna", "sample:500"),
    ("imdb", "sample:2000"),
    ("news20", "sample:2000"),
    ("fashion_mnist", "/255"),
    ("letter", "standardised"),
]
RATES = (0.0, 0.1, 0.3, 0.5)
Rows = Iterator[list[Any]]


def race(folder: Path | None) -> Rows:
    for name, prepare in SETS:
        train, test = load_split(folder, name, prepare)
        for warm in (MiniBatchSVM(max_iter=1), SGDClassifier(max_iter=1, tol=None)):
            warm.fit(train.X[:500], train.y[:500])
        peer_time, peer = fastest(partial(SGDClassifier(n_jobs=-1, random_state=0).fit, *train), budget=3)
        target = peer.score(*test)
        for epochs in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32):
            seconds, model = fastest(partial(MiniBatchSVM(max_iter=epochs).fit, *train), budget=1)
            if reached := model.score(*test) >= target:
                break
        default_time, default = fastest(partial(MiniBatchSVM().fit, *train), budget=1)
        yield [
            available(folder, name),
            f"{target:.2%} in {duration(peer_time)}",
            f"{duration(seconds)} (max_iter={epochs})" if reached else "not reached",
            f"{peer_time / seconds:.1f}x" if reached else "",
            f"{default.score(*test):.2%} in {duration(default_time)}",
        ]


def convergence(folder: Path | None) -> Rows:
    for name, prepare in SETS:
        X, y = load(folder, name, prepare)
        C = 1 / (ALPHA * len(y))
        bound = LinearSVM(C, tol=1e-3).fit(X, y).report_.dual
        cells = [available(folder, name)]
        for epochs in (10, 100, 400):
            model = MiniBatchSVM(max_iter=epochs).fit(X, y)
            cells.append(f"{objective(X, y, model.coef_, model.intercept_, C=C) / bound - 1:.1%}")
        yield cells


def streams(folder: Path | None, calls: int = 40) -> Rows:
    for (name, prepare), size in itertools.product([*SETS, ("a9a", "raw")], (32, 256, 1000, 10_000)):
        X, y = load(folder, name, prepare)
        starts = range(0, min(max(1, len(y) - size + 1), size * calls), size)
        batches = [(X[i : i + size], y[i : i + size]) for i in starts]
        peer, ours = (_per_call(model, batches, np.unique(y)) for model in (SGDClassifier(), MiniBatchSVM()))
        yield [available(folder, name), size, duration(peer), duration(ours), f"{peer / ours:.1f}x"]


def drift(folder: Path | None, size: int = 1000) -> Rows:
    """Accuracy on the last rule of streams of five Gaussian columns."""
    X, place = np.random.default_rng(0).normal(size=(125_000, 5)), np.arange(125_000)
    turns = {
        "steady": 0 * place,
        "new for the last 20,000 of 120,000 rows": place >= 100_000,
        "new for the last 3,000": place >= 117_000,
        "turning by 90 degrees": np.minimum(place / 120_000, 1),
    }
    for name, turn in turns.items():
        y = X[:, 0] * np.cos(turn * np.pi / 2) + X[:, 1] * np.sin(turn * np.pi / 2) > 0
        models = SGDClassifier(random_state=0), MiniBatchSVM()
        for model, start in itertools.product(models, range(0, 120_000, size)):
            model.partial_fit(X[start : start + size], y[start : start + size], [False, True])
        yield [name, *(f"{model.score(X[120_000:], y[120_000:]):.1%}" for model in models)]


def _per_call(model: Any, batches: list[Any], classes: np.ndarray) -> float:
    """The mean time of a call, over all batches or the first three seconds."""
    model.partial_fit(*batches[0], classes=classes)
    seconds: list[float] = []
    for batch in batches:
        seconds.append(timed(partial(model.partial_fit, *batch))[0])
        if sum(seconds) > 3:
            break
    return float(np.mean(seconds))


def batch_norm(folder: Path | None) -> Rows:
    train, test = load_split(folder, "adult_raw")
    models = MiniBatchSVM(batch_norm=True), MiniBatchSVM(), LinearSVM(standardize=True), SGDClassifier()
    yield [available(folder, "adult_raw"), *(f"{model.fit(*train).score(*test):.2%}" for model in models)]


def dropout(folder: Path | None) -> Rows:
    """Dropout at the default penalty, beside the best of several penalties without it."""
    for name, prepare in FEW_ROWS:
        train, test = load_split(folder, name, prepare)
        by_rate = [MiniBatchSVM(dropout=rate).fit(*train).score(*test) for rate in RATES]
        by_alpha = [MiniBatchSVM(alpha).fit(*train).score(*test) for alpha in (1e-3, 1e-2, 1e-1)]
        accuracies = (f"{accuracy:.1%}" for accuracy in (*by_rate, max(by_rate[0], *by_alpha)))
        yield [available(folder, name), "{:,} x {:,}".format(*train.X.shape), *accuracies]


TABLES = {
    race: ["set", "SGDClassifier", "MiniBatchSVM gets there in", "lead", "MiniBatchSVM's default fit"],
    streams: ["set", "rows a call", "SGDClassifier", "MiniBatchSVM", "lead"],
    drift: ["rule", "SGDClassifier", "MiniBatchSVM"],
    convergence: ["set", "10 epochs", "100 epochs", "400 epochs"],
    batch_norm: ["set", "with batch norm", "without", "exact, standardised", "SGDClassifier"],
    dropout: ["set", "rows x columns", *(f"dropout {rate:g}" for rate in RATES), "best alpha, no dropout"],
}

if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=[table.__name__ for table in TABLES])
    arguments = parser.parse_args()
    for table, names in TABLES.items():
        if not arguments.only or table.__name__ in arguments.only:
            print_table(names, table(arguments.folder))
