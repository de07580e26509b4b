"""``R(W) = l1 * sum |W| + l2 / 2 * sum W^2``, with each row of W inside a ball of radius ``max_norm``."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

# The names that users may give, each with the fields of its `Penalty` as a function of ``l1_ratio``.
PENALTIES: dict[str, Callable[[float], dict[str, float]]] = {
    "l2": lambda _: {"l1": 0.0, "l2": 1.0},
    "l1": lambda _: {"l1": 1.0, "l2": 0.0},
    "elasticnet": lambda ratio: {"l1": ratio, "l2": 1.0 - ratio},
}


class Norms(NamedTuple):
    """Of each row of a model, without its intercept."""

    absolute: np.ndarray
    squared: np.ndarray


class Penalty(NamedTuple):
    """A new term is a further field, whose default of 0 leaves it out."""

    l1: float
    l2: float
    max_norm: float = np.inf

    @classmethod
    def of(cls, penalty: str, l1_ratio: float, max_norm: float | None) -> "Penalty":
        radius = np.inf if max_norm is None else float(max_norm)
        return cls(**PENALTIES[penalty](float(l1_ratio)), max_norm=radius)

    @property
    def bounded(self) -> bool:
        return self.max_norm < np.inf

    @property
    def standard(self) -> bool:
        """Whether ``l1``, ``l2`` and ``max_norm`` say it all. Only Newton solves any other penalty."""
        return not any(self[3:])

    @property
    def elastic_net(self) -> bool:
        return self.standard and not self.bounded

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
