"""Timing, memory and table printing, as every benchmark does them."""

import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """Seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def fastest(call: Callable[[], Any], budget: float = 0.5, most: int = 9) -> tuple[float, Any]:
    """The best time of at least one call, repeated while the total stays within `budget` seconds."""
    first, result = timed(call)
    times = [first]
    while len(times) < most and sum(times) + min(times) <= budget:
        times.append(timed(call)[0])
    return min(times), result


def peak_bytes(call: Callable[[], Any]) -> int:
    """The most memory that the call holds at once in Python objects, NumPy arrays and Numba arrays."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def rounded(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{rounded(seconds / size)} {unit}"
    return f"{rounded(seconds * 1e6)} µs"


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.1f} MB"


def table_row(cells: Iterable[Any]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def table_head(names: Sequence[str]) -> str:
    return table_row(names) + "\n" + "|---" * len(names) + "|"


def print_table(names: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """A Markdown table, each row printed as soon as it is measured."""
    print(table_head(names))
    for row in rows:
        print(table_row(row), flush=True)
    print()
