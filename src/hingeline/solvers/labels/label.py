"""One label's problem and its solution. Both list only what is not zero."""

from typing import NamedTuple

import numpy as np

from hingeline.problem.form import Form
from hingeline.problem.multipliers import Entries

# Any score past the margin is optimal for a label that no row has. This one ranks below the real labels'.
_ABSENT_MARGINS = 10.0


class LabelFit(NamedTuple):
    coef: Entries
    intercept: float
    primal: float
    dual: float
    multipliers: Entries | None  # signed, and times the rows' weights
    status: str  # as in a report
    solver: str = ""
    iterations: int = 0
    scale: np.ndarray | None = None  # what ``standardize`` divided each column by


class Label(NamedTuple):
    rows: np.ndarray  # those that have it
    factors: np.ndarray  # the class weights of the rows without it, and with it
    start: LabelFit | None = None

    def sides(self, n_rows: int) -> np.ndarray:
        """1 for the rows that have the label, else 0."""
        sides = np.zeros(n_rows, np.int32)
        sides[self.rows] = 1
        return sides


class RowWeights:
    """The rows' weights, with the sums that every label needs."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.total, self.count = values, float(values.sum()), int(np.count_nonzero(values))

    def totals(self, label: Label) -> tuple[float, float]:
        """The weight of the rows without the label, and with it."""
        own = self.values[label.rows]
        positive = float(own.sum())
        negative = self.total - positive
        if negative < 0.01 * self.total:  # the difference has lost digits
            negative = float(np.delete(self.values, label.rows).sum())
        return negative * float(label.factors[0]), positive * float(label.factors[1])


def constant_fit(form: Form, negative: float, positive: float) -> LabelFit:
    """The best model with no weights, from each side's total weight. It is optimal if one side has none."""
    nothing, side = Entries.of(np.empty(0)), float(np.sign(positive - negative))
    if not (negative and positive):
        return LabelFit(
            nothing, (side or -1.0) * _ABSENT_MARGINS * form.delta, 0.0, 0.0, nothing, "converged"
        )
    score = form.bias * form.delta * ((positive - negative) / (positive + negative) if form.squared else side)
    power = 1 + form.squared
    loss = negative * (form.delta + score) ** power + positive * (form.delta - score) ** power
    return LabelFit(nothing, score, form.C * loss, 0.0, nothing, "time")
