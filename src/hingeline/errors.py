"""Errors and warnings that callers may want to catch by name."""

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


class ConstantModelWarning(UserWarning):
    """The optimal model has no weights, and so gives every row the same scores."""

    @classmethod
    def advising(cls, class_weight: Any) -> "ConstantModelWarning":
        other = "a larger C" if class_weight == "balanced" else 'class_weight="balanced"'
        return cls(
            "The optimal weights are all 0, so every row gets the same scores. The hinge loss does this "
            "where imbalanced classes overlap, or the penalty outweighs it. "
            f'Use loss="squared_hinge", or {other}.'
        )
