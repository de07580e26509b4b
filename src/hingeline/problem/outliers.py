"""Cells far beyond the rest of their column, such as a fill value of 999999999 or 3.4e38.

Such a cell is a wall: its row is satisfied by a huge margin, or else pins some weights at all but exactly 0
or equality. Its size hardly changes where the wall stands, but ruins every sum that it enters. So solvers
see the cells *moderated*: each row's times a factor that makes them large, but not huge.
solvers/moderation.py carries their answer back to the true cells, where it is certified.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hingeline.problem.rows import Rows
from hingeline.problem.sums import Cells, ColumnSums

OUTLYING = 1e4  # times its column's typical size
_FEW = 2  # non-zeros in a column
_SMALLEST_COLUMN = 100  # times its own size: so far may the other columns' size excuse a cell
_SAMPLE = 1000  # columns
_MOST_ROUNDS = 4  # hiding the largest cells may bring the next largest to light


@dataclass
class Outliers:
    limit: np.ndarray  # for each column; infinite where it has no outlying cell
    cells: Cells

    @cached_property
    def columns(self) -> np.ndarray:
        return np.unique(self.cells.columns)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.unique(self.cells.rows)

    @cached_property
    def places(self) -> np.ndarray:
        """Each cell's index among the ``rows``."""
        return np.searchsorted(self.rows, self.cells.rows)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.cells.weights[self._firsts]

    @cached_property
    def labels(self) -> np.ndarray:
        return self.cells.labels[self._firsts]

    @cached_property
    def _firsts(self) -> np.ndarray:
        return np.unique(self.cells.rows, return_index=True)[1]

    @cached_property
    def largest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's largest cell, as a multiple of its column's typical size, and that column."""
        sizes = OUTLYING * np.abs(self.cells.values) / self.limit[self.cells.columns]
        order = np.lexsort((sizes, self.places))
        last = order[np.append(np.diff(self.places[order]) > 0, True)]
        return sizes[last], self.cells.columns[last]

    def moderation(self, size: float | np.ndarray, spread: float = 1.0) -> np.ndarray:
        """Each row's factor. A column's least outlier gets this size; its greatest, ``spread`` times it."""
        logs, columns = np.log(self.largest[0]), np.searchsorted(self.columns, self.largest[1])
        low, high = np.full(len(self.columns), np.inf), np.zeros(len(self.columns))
        np.minimum.at(low, columns, logs)
        np.maximum.at(high, columns, logs)
        power = (logs - low[columns]) / np.maximum((high - low)[columns], np.log(spread) or 1.0)
        return np.minimum(size * spread**power / self.largest[0], 1.0)

    def moderate(self, rows: Rows, moderation: np.ndarray | float) -> None:
        rows.moderate(self.limit, self.rows, np.broadcast_to(moderation, len(self.rows)))


def find_outliers(
    rows: Rows, sums: ColumnSums, typical: np.ndarray, n_rows: int
) -> tuple[Outliers | None, ColumnSums, np.ndarray]:
    """Returns them with the other cells' sums and typical sizes, and leaves them hidden."""
    limit, cells = np.full(len(typical), np.inf), None
    for _ in range(_MOST_ROUNDS):
        beyond = sums.largest.values > OUTLYING * typical
        if beyond.any():  # a standardised rare indicator is far beyond its zeros, but not beyond a row
            beyond &= sums.largest.values > OUTLYING * np.minimum(_usual(typical), _SMALLEST_COLUMN * typical)
        if not beyond.any():
            break
        limit = np.where(beyond, OUTLYING * typical, limit)
        cells = Cells(*map(np.concatenate, zip(*rows.cells_beyond(limit), strict=True)))
        Outliers(limit, cells).moderate(rows, 0.0)
        sums = rows.column_sums()
        typical = typical_sizes(sums, n_rows)
    if cells is None:
        return None, sums, typical
    # The hidden cells no longer inflate the typical sizes. No other cell may pass the new limits.
    limit = np.where(limit < np.inf, np.clip(OUTLYING * typical, sums.largest.values, limit), np.inf)
    return Outliers(limit, cells), sums, typical


def typical_sizes(sums: ColumnSums, n_rows: int) -> np.ndarray:
    """The geometric mean of each column's non-zeros, the largest aside."""
    top = np.frexp(sums.largest.values)[1] - 1
    logs = np.where(sums.nonzeros > 1, (sums.log_sum - top) / np.maximum(sums.nonzeros - 1, 1), top) + 0.5
    few = sums.nonzeros <= min(_FEW, n_rows / 3)
    if few.any():  # these cells may all be outliers, so the other columns are their measure
        usual = _usual(logs[~few]) if not few.all() else 0.0
        logs[few] = np.where(sums.nonzeros > 0, np.minimum(logs, usual), usual)[few]
    return np.exp2(logs)


def _usual(sizes: np.ndarray) -> float:
    """A size that few columns exceed."""
    sample = np.sort(sizes[:: 1 + len(sizes) // _SAMPLE])
    return float(sample[int(0.9 * len(sample))])
