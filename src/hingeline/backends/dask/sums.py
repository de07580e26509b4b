"""Sums of steps' results that do not depend on their order, and so not on where Dask put the shards."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hingeline.backends.cpu.shard import add


@dataclass
class _Exact:
    """A sum and its rounding error, by Knuth's two-sum. Together they carry 106 bits."""

    high: Any
    low: Any = 0.0

    def __add__(self, other: "_Exact") -> "_Exact":
        with np.errstate(invalid="ignore", over="ignore"):
            high = self.high + other.high
            taken = high - self.high
            low = self.high - (high - taken)
            low += other.high - taken
            low += self.low
            low += other.low
        return _Exact(high, low)


def term(result: Any, place: Any) -> Any:
    """One shard's result, ready for ``plus``. Lists will be joined in the order of their ``place``."""
    if isinstance(result, tuple):
        return tuple.__new__(type(result), (term(field, place) for field in result))
    if isinstance(result, list):
        return [(place, result)]
    if isinstance(result, np.ndarray) and result.dtype.kind == "f":
        return _Exact(result.astype(np.float64, copy=False))
    return _Exact(result) if isinstance(result, float) else result


def plus(first: Any, second: Any) -> Any:
    """None is the sum over no shards."""
    return second if first is None else first if second is None else add(first, second)


def finished(total: Any) -> Any:
    """A sum of terms, as the step would have returned it."""
    if isinstance(total, tuple):
        return tuple.__new__(type(total), map(finished, total))
    if isinstance(total, list):
        return [item for _, items in sorted(total, key=lambda pair: pair[0]) for item in items]
    if isinstance(total, _Exact):
        return total.high + np.where(np.isfinite(total.low), total.low, 0.0)
    return total
