"""Fit every problem with a known optimum: at the default tolerance, at a tight one, and cut short."""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

from sklearn.exceptions import ConvergenceWarning

import hingeline
from benchmarks.datasets import command_line, load
from benchmarks.measure import duration, print_table, timed
from benchmarks.objective import objective

KNOWN_TO = 1e-7  # the listed optima's own relative accuracy
# For each fit: its options, and the most by which its objective may exceed the optimum.
FITS = {
    "default": ({}, 1e-4 + KNOWN_TO),
    "tol=1e-8": ({"tol": 1e-8}, 1e-6),
    "max_iter=1": ({"max_iter": 1}, None),
    "max_iter=3": ({"max_iter": 3}, None),
}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument(
        "--optima", type=Path, help="the list of optima (default: optima.json beside the folder)"
    )
    arguments = parser.parse_args()
    if arguments.folder is None:
        parser.error("The known optima belong to the sets of a data folder: name it.")
    problems = json.loads((arguments.optima or arguments.folder.parent / "optima.json").read_text())
    faults: list[str] = []
    columns = ["data", "options", "time", "gap", "excess", "excess at tol=1e-8", "faults"]
    print_table(columns, (_row(arguments.folder, problem, faults) for problem in problems))
    print(f"{len(problems)} problems, {len(faults)} faults.")
    sys.exit(bool(faults))


def _row(folder: Path, problem: dict[str, Any], all_faults: list[str]) -> list[str]:
    X, y = load(folder, problem["data"], problem["prepare"])
    options = {key: float(value) if value == "inf" else value for key, value in problem["options"].items()}
    seconds, gaps, excesses, faults = {}, {}, {}, []
    for name, (extra, allowed) in FITS.items():
        model = hingeline.LinearSVM(**options, **extra)
        with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
            seconds[name], _ = timed(lambda model=model: model.fit(X, y))
        value = objective(X, y, model.coef_, model.intercept_, **options)
        gaps[name], excesses[name] = model.gap_, 1 - problem["optimum"] / value
        checks = {
            "false certificate": not model.gap_ >= excesses[name] - KNOWN_TO,
            "below the optimum": excesses[name] < -KNOWN_TO,
            "optimum missed": allowed is not None and not excesses[name] <= allowed,
            "warned": not extra and (caught or not model.gap_ <= model.tol),
        }
        faults += [f"{name}: {fault}" for fault, failed in checks.items() if failed]
    all_faults += faults
    return [
        f"{problem['data']} {problem['prepare']}",
        " ".join(f"{key}={value}" for key, value in options.items()),
        duration(seconds["default"]),
        *(f"{value:.1e}" for value in (gaps["default"], excesses["default"], excesses["tol=1e-8"])),
        "; ".join(faults),
    ]


if __name__ == "__main__":
    main()
