"""Two ways to eliminate the multipliers from the Newton equations (system.py).

Each inverts ``theta + (the inner products of the rows)``, over no columns or over most of them. Arrays have
a line for each output and a column for each row. An infinite ``theta`` holds its multiplier still. Coupled
outputs have multipliers that sum to 0 in each row.
"""

from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

_GUARDS = 1 + 4e-15, 1 + 1e-12, 1 + 1e-8  # on the diagonal, in turn, as the matrix may be singular
_CHEAP_GRAMS = 2**19  # multiplications: with fewer, one product for all beats leaving rows out of each
_SYMMETRIC_FROM = 40  # columns: with fewer, BLAS's general product is quicker than its symmetric one
_FEW_CELLS = 2**18  # a dense copy of so few costs less than a product of two sparse matrices
NO_THETA = 1e-100  # stands for 0


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower factor. Changes the matrix's diagonal."""
    diagonal = matrix.ravel()[:: len(matrix) + 1]
    for guard in _GUARDS:
        diagonal *= guard
        factor, failed = lapack.dpotrf(matrix.T, 1, 0)
        if not failed:
            return factor
    raise np.linalg.LinAlgError


def _solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    return lapack.dpotrs(factor, right, 1)[0] if len(factor) else right


class _Weighted:
    """All columns stay in the equations, as sums of the rows' outer squares under some ``weights``."""

    weights: np.ndarray
    _last: tuple[np.ndarray, np.ndarray] | None = None  # weights, and their Gram matrices

    def _grams(self, Xt: np.ndarray) -> np.ndarray:
        """``X' diag(line) X`` for each line of weights. From one guess to the next, few weights change."""
        weights = self.weights
        if weights.size * len(Xt) ** 2 <= _CHEAP_GRAMS:
            return (Xt * weights[:, None]) @ Xt.T
        if self._last and np.count_nonzero(change := weights - self._last[0]) < np.count_nonzero(weights) / 2:
            grams = self._last[1] + _weighted_squares(Xt, change, definite=False)
        else:
            grams = _weighted_squares(Xt, weights, definite=True)
        self._last = weights, grams.copy()
        return grams


class Diagonal(_Weighted):
    """For independent outputs."""

    def factor(self, theta: np.ndarray, _: np.ndarray) -> None:
        self.weights = 1 / theta

    def solve(self, right: np.ndarray) -> np.ndarray:
        return self.weights * right

    def grams(self, Xt: np.ndarray) -> np.ndarray:
        """``X' solve(X)``, for each block."""
        return self._grams(Xt)


class Laplacian(_Weighted):
    """For coupled outputs. A row's inverse is a graph's Laplacian, whose sums cancel nothing."""

    def factor(self, theta: np.ndarray, _: np.ndarray) -> None:
        first, second, self.incidence, self.squares = _pairs(len(theta))
        inverse = 1 / theta
        self.weights = inverse.take(first, 0) * inverse.take(second, 0) / np.add.reduce(inverse)

    def solve(self, right: np.ndarray) -> np.ndarray:
        return self.incidence.T.dot(self.weights * self.incidence.dot(right))

    def grams(self, Xt: np.ndarray) -> np.ndarray:
        K, width = self.incidence.shape[1], len(Xt)
        blocks = self.squares @ self._grams(Xt).reshape(-1, width * width)
        return blocks.reshape(K, K, width, width).swapaxes(1, 2).reshape(1, K * width, K * width)


@cache
def _pairs(K: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, Any]:
    """The pairs of outputs, their ``e_first - e_second``, and the outer squares of those as columns."""
    first, second = np.triu_indices(K, 1)
    incidence = np.eye(K)[first] - np.eye(K)[second]
    places = np.concatenate([first * (K + 1), second * (K + 1), first * K + second, second * K + first])
    entries = np.repeat([1.0, -1.0], 2 * len(first)), (places, np.tile(np.arange(len(first)), 4))
    squares = sparse.csr_array(entries)
    return first, second, incidence, squares if K > 5 else squares.toarray()


