"""Approximate inverses of the Hessian, and the choice between them by the work that each has cost."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from hingeline.jit import lean_kernel
from hingeline.problem.problem import Problem
from hingeline.solvers.newton import steps
from hingeline.solvers.newton.costs import cholesky_work, edge_work, matrix_budget, pair_work
from hingeline.solvers.newton.edges import Edges
from hingeline.solvers.newton.factored import GUARDS
from hingeline.solvers.newton.precision import float32_allowance

_WEAKEST_DIAGONAL = 1e-8  # of the loss's own diagonal: Woodbury's identity divides by it
_EDGES_PER_FEATURE = 5  # a sample of this size gives the shape of a column's Gram matrix
_FADING = 0.95  # a kind that did badly gets another chance in time

Operator = Callable[[np.ndarray], np.ndarray]


class Preconditioners:
    """Three kinds: the ``diagonal``; each column's own block (``columns``); the exact inverse (``edges``)."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._float32_allowance = float32_allowance(problem)
        self._iterations = {"diagonal": 10.0, "columns": 5.0, "edges": 1.0}  # as last seen
        self._kind = "diagonal"
        self._by_columns: Operator | None = None
        self._iterations_since_factoring = 0

    def record(self, iterations: int) -> None:
        for kind in ("columns", "edges"):
            self._iterations[kind] *= _FADING
        self._iterations[self._kind] = iterations
        if self._kind == "columns":
            self._iterations["diagonal"] = max(self._iterations["diagonal"], 4 * iterations)
        self._iterations_since_factoring += iterations

    def choose(
        self,
        sigma: np.ndarray,
        diagonal: np.ndarray,
        loss_diagonal: np.ndarray,
        n_edges: np.ndarray,
        blocks: np.ndarray,
        iteration_work: float,
    ) -> Operator:
        """``diagonal`` is the penalty's part of the Hessian."""
        problem = self.problem
        K, width = problem.model_shape
        costs = {"diagonal": self._iterations["diagonal"] * iteration_work}
        ends = (1 + problem.form.coupled) * float(n_edges.sum())
        stride = max(1, round(ends / (_EDGES_PER_FEATURE * K * width))) if problem.dense else 1
        factoring = 2 * K * cholesky_work(width) + ends / stride * edge_work(problem)
        column_work = iteration_work + K * width**2
        if K * width**2 <= matrix_budget(problem):
            costs["columns"] = min(factoring, 10 * column_work) + self._iterations["columns"] * column_work
        if problem.whole is not None and n_edges @ n_edges <= matrix_budget(problem):
            solving = 2 * iteration_work + n_edges @ n_edges
            costs["edges"] = _edge_system_work(problem, n_edges) + self._iterations["edges"] * solving
        self._kind = min(costs, key=costs.__getitem__)
        if self._kind == "edges":
            return _through_edges(
                problem, sigma, np.maximum(diagonal, _WEAKEST_DIAGONAL * loss_diagonal), blocks
            )
        if self._kind == "diagonal":
            inverse = _by_diagonal(diagonal + loss_diagonal)
        else:
            # Old factors still serve, until the iterations have cost as much as new ones would.
            if self._by_columns is None or self._iterations_since_factoring * column_work > factoring:
                self._by_columns = None  # free their memory first
                mild = sigma.max() * problem.row_weight * ends / K < self._float32_allowance
                dtype = np.float32 if mild else np.float64
                self._by_columns = _by_columns(problem, sigma, diagonal, loss_diagonal, stride, dtype)
                self._iterations_since_factoring = 0
            inverse = self._by_columns
        if not (problem.form.coupled and problem.penalty.quadratic):
            return inverse
        # The loss cannot see a shift common to all classes, and under plain L2 the solution has none.
        return lambda residual: _without_mean(inverse(_without_mean(residual)))

    def forget(self) -> None:
        if not self.problem.form.coupled:  # other blocks may be open now
            self._by_columns = None


def _edge_system_work(problem: Problem, n_edges: np.ndarray) -> float:
    form = problem.form
    overlap = min(1.0, 4 / form.n_columns) if form.coupled else 1.0  # the share of pairs with a common column
    return float(overlap * pair_work(problem) * (n_edges @ n_edges) + sum(map(cholesky_work, n_edges)))


