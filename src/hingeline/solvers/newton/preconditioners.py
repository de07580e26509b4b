"""Approximate inverses of the Hessian, and the choice between them by the work that each has cost."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from hingeline.problem.problem import Problem
from hingeline.solvers.newton import steps
from hingeline.solvers.newton.edges import Edges
from hingeline.solvers.newton.costs import BLAS_ADVANTAGE, MATRIX_BUDGET, edge_work
from hingeline.solvers.newton.factored import GUARDS, Grams
from hingeline.solvers.newton.smooth_penalty import Curvature
from hingeline.solvers.newton.working_set import FREE

_WEAKEST_DIAGONAL = 1e-8  # of the loss's own diagonal: Woodbury's identity divides by it

Operator = Callable[[np.ndarray], np.ndarray]


class Preconditioners:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        K, width = problem.model_shape
        self._grams = Grams(problem, pairs=False) if K * width**2 <= MATRIX_BUDGET else None
        self._iterations = {"diagonal": 10.0, "columns": 10.0, "edges": 1.0}  # as last seen
        self._kind = "diagonal"
        self._by_columns: Operator | None = None

    def forget(self) -> None:
        if self._grams is not None:
            self._grams.forget()

    def record(self, iterations: int) -> None:
        self._iterations[self._kind] = iterations
        import os
        if os.environ.get("TRACE"): print("   cg", self._kind, iterations)

    def choose(
        self,
        sigma: np.ndarray,
        curvature: Curvature,
        loss_diagonal: np.ndarray,
        tallies: np.ndarray,
        blocks: np.ndarray,
        iteration_work: float,
    ) -> Operator:
        problem = self.problem
        costs = self._costs(tallies[blocks, FREE], iteration_work)
        self._kind = min(costs, key=costs.__getitem__)
        if self._kind == "edges":
            diagonal = np.maximum(curvature.diagonal, _WEAKEST_DIAGONAL * loss_diagonal)
            return _through_edges(problem, sigma, diagonal, blocks)
        if self._kind == "columns":
            assert self._grams is not None
            inverse = _by_columns(problem, self._grams.update(tallies, blocks), sigma, curvature, blocks)
        else:
            diagonal = loss_diagonal + curvature.diagonal
            inverse = lambda residual: residual / diagonal  # noqa: E731
        if not (problem.form.coupled and problem.penalty.quadratic):
            return inverse
        # The loss cannot see a shift common to all classes, and under plain L2 the solution has none.
        return lambda residual: _without_mean(inverse(_without_mean(residual)))

    def _costs(self, n_edges: np.ndarray, iteration_work: float) -> dict[str, float]:
        problem = self.problem
        K, width = problem.model_shape
        costs = {"diagonal": self._iterations["diagonal"] * iteration_work}
        if self._grams is not None:
            factoring = K * width**3 / (2 * BLAS_ADVANTAGE)
            costs["columns"] = factoring + self._iterations["columns"] * (iteration_work + K * width**2)
        squares = float(n_edges @ n_edges)
        if problem.whole is not None and squares <= MATRIX_BUDGET:
            products = edge_work(problem) / problem.row_length * squares * min(1, 4 / K if problem.form.coupled else 1)
            factoring = float((n_edges**3).sum()) / (6 * BLAS_ADVANTAGE)
            costs["edges"] = products + factoring + self._iterations["edges"] * (2 * iteration_work + squares)
        return costs


def _without_mean(model: np.ndarray) -> np.ndarray:
    return model - model.mean(axis=0)


def _factor(matrix: np.ndarray) -> np.ndarray:
    for guard in GUARDS:
        guarded = matrix.copy()
        guarded.reshape(-1)[:: len(matrix) + 1] *= 1 + guard
        factor, failed = lapack.dpotrf(guarded.T, lower=True, overwrite_a=True)
        if not failed:
            return factor
    return np.diag(np.sqrt(np.abs(matrix.diagonal())))


def _by_columns(
    problem: Problem, grams: np.ndarray, sigma: np.ndarray, curvature: Curvature, blocks: np.ndarray
) -> Operator:
    """The inverse of each column's own block of the Hessian."""
    form, team = problem.form, problem.shards.team
    columns = np.arange(form.n_columns) if form.coupled else blocks
    sigma = np.broadcast_to(sigma, form.n_columns)
    factors = {k: _factor(sigma[k] * grams[k] + np.diag(curvature.diagonal[k])) for k in columns}

    def inverse(residual: np.ndarray) -> np.ndarray:
        out = np.zeros(residual.shape)
        for k, factor in factors.items():
            out[k] = lapack.dpotrs(factor, residual[k], lower=True)[0]
        return out

    return inverse


def _through_edges(problem: Problem, sigma: np.ndarray, diagonal: np.ndarray, blocks: np.ndarray) -> Operator:
    """The inverse of ``D + M'M`` as ``D^-1 - D^-1 M' (I + M D^-1 M')^-1 M D^-1``, where M's rows are the edges."""
    form, whole = problem.form, problem.whole
    assert whole is not None
    edges = Edges(*map(np.concatenate, zip(*problem.shards.total(steps.listed_edges, work=0), strict=True)))
    systems = []
    for block in blocks:
        members = np.arange(len(edges.rows)) if form.coupled else (edges.first == block).nonzero()[0]
        rows, first, second, weights = (part[members] for part in edges)
        pieces, inner = [], np.eye(len(rows))
        for k in range(form.n_columns) if form.coupled else [block]:
            signs = (first == k).astype(float) - ((second == k) & form.coupled)
            touching = signs.nonzero()[0]
            piece = whole.matrix.take(rows[touching], form.bias)
            piece = piece * (signs * np.sqrt(sigma[block] * weights))[touching, None] * diagonal[k] ** -0.5
            piece = sparse.csr_array(piece) if sparse.issparse(piece) else piece
            product = piece @ piece.T
            inner[np.ix_(touching, touching)] += product.toarray() if sparse.issparse(product) else product
            pieces.append((k, touching, piece))
        if len(rows):
            systems.append((pieces, _factor(inner)))
    root = diagonal**-0.5

    def inverse(residual: np.ndarray) -> np.ndarray:
        out = residual * root
        for pieces, factor in systems:
            along = np.zeros(len(factor))
            for k, touching, piece in pieces:
                along[touching] += piece @ out[k]
            along = lapack.dpotrs(factor, along, lower=True)[0]
            for k, touching, piece in pieces:
                out[k] -= along[touching] @ piece
        return out * root

    return inverse
