"""The multipliers that a fit ends with, for ``support_``, ``dual_coef_`` and warm starts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hingeline.problem.form import Form
from hingeline.problem.problem import Problem


@dataclass
class Multipliers:
    form: Form
    alpha: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> "Multipliers":
        whole = problem.whole
        assert whole is not None
        return cls(whole.form, whole.certified, whole.labels, whole.weights)

    @cached_property
    def support(self) -> np.ndarray:
        return np.flatnonzero(self.alpha.any(axis=0))

    @cached_property
    def signed(self) -> np.ndarray:
        """The coefficients of the support rows in ``A' alpha``."""
        rows = self.support
        multipliers = self.alpha[:, rows] * self.weights[rows]
        own = self.labels[rows] == np.arange(len(multipliers))[:, None] + self.form.first_class
        return np.where(own, multipliers.sum(axis=0) if self.form.coupled else multipliers, 0.0 - multipliers)
