"""How the solvers read X's columns: checked, centred where that keeps precision, and scaled on request."""

from dataclasses import dataclass

import numpy as np

from hingeline.problem.outliers import Outliers, find_outliers, typical_sizes
from hingeline.problem.rows import Rows
from hingeline.problem.sums import ColumnSums, Moments

EPSILON = float(np.finfo(np.float64).eps)
LARGEST_VALUE = 1e60  # a fourth power, times C and the row count, must still fit a float64
# A column whose mean is this many deviations from 0 is nearly the intercept's, and X'X would cancel.
_FAR = 30.0
_FAR_IN_TEXT, _TEXT_WIDTH = 1e4, 5000  # so many columns are not factored, and a shift slows every pass
_HEAVY = 0.3, 3.0  # each heavy column's least size, and that of all together, over the rest of a row
MOST_HEAVY = 64  # columns
_CENTRED = 0.1  # with every mean this near, a shift would only slow the reading down


@dataclass(frozen=True)
class Units:
    """The solvers see ``(X - shift) / scale``."""

    shift: np.ndarray | None = None
    scale: np.ndarray | None = None

    def offsets(self, model: np.ndarray) -> np.ndarray | float:
        """What the shift takes from each intercept."""
        return 0.0 if self.shift is None else model[:, :-1] @ self.scaled_shift

    @property
    def scaled_shift(self) -> np.ndarray:
        assert self.shift is not None
        return self.shift if self.scale is None else self.shift / self.scale

    def to_user(self, model: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coef = model[:, :-1] if self.scale is None else model[:, :-1] / self.scale
        return coef, model[:, -1] - self.offsets(model)

    def from_user(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        model = np.column_stack([coef if self.scale is None else coef * self.scale, intercept])
        model[:, -1] += self.offsets(model)
        return model


def measure(rows: Rows, total_weight: float) -> Moments:
    return _moments(_checked_sums(rows, total_weight), total_weight)


def choose_units(
    rows: Rows,
    total_weight: float,
    shape: tuple[int, int],
    *,
    intercept: bool,
    standardize: bool,
    centre: bool,
) -> tuple[Units, Moments, Outliers | None, np.ndarray]:
    """Set the units in which the rows are read. Returns them, the moments in them, and what is dirty."""
    n_rows, n_features = shape
    ones, shift = np.ones(n_features), np.zeros(n_features)
    sums = _checked_sums(rows, total_weight)
    largest, outliers, counted = sums.largest.values, None, np.full(n_features, total_weight)
    typical = typical_sizes(sums, n_rows)
    if not standardize:  # a standardised cell is at most the root of the row count
        outliers, sums, typical = find_outliers(rows, sums, typical, n_rows)
    if outliers:
        counted -= np.bincount(outliers.cells.columns, outliers.cells.weights, n_features)
        counted = np.maximum(counted, 1e-9 * total_weight)
    mean, mean_square, _ = moments = _moments(sums, counted)
    variance = moments.variance
    far = variance * (_FAR if standardize or n_features < _TEXT_WIDTH else _FAR_IN_TEXT) ** 2 < mean**2
    centre = centre and bool((mean**2 > _CENTRED**2 * variance).any())
    if centre or far.any():
        shift = np.where((far | centre) & (rows.unstored_per_column() == 0), mean, 0.0)
    if (far & (shift != 0)).any():  # these variances are lost to rounding until they are measured again
        rows.read_as(shift, ones)
        moments = _moments(rows.column_sums(), counted)
        mean, variance = shift + moments.mean, moments.variance
        shift = np.where(shift != 0, mean, 0.0)  # a constant column now comes out as exactly 0
    variance = np.where(variance > (EPSILON * mean) ** 2, variance, 0.0)
    scale = np.sqrt(np.where(variance > 0, variance, 1.0)) if standardize else ones
    shift *= intercept
    rows.read_as(shift, 1 / scale)
    if outliers:
        outliers.moderate(rows, 1.0)
    mean_square = np.where(shift != 0, variance, mean_square)
    moments = Moments((mean - shift) / scale, mean_square / scale**2, (largest + np.abs(shift)) / scale)
    # A column that is large in a few rows only, as a word's count may be, does the others no harm.
    heavy = _heavy_columns(np.minimum(mean_square, sums.nonzeros / n_rows * (2 * typical) ** 2) / scale**2)
    return Units(shift if shift.any() else None, scale if standardize else None), moments, outliers, heavy


def largest_columns(sizes: np.ndarray, count: int) -> np.ndarray:
    """In descending order."""
    top = np.argpartition(sizes, -count)[-count:] if 0 < count < len(sizes) else np.arange(len(sizes))[:count]
    return top[np.argsort(-sizes[top], kind="stable")]


def _heavy_columns(squares: np.ndarray) -> np.ndarray:
    """The few columns, if any, whose squares outweigh all the others', making rows nearly parallel."""
    count = min(MOST_HEAVY, len(squares) // 4)
    if not count or squares.max() * count * (1 + 1 / _HEAVY[1]) < squares.sum():
        return np.empty(0, np.intp)
    top, rest = largest_columns(squares, count), squares.copy()
    rest[top] = 0.0
    smaller = np.cumsum(np.append(rest.sum(), squares[top[:0:-1]]))[::-1][: len(top)]
    stand_out = (squares[top] > _HEAVY[0] * smaller) & (squares[top].cumsum() > _HEAVY[1] * smaller)
    return np.sort(top[: np.flatnonzero(stand_out & (smaller > 0)).max(initial=-1) + 1])


def _checked_sums(rows: Rows, total_weight: float) -> ColumnSums:
    sums = rows.column_sums()
    if not sums.squares.max() < LARGEST_VALUE**2 * min(total_weight, 1.0):
        check_values(rows)
    return sums


def _moments(sums: ColumnSums, weight: float | np.ndarray) -> Moments:
    return Moments(sums.total / weight, sums.squares / weight, sums.largest.values)


def check_values(rows: Rows) -> None:
    """Name what is wrong with X's values, if anything is. Called once a sum over them looks wrong."""
    largest = rows.largest_value().values
    if np.isnan(largest):
        raise ValueError("Input X contains NaN. Fill in or drop the missing values first.")
    if np.isinf(largest):
        raise ValueError("Input X contains infinity.")
    if largest > LARGEST_VALUE:
        raise ValueError(
            f"Input X contains a value of size {largest:.3g}, out of the range of +-{LARGEST_VALUE:g}. "
            "Rescale its columns."
        )
