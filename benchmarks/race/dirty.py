"""The race's dirty cells. No peer converges on most of them, so each runs against our own clean fit."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC

from benchmarks.datasets import available, command_line, load
from benchmarks.measure import duration, fastest, print_table, rounded
from hingeline import LinearSVM, NotSeparableError

MODELS = {"default": {}, "one-vs-rest squared hinge": {"multi_class": "ovr", "loss": "squared_hinge"}}
DIRT = [
    *((name, "numbers") for name in ("imdb", "news20", "clinc150", "banking77_minilm")),
    *((name, f"sentinels:{column}") for name in ("spam", "letter") for column in (0, 5)),
]


def in_turns(first: Callable[[], Any], second: Callable[[], Any]) -> tuple[list[str], Any]:
    """Both best times, their ratio, and the second's result. The first turn may include compiling."""
    turns = [[fastest(call) for call in (first, second)] for _ in range(2)]
    one, two = (min(turn[side][0] for turn in turns) for side in (0, 1))
    return [duration(one), duration(two), f"{rounded(two / one)}x"], turns[-1][1][1]


def against_clean(folder: Path | None, only: str) -> Iterator[list[str]]:
    for name, dirt in DIRT:
        if only in f"{name} {dirt}":
            clean, dirty = load(folder, name), load(folder, name, dirt)
            for title, options in MODELS.items():
                fit = LinearSVM(**options).fit
                times, model = in_turns(partial(fit, *clean), partial(fit, *dirty))
                yield [f"{available(folder, name)} {dirt}", title, *times, f"{model.gap_:.0e}"]


def against_linear_svc(folder: Path | None, only: str) -> Iterator[list[str]]:
    for name in "imdb", "news20", "reuters":
        if only in f"{name} counts":
            data = load(folder, name, "counts")
            for title, options in MODELS.items():
                with warnings.catch_warnings(action="ignore"):  # LinearSVC stops at its limit on iterations
                    times, model = in_turns(
                        partial(LinearSVC().fit, *data), partial(LinearSVM(**options).fit, *data)
                    )
                yield [f"{available(folder, name)} counts", title, *times, f"{model.gap_:.0e}"]


def against_free_fit(folder: Path | None, only: str) -> Iterator[list[str]]:
    def refuse(X: Any, y: np.ndarray) -> None:
        with contextlib.suppress(NotSeparableError):
            LinearSVM(C=np.inf).fit(X, y)
            raise AssertionError("The hard margin was not refused.")

    if only not in "bounds":
        return
    for name, size in ("news20", 1000), ("reuters", 2000):
        X, y = load(folder, name, f"head:{size}")
        X, y = sparse.vstack([X, X[:1]], "csr"), np.append(y, y[y != y[0]][0])
        times, _ = in_turns(partial(LinearSVM().fit, X, y), partial(refuse, X, y))
        yield [f"{available(folder, name)} head:{size}, one row twice", "hard margin, refused", *times]
    data = load(folder, "reuters")
    times, _ = in_turns(partial(LinearSVM().fit, *data), partial(LinearSVM(max_norm=1000).fit, *data))
    yield [available(folder, "reuters"), "max_norm=1000", *times]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", default="", help="such as news20, sentinels, counts or bounds")
    arguments = parser.parse_args()
    source = arguments.folder, arguments.only
    print_table(["data", "model", "clean", "dirty", "ratio", "gap"], against_clean(*source))
    print_table(["data", "model", "LinearSVC", "Hingeline", "ratio", "gap"], against_linear_svc(*source))
    print_table(["data", "problem", "default fit", "this", "ratio"], against_free_fit(*source))


if __name__ == "__main__":
    main()
