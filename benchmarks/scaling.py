"""What a second thread gains, and what ten times the rows cost in time and memory."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import hingeline
from benchmarks.datasets import available, command_line
from benchmarks.measure import duration, fastest, megabytes, peak_bytes, print_table
from benchmarks.race.cells import ADULT, FASHION, IMDB, LETTER, SHIRTS, Cell, Task

THREADED = [
    SHIRTS,
    SHIRTS.solving(loss="squared_hinge"),
    Cell("adult_raw", "times:10"),
    Cell("letter", "standardised times:10").solving(multi_class="weston_watkins"),
    FASHION.solving(loss="squared_hinge"),
    Cell("news20_bigram"),
    Cell("clinc150", "times:10"),
]
GROWN = [ADULT, SHIRTS, IMDB, LETTER.solving(multi_class="weston_watkins"), Cell("news20")]


def main() -> None:
    folder = command_line(__doc__).parse_args().folder
    print_table(
        ["problem", "solver", "one thread", "two", "gain"], (_threads(folder, cell) for cell in THREADED)
    )
    columns = ["problem", "rows", "time", "at 10x", "ratio", "memory", "at 10x", "ratio"]
    print_table(columns, (_rows(folder, cell) for cell in GROWN))


def _threads(folder: Path | None, cell: Cell) -> list[str]:
    task = cell.task(folder)
    _fit(task)
    (one, _), (two, model) = (
        fastest(partial(_fit, task, n_jobs=count), budget=3, most=3) for count in (1, 2)
    )
    return [_name(folder, cell), model.report_.solver, duration(one), duration(two), f"{one / two:.2f}x"]


def _rows(folder: Path | None, cell: Cell) -> list[str]:
    """A tenth of the rows against all of them: real rows, so that both are problems of the same kind."""
    whole = cell.task(folder)
    tenth = replace(cell, prepare=f"{cell.prepare} sample:{len(whole.y) // 10}").task(folder)
    fits = [partial(_fit, task) for task in (tenth, whole)]
    for fit in fits:
        fit()
    memory = [peak_bytes(fit) for fit in fits]
    seconds = [fastest(fit)[0] for fit in fits]
    return [
        _name(folder, cell),
        f"{len(tenth.y):,}",
        *map(duration, seconds),
        f"{seconds[1] / seconds[0]:.1f}x",
        *map(megabytes, memory),
        f"{memory[1] / memory[0]:.1f}x",
    ]


def _fit(task: Task, **options: int) -> hingeline.LinearSVM:
    return hingeline.LinearSVM(**task.options | {"fit_intercept": True}, **options).fit(task.X, task.y)


def _name(folder: Path | None, cell: Cell) -> str:
    return replace(cell, data=available(folder, cell.data)).name


if __name__ == "__main__":
    main()
