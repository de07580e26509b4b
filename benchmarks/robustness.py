"""Does a default fit converge on every set, raw and scaled, for small and large C?"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning

import hingeline
from benchmarks.datasets import STAND_INS, available, command_line, load
from benchmarks.measure import duration, print_table, timed

CS = (0.01, 1.0, 100.0)
# Each entry is a preparation and its largest C. Fashion-MNIST's ten classes are left to moderate settings.
USUAL = [("raw", 100), ("standardised", 100)]
SPECIAL = {"fashion_mnist": [("class:6", 100), ("/255 class:6", 100), ("/255", 1)]}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--loss", default="hinge")
    parser.add_argument("--max-time", type=float, default=120.0, help="seconds after which a fit has failed")
    arguments = parser.parse_args()
    names = sorted({available(arguments.folder, name) for name in arguments.only or STAND_INS})
    model = hingeline.LinearSVM(loss=arguments.loss, max_time=arguments.max_time)
    converged: list[bool] = []
    print_table(["data", *(f"C={C:g}" for C in CS)], _rows(arguments.folder, names, model, converged))
    print(f"{sum(converged)} of {len(converged)} fits converged.")
    sys.exit(not all(converged))


def _rows(
    folder: Path | None, names: list[str], model: hingeline.LinearSVM, converged: list[bool]
) -> Iterator:
    for name in names:
        for prepare, largest in SPECIAL.get(name, USUAL):
            data, cells = load(folder, name, prepare), dict.fromkeys(CS, "")
            for C in (C for C in CS if largest >= C):
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    seconds, _ = timed(lambda C=C, data=data: model.set_params(C=C).fit(*data))
                converged.append(model.converged_)
                cells[C] = duration(seconds) + (
                    "" if model.converged_ else f", **stopped at gap {model.gap_:.0e}**"
                )
            yield [f"{name} {prepare}", *cells.values()]


if __name__ == "__main__":
    main()
