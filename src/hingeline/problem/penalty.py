"""``R(W) = l1 * sum |W| + l2 / 2 * sum W^2``, with each row of W inside a ball of radius ``max_norm``."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

# The names that users may give, each with L1's share as a function of ``l1_ratio``.
PENALTIES: dict[str, Callable[[float], float]] = {
    "l2": lambda _: 0.0,
    "l1": lambda _: 1.0,
    "elasticnet": float,
}


class Norms(NamedTuple):
    """Of each row of a model, without its intercept."""

    absolute: np.ndarray
    squared: np.ndarray


class Penalty(NamedTuple):
    l1: float
    l2: float
    max_norm: float = np.inf

    @classmethod
    def of(cls, penalty: str, l1_ratio: float, max_norm: float | None) -> "Penalty":
        l1 = PENALTIES[penalty](float(l1_ratio))
        return cls(l1, 1.0 - l1, np.inf if max_norm is None else float(max_norm))

    @property
    def bounded(self) -> bool:
        return self.max_norm < np.inf

    @property
    def elastic_net(self) -> bool:
        """Whether ``l1`` and ``l2`` say it all. Any other penalty goes to Newton, through smoothing.py."""
        return not self.bounded

    @property
    def quadratic(self) -> bool:
        return self.l1 == 0 and self.elastic_net

    def value(self, norms: Norms, scale: float | np.ndarray = 1.0) -> np.ndarray:
        """R of each row of ``scale * W``."""
        return scale * (self.l1 * norms.absolute + 0.5 * self.l2 * scale * norms.squared)

    def conjugate(self, excess: np.ndarray) -> np.ndarray:
        """``max over w of v . w - R(w)``, given the squared norm of each v after soft-thresholding by l1."""
        if not self.bounded:
            return 0.5 * excess / self.l2 if self.l2 else np.where(excess > 0, np.inf, 0.0)
        length = np.sqrt(excess)
        norm = np.minimum(length / self.l2, self.max_norm) if self.l2 else self.max_norm
        return norm * (length - 0.5 * self.l2 * norm)


def soft_threshold(values: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """The proximal map of ``threshold * |w|``."""
    return values - np.minimum(np.maximum(values, -threshold), threshold)


def row_norms(model: np.ndarray, outputs: np.ndarray, threshold: float = 0.0) -> Norms:
    """Norms of ``soft_threshold(model[outputs, :-1], threshold)``; the other rows get 0."""
    norms = Norms(np.zeros(len(model)), np.zeros(len(model)))
    for k in outputs.tolist():
        w = model[k, :-1]
        w = np.maximum(np.abs(w) - threshold, 0.0) if threshold else w
        norms.absolute[k], norms.squared[k] = blas.dasum(w), blas.ddot(w, w)
    return norms
