"""The hour, weekday and month of a moment. Only integer arithmetic, which arrays and ONNX values both do."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

DAY = 86_400  # seconds
ORIGIN = 719_468 * DAY  # from Wednesday 0000-03-01 to 1970, so that no count is negative
_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


class Cycle(NamedTuple):
    levels: list[str]
    level: Callable[[Any], Any]  # of the whole seconds since the origin

    @property
    def table(self) -> np.ndarray:
        """Each level's features: one of its own, and a wave through which neighbours share evidence."""
        angles = np.arange(len(self.levels)) * (2 * np.pi / len(self.levels))
        return np.column_stack([np.eye(len(angles)), np.cos(angles), np.sin(angles)])

    @property
    def names(self) -> list[str]:
        return [*(f"={level}" for level in self.levels), " cosine", " sine"]


def _month(seconds: Any) -> Any:
    """Hinnant's civil_from_days: the calendar repeats every 400 years, and a year starts in March."""
    day = seconds // DAY % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day = day - (year * 365 + year // 4 - year // 100)
    return ((day * 5 + 2) // 153 + 2) % 12


CYCLES = {
    "hour": Cycle([f"{hour:02}" for hour in range(24)], lambda seconds: seconds // 3600 % 24),
    "weekday": Cycle(_WEEKDAYS, lambda seconds: (seconds // DAY + 2) % 7),
    "month": Cycle(_MONTHS, _month),
}


def whole_seconds(days: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(days * DAY).astype(np.int64) + ORIGIN)


def shown(days: np.ndarray) -> set[str]:
    """Those of "hour", "weekday" and "month" that these moments give. A date alone has no hour."""
    seconds = whole_seconds(days)
    is_first = _month(seconds) != _month(seconds - DAY)  # as a month with no day is read
    flags = {"hour": (seconds % DAY).any(), "weekday": not is_first.all(), "month": _month(seconds).any()}
    return {name for name, flag in flags.items() if flag}
