"""Results go to standard output; progress and notes go to standard error. Users' text is never markup."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a file cannot drive the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def note(message: str) -> None:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


@contextmanager
def working(activity: str) -> Iterator[Callable[[int], None]]:
    """A spinner on a terminal, and one line in a log. Yields a function that shows a count of rows."""
    if not sys.stderr.isatty():
        note(f"{activity}...")
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(printable(activity))
        yield lambda rows: progress.update(task, description=f"{printable(activity)}: {rows:,} rows")


def print_table(
    title: str, rows: Iterable[Sequence[str]], header: Sequence[str] = (), align: Any = "left"
) -> None:
    """`align` is for the columns after the first."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=bool(header), header_style="dim", padding=(0, 0, 0, 2))
    cells = [[Text(printable(cell)) for cell in row] for row in rows]
    for number, name in enumerate(header or [""] * len(cells[0])):
        table.add_column(Text(printable(name)), justify=align if number else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    console = Console(width=None if sys.stdout.isatty() else 160)
    console.print(Text(printable(title), style="bold"))
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), "", sep="\n")


def print_classes(title: str, entries: Iterable[dict[str, Any]]) -> None:
    shares = ("precision", "recall", "f1")
    rows = [(each["label"], *(percent(each[key]) for key in shares), f"{each['rows']:,}") for each in entries]
    print_table(title, rows, ("label", "precision", "recall", "F1", "rows"), "right")


def print_json(result: dict[str, Any]) -> None:
    """Strict JSON has no infinity, so an infinite value is null."""
    finite = {key: None if value in (math.inf, -math.inf) else value for key, value in result.items()}
    print(json.dumps(finite, allow_nan=False))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
