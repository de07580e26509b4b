"""Approximate inverses of the Hessian, and the choice between them by the work that each has cost."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from hingeline.jit import lean_kernel
from hingeline.problem.problem import Problem
from hingeline.solvers.costs import cholesky_work, gram_row_work, matrix_budget, pair_work
from hingeline.solvers.newton.factored import GUARDS
from hingeline.solvers.newton.precision import float32_allowance
from hingeline.solvers.tuning import Tuning

_WEAKEST_DIAGONAL = 1e-8  # of the loss's own diagonal: Woodbury's identity divides by it

Operator = Callable[[np.ndarray], np.ndarray]


class Preconditioners:
    """Jacobi (the diagonal), block Jacobi (each output's own block) and Woodbury (the exact inverse)."""

    def __init__(self, problem: Problem, tuning: Tuning) -> None:
        self.problem, self.tuning = problem, tuning
        self._float32_allowance = float32_allowance(problem, tuning)
        self._iterations = {"jacobi": 10.0, "block_jacobi": 5.0, "woodbury": 1.0}  # as last seen
        self._kind, self.work = "jacobi", 0.0  # the latter of all solves so far, as foreseen
        self._block_jacobi: Operator | None = None
        self._iterations_since_factoring = 0

    def record(self, iterations: int) -> None:
        for kind in ("block_jacobi", "woodbury"):
            self._iterations[kind] *= self.tuning.preconditioner_fading
        self._iterations[self._kind] = iterations
        if self._kind == "block_jacobi":
            self._iterations["jacobi"] = max(self._iterations["jacobi"], 4 * iterations)
        self._iterations_since_factoring += iterations

    def choose(
        self,
        sigma: np.ndarray,
        diagonal: np.ndarray,
        loss_diagonal: np.ndarray,
        n_terms: np.ndarray,
        blocks: np.ndarray,
        iteration_work: float,
    ) -> Operator:
        """``diagonal`` is the penalty's part of the Hessian."""
        problem = self.problem
        K, width = problem.model_shape
        costs = {"jacobi": self._iterations["jacobi"] * iteration_work}
        ends = (1 + problem.form.coupled) * float(n_terms.sum())
        stride = max(1, round(ends / (self.tuning.block_jacobi_sample * K * width))) if problem.dense else 1
        factoring = 2 * K * cholesky_work(width) + ends / stride * gram_row_work(problem)
        block_work = iteration_work + K * width**2
        if K * width**2 <= matrix_budget(problem, self.tuning):
            costs["block_jacobi"] = (
                min(factoring, 10 * block_work) + self._iterations["block_jacobi"] * block_work
            )
        if problem.rows.in_memory is not None and n_terms @ n_terms <= matrix_budget(problem, self.tuning):
            solving = 2 * iteration_work + n_terms @ n_terms
            costs["woodbury"] = _woodbury_work(problem, n_terms) + self._iterations["woodbury"] * solving
        self._kind = next(
            (kind for kind in sorted(costs, key=costs.__getitem__) if getattr(self.tuning, kind)), "jacobi"
        )
        self.work += costs[self._kind]
        if self._kind == "woodbury":
            return _woodbury(problem, sigma, np.maximum(diagonal, _WEAKEST_DIAGONAL * loss_diagonal), blocks)
        if self._kind == "jacobi":
            inverse = _jacobi(diagonal + loss_diagonal)
        else:
            # Old factors still serve, until the iterations have cost as much as new ones would.
            if self._block_jacobi is None or self._iterations_since_factoring * block_work > factoring:
                self._block_jacobi = None  # free their memory first
                mild = sigma.max() * problem.row_weight * ends / K < self._float32_allowance
                dtype = np.float32 if mild else np.float64
                self._block_jacobi = _block_jacobi(problem, sigma, diagonal, loss_diagonal, stride, dtype)
                self._iterations_since_factoring = 0
            inverse = self._block_jacobi
        if not (problem.form.coupled and problem.penalty.quadratic):
            return inverse
        # The loss cannot see a shift common to all classes, and under plain L2 the solution has none.
        return lambda residual: _without_mean(inverse(_without_mean(residual)))

    def forget(self) -> None:
        if not self.problem.form.coupled:  # other blocks may be open now
            self._block_jacobi = None


def _woodbury_work(problem: Problem, n_terms: np.ndarray) -> float:
    form = problem.form
    overlap = min(1.0, 4 / form.n_outputs) if form.coupled else 1.0  # the share of pairs with a common output
    return float(overlap * pair_work(problem) * (n_terms @ n_terms) + sum(map(cholesky_work, n_terms)))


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


def _jacobi(diagonal: np.ndarray) -> Operator:
    return lambda residual: residual / diagonal


def _block_jacobi(
    problem: Problem,
    sigma: np.ndarray,
    diagonal: np.ndarray,
    loss_diagonal: np.ndarray,
    stride: int,
    dtype: type,
) -> Operator:
    """Inverse Cholesky factors in float32: applying them is bound by memory, and stays positive definite."""
    grams, team = problem.rows.working_set.sampled_grams(stride, dtype), problem.team
    stiffness = problem.form.per_output(sigma)[:, None]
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


def _woodbury(problem: Problem, sigma: np.ndarray, diagonal: np.ndarray, blocks: np.ndarray) -> Operator:
    """The inverse of ``D + M'M`` as ``D^-1 - D^-1 M' (I + M D^-1 M')^-1 M D^-1``; M's rows are the terms."""
    form, memory, root = problem.form, problem.memory, diagonal**-0.5
    terms = memory.hessian_terms()
    systems = []
    for block in blocks:
        members = np.arange(len(terms.rows)) if form.coupled else (terms.first == block).nonzero()[0]
        rows, first, second, weights = (part[members] for part in terms)
        pieces, inner = [], np.eye(len(rows))
        for k in range(form.n_outputs) if form.coupled else [block]:
            signs = (first == k).astype(float) - ((second == k) & form.coupled)
            touching = signs.nonzero()[0]
            piece = memory.matrix.take(rows[touching], form.bias)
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
