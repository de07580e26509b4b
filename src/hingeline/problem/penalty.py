"""``R(W) = l1 * sum |W| + l2 / 2 * sum W^2``, with each row of W inside a ball of radius ``max_norm``."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hingeline.jit import lean_kernel


class Norms(NamedTuple):
    """Of each row of a model, without its intercept."""

    absolute: np.ndarray
    squared: np.ndarray


@dataclass(frozen=True)
class Penalty:
    l1: float
    l2: float
    max_norm: float = np.inf

    @classmethod
    def of(cls, penalty: str, l1_ratio: float, max_norm: float | None) -> "Penalty":
        l1 = {"l2": 0.0, "l1": 1.0, "elasticnet": float(l1_ratio)}[penalty]
        return cls(l1, 1.0 - l1, np.inf if max_norm is None else float(max_norm))

    @property
    def bounded(self) -> bool:
        return self.max_norm < np.inf

    @property
    def quadratic(self) -> bool:
        return self.l1 == 0 and not self.bounded

    def value(self, norms: Norms, scale: float | np.ndarray = 1.0) -> np.ndarray:
        """R of each row of ``scale * W``."""
        return scale * (self.l1 * norms.absolute + 0.5 * self.l2 * scale * norms.squared)

    def conjugate(self, excess: np.ndarray) -> np.ndarray:
        """``max over w of v . w - R(w)``, given the squared norm of each v after soft-thresholding by l1."""
        if not self.bounded:
            return 0.5 * excess / self.l2 if self.l2 else np.where(excess > 0, np.inf, 0.0)
        length = np.sqrt(excess)
        reach = np.minimum(length / self.l2, self.max_norm) if self.l2 else self.max_norm
        return reach * (length - 0.5 * self.l2 * reach)


def soft_threshold(values: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    return values - np.minimum(np.maximum(values, -threshold), threshold)


def row_norms(model: np.ndarray, columns: np.ndarray, threshold: float = 0.0) -> Norms:
    """Norms of ``soft_threshold(model[columns, :-1], threshold)``; the other rows get 0."""
    norms = Norms(np.zeros(len(model)), np.zeros(len(model)))
    _row_norms(model, columns, threshold, *norms)
    return norms


@lean_kernel
def _row_norms(
    model: np.ndarray, columns: np.ndarray, threshold: float, absolute: np.ndarray, squared: np.ndarray
) -> None:
    for k in columns:
        w, total, total_squares = model[k], 0.0, 0.0
        for j in range(len(w) - 1):
            size = abs(w[j]) - threshold
            size = 0.0 if size < 0.0 else size
            total += size
            total_squares += size * size
        absolute[k], squared[k] = total, total_squares