def _without_mean(model: np.ndarray) -> np.ndarray:
    return model - model.mean(axis=0)


def _factor(matrix: np.ndarray) -> np.ndarray:
    """The upper Cholesky factor, in place, with the least guard on the diagonal that allows one."""
    diagonal, potrf = matrix.diagonal().copy(), lapack.get_lapack_funcs("potrf", [matrix])
    for guard in GUARDS:
        np.fill_diagonal(matrix, diagonal * (1 + guard))
        factor, failed = potrf(matrix.T, clean=False, overwrite_a=True)
        if not failed:
            return factor
        matrix[:] = np.triu(matrix, 1) + np.triu(matrix, 1).T  # LAPACK left this triangle alone
    return np.diag(np.sqrt(diagonal))


def _by_diagonal(diagonal: np.ndarray) -> Operator:
    return lambda residual: residual / diagonal


def _by_columns(
    problem: Problem,
    sigma: np.ndarray,
    diagonal: np.ndarray,
    loss_diagonal: np.ndarray,
    stride: int,
    dtype: type,
) -> Operator:
    """Inverse Cholesky factors in float32: applying them is bound by memory, and stays positive definite."""
    grams, team = problem.shards.total(steps.sampled_grams, stride, dtype), problem.shards.team
    stiffness = problem.form.per_column(sigma)[:, None]
    # The sample may miss a rare feature; the exact diagonal does not.
    scales = (np.maximum(stiffness * grams.diagonal(axis1=1, axis2=2), loss_diagonal) + diagonal) ** -0.5
    invert = lapack.get_lapack_funcs("trtri", [grams])
    for gram, scale in zip(grams, (scales * stiffness**0.5).astype(dtype), strict=True):
        gram *= scale
        gram *= scale[:, None]
        np.fill_diagonal(gram, 1.0)
        gram[:] = invert(_factor(gram), overwrite_c=True)[0].T
    halves = grams.astype(np.float32, copy=False)

    def inverse(residual: np.ndarray) -> np.ndarray:
        scaled = residual * scales
        size = np.abs(scaled).max() or 1.0
        vectors, out = (scaled / size).astype(np.float32), np.zeros(scaled.shape, np.float32)
        team.map(
            lambda part: _through_triangles(halves, vectors, part, team.size, out),
            range(team.size),
            work=halves.size,
        )
        return out * scales * size

    return inverse


@lean_kernel
def _through_triangles(
    halves: np.ndarray, vectors: np.ndarray, first: int, step: int, out: np.ndarray
) -> None:
    """out[k] += L.T @ L @ vectors[k] with L = tril(halves[k]), for k in ``first::step``. Reads L once."""
    for k in range(first, len(halves), step):
        vector, total = vectors[k], out[k]
        for r in range(len(vector)):
            line, product = halves[k, r], np.float32(0.0)
            for j in range(np.uint64(r + 1)):
                product += line[j] * vector[j]
            for j in range(np.uint64(r + 1)):
                total[j] += product * line[j]


def _through_edges(problem: Problem, sigma: np.ndarray, diagonal: np.ndarray, blocks: np.ndarray) -> Operator:
    """The inverse of ``D + M'M`` as ``D^-1 - D^-1 M' (I + M D^-1 M')^-1 M D^-1``; M's rows are the edges."""
    form, whole, root = problem.form, problem.whole, diagonal**-0.5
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
            piece = piece * (signs * np.sqrt(sigma[block] * weights))[touching, None] * root[k]
            piece = sparse.csr_array(piece) if sparse.issparse(piece) else piece
            product = piece @ piece.T
            inner[np.ix_(touching, touching)] += product.toarray() if sparse.issparse(product) else product
            pieces.append((k, touching, piece, piece.T))
        if len(rows):
            systems.append((pieces, _factor(inner)))

    def inverse(residual: np.ndarray) -> np.ndarray:
        out = residual * root
        for pieces, factor in systems:
            along = np.zeros(len(factor))
            for k, touching, piece, _ in pieces:
                along[touching] += piece @ out[k]
            along = lapack.dpotrs(factor, along)[0]
            for k, touching, _, transposed in pieces:
                out[k] -= transposed @ along[touching]
        return out * root

    return inverse
