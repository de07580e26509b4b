"""The Newton equations, for a step ``dW`` in the model and ``beta`` in the rows' signed multipliers:

    curvature * dW - beta X = force
    theta * beta + dW X'    = shortfall

They are solved on the smaller side. With few columns, ``beta`` is eliminated. With few rows, the weights are
eliminated first, but for a *border*: the intercept, which has no curvature, and columns that dwarf the rest.
Cholesky's method does not care how its unknowns are scaled, so nothing else needs equilibrating.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from hingeline.solvers.interior.elimination import CoupledKernel, Diagonal, Kernel, Laplacian, cholesky

_DWARFING = 100.0  # times the median column's size
_GROUNDED = 1e30  # times its diagonal: holds an unknown at 0


def wide_order(sizes: np.ndarray, n_rows: int) -> tuple[np.ndarray, int]:
    """The columns in an order that ends with the border, and where that begins."""
    least = _DWARFING * np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
    large = (sizes > least).nonzero()[0]
    if not len(large):
        return np.arange(len(sizes)), len(sizes)
    large = large[np.argsort(-sizes[large])[:n_rows]]
    return np.concatenate([np.delete(np.arange(len(sizes)), large), large]), len(sizes) - len(large)


class System:
    def __init__(self, border: np.ndarray, rest: Any, coupled: bool, uniform: bool) -> None:
        """X is ``rest``, dense, CSR or None, and then ``border``, which comes transposed."""
        self.Bt, self.B, self.rest, self.coupled = border, border.T, rest, coupled
        self.inner: Diagonal | Laplacian | Kernel
        if rest is None:
            self.split, self.inner = 0, Laplacian() if coupled else Diagonal()
        else:
            self.split, self.rest_t = rest.shape[1], rest.T
            self.inner = (CoupledKernel if coupled else Kernel)(rest, uniform)

    def scores(self, W: np.ndarray) -> np.ndarray:
        """``W X'``"""
        if not self.split:
            return W.dot(self.Bt)
        return W[:, self.split :].dot(self.Bt) + (self.rest @ W[:, : self.split].T).T

    def combine(self, beta: np.ndarray) -> np.ndarray:
        """``beta X``"""
        if not self.split:
            return beta.dot(self.B)
        return np.concatenate([(self.rest_t @ beta.T).T, beta.dot(self.B)], axis=1)

    def factor(self, curvature: np.ndarray, theta: np.ndarray) -> None:
        self.curvature = curvature
        self.inner.factor(theta, curvature[:, : self.split])
        if not len(self.Bt):
            return
        matrices, own = self.inner.grams(self.Bt), curvature[:, self.split :]
        diagonals = matrices.reshape(len(matrices), -1)[:, :: matrices.shape[1] + 1]
        if self.coupled:
            self._remove_common_shift(matrices[0], diagonals.reshape(own.shape), own)
        else:
            diagonals += own
        self.factors = [cholesky(matrix) for matrix in matrices]

    def _remove_common_shift(self, matrix: np.ndarray, diagonal: np.ndarray, curvature: np.ndarray) -> None:
        """Only the penalty sees it. Eliminate it, and measure each column from its firmest weight."""
        K, width = curvature.shape
        self.stiffness = np.add.reduce(curvature)
        self.shares = curvature / self.stiffness
        links = self.shares[:, None] * curvature  # what is left of the penalty is a Laplacian too
        links.reshape(K * K, width)[:: K + 1] = 0.0
        np.einsum("kjlj->klj", matrix.reshape(K, width, K, width))[...] -= links
        diagonal += np.add.reduce(links)
        diagonal[diagonal.argmax(axis=0), np.arange(width)] *= _GROUNDED

    def solve(self, force: np.ndarray, shortfall: np.ndarray, common: Any) -> tuple[np.ndarray, ...]:
        """``common`` is the force's sum over coupled outputs, without the rounding errors of ``A' alpha``."""
        split = self.split
        if not split:
            return self._solve_border(force, shortfall, common)
        curvature, own = self.curvature[:, :split], force[:, :split]
        shortfall = shortfall - (self.rest @ (own / curvature).T).T
        if len(self.Bt):
            step, beta = self._solve_border(force[:, split:], shortfall, self.coupled and common[split:])
        else:
            step, beta = force[:, split:], self.inner.solve(shortfall)
        return np.concatenate([(own + (self.rest_t @ beta.T).T) / curvature, step], axis=1), beta

    def _solve_border(self, force: np.ndarray, shortfall: np.ndarray, common: Any) -> tuple[np.ndarray, ...]:
        step = force + self.inner.solve(shortfall).dot(self.B)
        if self.coupled:
            step -= self.shares * common
            lapack.dpotrs(self.factors[0], step.ravel(), 1, 1)
        else:
            for k, factor in enumerate(self.factors):
                lapack.dpotrs(factor, step[k], 1, 1)
        beta = self.inner.solve(shortfall - step.dot(self.Bt))
        if self.coupled:
            step += common / self.stiffness - np.add.reduce(self.shares * step)
        return step, beta
