"""What each device of the solvers earns: the same fits with its switch in `Tuning` off.

A device is timed only on the problems whose fit consults its switch. A problem that takes longer than
`--longest` loses rows until it does not, and a fit without a device is cut off at a few times the baseline.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from numba.core import event
from sklearn.exceptions import ConvergenceWarning

from benchmarks.datasets import BUILT_IN, Data, command_line, load
from benchmarks.measure import duration, fastest, print_table
from hingeline import LinearSVM
from hingeline.training import Tuning

DEVICES = [name for name, value in vars(Tuning()).items() if value is True]
OBJECTIVES: dict[str, dict[str, Any]] = {
    "default": {},
    "one-vs-rest squared hinge": {"multi_class": "ovr", "loss": "squared_hinge"},
    "one-vs-rest C=100": {"multi_class": "ovr", "C": 100.0},
    "one-vs-rest L1 squared hinge": {"multi_class": "ovr", "loss": "squared_hinge", "penalty": "l1"},
    "one-vs-rest L1": {"multi_class": "ovr", "penalty": "l1"},
}
PREPARED = {
    "fashion_mnist": "/255",
    "letter": "standardised",
    "shuttle": "standardised",
    "skin": "standardised",
}
# Devices that the quick problems on clean data never meet, or never need.
SPECIAL: list[tuple[str, str, dict[str, Any]]] = [
    ("imdb", "counts", OBJECTIVES["one-vs-rest squared hinge"]),
    ("imdb", "numbers", {}),
    ("letter", "sentinels:5", {}),
    ("fashion_mnist", "/255 head:8000", {}),
    ("fashion_mnist", "/255 head:2000", {"C": 100.0, "solver": "newton"}),
]
CUT_OFF = 3.0  # times the baseline
WORTHWHILE = 1.2
_LONGEST_SPECIAL = 10.0  # seconds
_REPEATS = 0.04  # seconds for which a quick fit is repeated


class Trial(NamedTuple):
    ratio: float  # the time without the device over the time with it
    problem: str
    status: str


def fitted(data: Data, options: dict[str, Any], tuning: Tuning, limit: float) -> tuple[float, LinearSVM]:
    model = LinearSVM(max_time=limit, **options)
    model.tuning = tuning
    while True:
        with (
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            event.install_recorder("numba:compiler_lock") as compiling,
        ):
            result = fastest(lambda: model.fit(*data), _REPEATS)
        if not compiling.buffer:  # no kernel was compiled or loaded
            return result


def consulted(data: Data, options: dict[str, Any], limit: float) -> tuple[set[str], bool]:
    """The switches that a fit reads, and whether it converges within the limit."""
    names = set()

    class Watched(Tuning):
        def __getattribute__(self, name: str) -> Any:
            names.add(name)
            return super().__getattribute__(name)

    converged = fitted(data, options, Watched(), limit)[1].converged_
    if not isinstance(data.X, np.ndarray):
        names.discard("compression")  # it is read before X is looked at
    return names, converged


def problems(
    folder: Path | None, names: list[str], longest: float
) -> Iterator[tuple[str, Data, Any, set[str]]]:
    for name in names:
        whole = load(folder, name, PREPARED.get(name, "raw"))
        order = np.random.default_rng(0).permutation(len(whole.y))
        for objective, options in OBJECTIVES.items():
            for share in 1, 3, 9, 27:
                rows = np.sort(order[: len(order) // share])
                data = whole if share == 1 else Data(whole.X[rows], whole.y[rows])
                switches, converged = consulted(data, options, longest)
                if converged:
                    yield f"{name} ({len(rows):,} rows), {objective}", data, options, switches
                    break
            else:
                print(f"{name}, {objective}: left out, as too slow", flush=True)
    for name, prepare, options in (each for each in SPECIAL if each[0] in names):
        data = load(folder, name, prepare)
        yield f"{name} {prepare}", data, options, consulted(data, options, _LONGEST_SPECIAL)[0]


def measure(
    folder: Path | None, names: list[str], devices: list[str], longest: float
) -> dict[str, list[Trial]]:
    trials: dict[str, list[Trial]] = {device: [] for device in devices}
    for problem, data, options, switches in problems(folder, names, longest):
        baseline = fitted(data, options, Tuning(), _LONGEST_SPECIAL)[0]
        line = []
        for device in filter(switches.__contains__, devices):
            without = data, options, replace(Tuning(), **{device: False}), CUT_OFF * baseline
            seconds, model = fitted(*without)
            record = max((trial.ratio for trial in trials[device]), default=0)
            if seconds / baseline > max(record, WORTHWHILE) < CUT_OFF:  # a device's best case is timed twice
                seconds, model = min((seconds, model), fitted(*without), key=lambda run: run[0])
            ratio = seconds / baseline if model.converged_ else CUT_OFF
            trials[device].append(Trial(min(ratio, CUT_OFF), problem, model.report_.status))
            line.append(f"{device} {_shown(trials[device][-1])}")
        print(f"{problem}: {duration(baseline)}; {', '.join(line)}", flush=True)
    return trials


def summary(device: str, trials: list[Trial]) -> list[Any]:
    if not trials:
        return [device, 0, "", "", "", "", ""]
    best, ratios = max(trials), [trial.ratio for trial in trials]
    gains = sum(ratio >= WORTHWHILE for ratio in ratios)
    return [
        device,
        len(trials),
        gains,
        f"{min(ratios):.2f}",
        f"{geometric_mean(ratios):.2f}",
        _shown(best),
        best.problem,
    ]


def _shown(trial: Trial) -> str:
    if trial.status not in ("converged", "time"):
        return f"fails ({trial.status})"
    return f"over {CUT_OFF:g}" if trial.ratio == CUT_OFF else f"{trial.ratio:.2f}"


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--sets", nargs="+", help="default: all")
    parser.add_argument("--devices", nargs="+", default=DEVICES, choices=DEVICES, metavar="NAME")
    parser.add_argument("--longest", type=float, default=0.5, help="seconds for a baseline (default: 0.5)")
    given = parser.parse_args()
    every = sorted(path.stem for path in given.folder.glob("*.npz")) if given.folder else list(BUILT_IN)
    trials = measure(given.folder, given.sets or every, given.devices, given.longest)
    print("\nThe time without each device, over the time with it:\n")
    heads = ["device", "problems", f"{WORTHWHILE} or more", "least", "geometric mean", "most", "on"]
    print_table(heads, (summary(*item) for item in trials.items()))


if __name__ == "__main__":
    main()
