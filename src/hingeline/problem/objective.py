"""What a fit minimises, in the user's terms. docs/maths.md gives the formulas."""

from dataclasses import dataclass

from hingeline.problem.form import Form
from hingeline.problem.penalty import Penalty


@dataclass(frozen=True)
class Objective:
    """The fields are ``LinearSVM``'s parameters of the same names."""

    C: float = 1.0
    loss: str = "hinge"
    multi_class: str = "weston_watkins"
    delta: float = 1.0
    penalty: str = "l2"
    l1_ratio: float = 0.5
    max_norm: float | None = None
    fit_intercept: bool = True
    standardize: bool = False

    def parts(self, n_classes: int) -> tuple[Form, Penalty]:
        form = Form.of(n_classes, self.multi_class, self.loss, self.C, self.delta, self.fit_intercept)
        return form, Penalty.of(self.penalty, self.l1_ratio, self.max_norm)
