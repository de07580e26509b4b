"""The multipliers that a fit ends with, for ``support_``, ``dual_coef_`` and warm starts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from hingeline.problem.form import Form


class Multipliers(Protocol):
    @property
    def support(self) -> Any:
        """The numbers of the rows that have a non-zero multiplier."""

    @property
    def signed(self) -> Any:
        """The coefficients of those rows in ``A' alpha``."""


@dataclass
class DenseMultipliers:
    form: Form
    alpha: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    @cached_property
    def support(self) -> np.ndarray:
        return np.flatnonzero(self.alpha.any(axis=0))

    @cached_property
    def signed(self) -> np.ndarray:
        rows = self.support
        multipliers = self.alpha[:, rows] * self.weights[rows]
        own = self.labels[rows] == np.arange(len(multipliers))[:, None] + self.form.first_class
        return np.where(own, multipliers.sum(axis=0) if self.form.coupled else multipliers, 0.0 - multipliers)