def _weighted_squares(Xt: np.ndarray, weights: np.ndarray, definite: bool) -> np.ndarray:
    grams, X = np.empty((len(weights), len(Xt), len(Xt))), Xt.T
    for gram, line, counted in zip(grams, weights, np.abs(weights) > NO_THETA**0.5, strict=True):
        rows = counted.nonzero()[0]
        part, line = (Xt, line) if len(rows) == len(X) else (Xt.take(rows, 1), line.take(rows))
        if definite and len(Xt) > _SYMMETRIC_FROM:
            part = part * np.sqrt(line)
            np.dot(part, part.T, gram)
        else:
            np.dot(part * line, part.T, gram)
    return grams


class Kernel:
    """For independent outputs. Eliminates the weights of the columns X too, given their curvature."""

    def __init__(self, X: Any, uniform: bool) -> None:
        self.X, self.uniform = X, uniform  # whether an output's weights all have the same curvature

    @cached_property
    def products(self) -> np.ndarray:
        return _products(self.X)

    def products_of(self, rows: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """``X[rows] diag(1 / curvature) X[rows]'``"""
        if not self.uniform:
            return _products(self.X[rows] * curvature**-0.5)
        products = self.products.take(rows, 0).take(rows, 1)
        return products if curvature[0] == 1 else products / curvature[0]

    def factor(self, theta: np.ndarray, curvature: np.ndarray) -> None:
        self.factors = []
        for line, own in zip(theta, curvature, strict=True):
            rows = (line < np.inf).nonzero()[0]
            matrix = self.products_of(rows, own)
            matrix.ravel()[:: len(rows) + 1] += line[rows]
            self.factors.append((rows, cholesky(matrix)))

    def solve(self, right: np.ndarray) -> np.ndarray:
        found = np.zeros(right.shape)
        for out, line, (rows, factor) in zip(found, right, self.factors, strict=True):
            out[rows] = _solve(factor, line[rows])
        return found

    def grams(self, Xt: np.ndarray) -> np.ndarray:
        return np.array([_inverse_form(factor, Xt.take(rows, 1).T) for rows, factor in self.factors])


class CoupledKernel(Kernel):
    """Each unknown moves a multiplier against its row's freest, the pivot, so that no sum cancels."""

    def factor(self, theta: np.ndarray, curvature: np.ndarray) -> None:
        K, pivots = len(theta), theta.argmin(axis=0)
        outputs, rows = ((theta < np.inf) & (np.arange(K)[:, None] != pivots)).nonzero()
        self.outputs, self.rows, self.pivots = outputs, rows, pivots[rows]
        self.signs = signs = np.eye(K)[outputs] - np.eye(K)[self.pivots]
        if self.uniform:
            matrix = self.products.take(rows, 0).take(rows, 1)
            matrix *= (signs / curvature[:, 0]) @ signs.T
        else:
            matrix = np.zeros((len(rows), len(rows)))
            for line, own in zip(signs.T, curvature, strict=True):
                used, products = line.nonzero()[0], _products(self.X * own**-0.5)
                part = products.take(rows[used], 0).take(rows, 1) * line
                matrix[used] += line[used, None] * part
        first, second = (rows[:, None] == rows).nonzero()
        matrix[first, second] += theta[self.pivots, rows][first]
        matrix.ravel()[:: len(rows) + 1] += theta[outputs, rows]
        self.lower = cholesky(matrix)

    def solve(self, right: np.ndarray) -> np.ndarray:
        found, rows = np.zeros(right.shape), self.rows
        moves = _solve(self.lower, right[self.outputs, rows] - right[self.pivots, rows])
        found[self.outputs, rows] = moves
        np.subtract.at(found, (self.pivots, rows), moves)
        return found

    def grams(self, Xt: np.ndarray) -> np.ndarray:
        lines = self.signs[:, :, None] * Xt.T[self.rows, None]
        return _inverse_form(self.lower, lines.reshape(len(lines), self.signs.shape[1] * len(Xt)))[None]


def _products(X: Any) -> np.ndarray:
    if isinstance(X, np.ndarray):
        return X @ X.T
    return X @ X.T.toarray("C") if X.shape[0] * X.shape[1] < _FEW_CELLS else (X.tocsr() @ X.T).toarray()


def _inverse_form(factor: np.ndarray, B: np.ndarray) -> np.ndarray:
    """``B' (factor factor')^-1 B``"""
    half = lapack.dtrtrs(factor, B, 1)[0] if len(factor) else B
    return half.T @ half
