"""Errors that callers may want to catch by name."""

from typing import Any


class NotSeparableError(ValueError):
    """No hyperplanes separate the classes, so the hard margin does not exist.

    ``rows`` holds row numbers that cannot be separated even on their own.
    """

    def __init__(self, rows: Any) -> None:
        super().__init__(rows)
        self.rows = rows

    def __str__(self) -> str:
        return (
            f"The classes are not linearly separable: {len(self.rows)} rows, listed in this error's "
            "`rows`, cannot be separated even on their own. Use a finite C."
        )
