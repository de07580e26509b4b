"""How the solvers read X's columns: checked, centred where that keeps precision, and scaled on request."""

from dataclasses import dataclass

import numpy as np

from hingeline.problem.rows import Rows
from hingeline.problem.sums import Moments

EPSILON = float(np.finfo(np.float64).eps)
LARGEST_VALUE = 1e60  # a fourth power, times C and the row count, must still fit a float64
# A column whose mean is this many deviations from 0 is nearly the intercept's, and X'X would cancel.
_FAR = 30.0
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
    sums, squares = rows.column_sums()
    if not np.all(squares < LARGEST_VALUE**2 * min(total_weight, 1.0)):
        check_values(rows)
    return Moments(sums / total_weight, squares / total_weight)


def choose_units(
    rows: Rows, total_weight: float, n_features: int, *, intercept: bool, standardize: bool, centre: bool
) -> tuple[Units, Moments]:
    """Set the units in which the rows are read. Returns them with the columns' moments in those units."""
    ones, shift = np.ones(n_features), np.zeros(n_features)
    rows.read_as(shift, ones)
    mean, mean_square = moments = measure(rows, total_weight)
    variance = moments.variance
    far = variance * _FAR**2 < mean**2
    centre = centre and bool((mean**2 > _CENTRED**2 * variance).any())
    if centre or far.any():
        shift = np.where((far | centre) & (rows.unstored_per_column() == 0), mean, 0.0)
    if (far & (shift != 0)).any():  # these variances are lost to rounding until they are measured again
        rows.read_as(shift, ones)
        moments = measure(rows, total_weight)
        mean, variance = shift + moments.mean, moments.variance
        shift = np.where(shift != 0, mean, 0.0)  # a constant column now comes out as exactly 0
    variance = np.where(variance > (EPSILON * mean) ** 2, variance, 0.0)
    scale = np.sqrt(np.where(variance > 0, variance, 1.0)) if standardize else ones
    shift *= intercept
    rows.read_as(shift, 1 / scale)
    units = Units(shift if shift.any() else None, scale if standardize else None)
    return units, Moments((mean - shift) / scale, np.where(shift != 0, variance, mean_square) / scale**2)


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
