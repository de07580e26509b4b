"""Newton's equations by Cholesky factors of Gram matrices, which follow the constraints that come and go."""

import numpy as np
from scipy.linalg import lapack

from hingeline.jit import lean_kernel
from hingeline.problem.form import Form
from hingeline.problem.problem import Problem
from hingeline.problem.smoothing import Curvature
from hingeline.problem.subproblem import FREE, FREE_WEIGHT, STALE
from hingeline.solvers.costs import factoring_work
from hingeline.solvers.newton.precision import float32_allowance
from hingeline.solvers.tuning import Tuning

# Shares of the diagonal to add against a Gram matrix's rounding error, in the order in which they are tried.
GUARDS = (1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1.0)


class Grams:
    """The Gram matrix of the Hessian terms of each output, or of each pair of outputs."""

    def __init__(self, problem: Problem, tuning: Tuning) -> None:
        self.problem, self.tuning = problem, tuning
        self.matrices = np.empty(0)
        self._changes = np.full(problem.form.n_blocks, np.inf)
        self._allowance = float32_allowance(problem, tuning)
        self._rounded = np.zeros(problem.form.n_blocks)  # the weight of the rows added in float32

    def forget(self) -> None:
        self._changes[:] = np.inf

    def update(self, sigma: np.ndarray, tallies: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        problem, form = self.problem, self.problem.form
        # Subtracting leaves rounding errors behind, so start afresh once the updates have cost as much.
        self._changes += tallies[:, STALE]
        afresh = self._changes > (
            tallies[:, FREE] if not form.shared_cap and self.tuning.gram_updates else -1.0
        )
        if self._allowance:
            afresh |= sigma * self._rounded > self.tuning.float32_outgrown * self._allowance
        whole, counts, chosen = afresh.tolist(), tallies.tolist(), blocks.tolist()
        n_terms = sum(counts[block][FREE if whole[block] else STALE] for block in chosen)
        if n_terms == 0 and not any(whole[block] for block in chosen):
            return self.matrices
        self._changes[afresh] = 0.0
        dtype = self._precision(sigma, tallies, blocks, afresh) if self._allowance else np.float64
        change = problem.rows.working_set.grams(blocks, afresh, dtype)
        if all(whole):
            self.matrices = change.astype(np.float64, copy=False)
        else:
            if any(whole):
                self.matrices[afresh] = 0.0
            self.matrices += change
        return self.matrices

    def _precision(
        self, sigma: np.ndarray, tallies: np.ndarray, blocks: np.ndarray, afresh: np.ndarray
    ) -> type:
        self._rounded[afresh] = 0.0
        changed = self.problem.row_weight * tallies[:, STALE]
        rounded = self._rounded + np.where(afresh, tallies[:, FREE_WEIGHT], changed)
        if (sigma * rounded)[blocks].max() > self._allowance:
            return np.float64
        self._rounded = rounded
        return np.float32


class FactoredHessian:
    def __init__(self, problem: Problem, tuning: Tuning) -> None:
        self.form, self.grams = problem.form, Grams(problem, tuning)
        self.work = factoring_work(problem)  # of one solve
        self.factors: dict[int, np.ndarray] = {}  # of the last one, if the outputs are coupled

    def forget(self) -> None:
        self.grams.forget()

    def solve(
        self,
        target: np.ndarray,
        sigma: np.ndarray,
        curvature: Curvature,
        tallies: np.ndarray,
        blocks: np.ndarray,
    ) -> np.ndarray:
        grams, factors = (
            self.grams.update(sigma, tallies, blocks),
            self.factors if self.form.coupled else None,
        )
        self.factors.clear()
        return solve_by_factors(self.form, grams, sigma, curvature, target, blocks, factors)


def solve_by_factors(
    form: Form,
    grams: np.ndarray,
    sigma: np.ndarray,
    curvature: Curvature,
    target: np.ndarray,
    blocks: np.ndarray,
    factors: dict[int, np.ndarray] | None = None,
) -> np.ndarray:
    """Each block's lower Cholesky factor goes into ``factors``, if that is given."""
    solution = np.zeros(target.shape)
    for block in blocks.tolist():
        outputs = slice(None) if form.coupled else slice(block, block + 1)
        for guard in GUARDS:
            hessian = _join(grams, sigma[0], form.n_outputs) if form.coupled else sigma[block] * grams[block]
            _add_curvature(hessian, curvature, outputs, guard)
            # LAPACK reads the transpose, and so the triangle that ``_join`` fills.
            factor, solved, failed = lapack.dposv(hessian.T, target[outputs].ravel(), True, True)
            if not failed:
                solution[outputs] = solved.reshape(-1, target.shape[1])
                if factors is not None:
                    factors[block] = factor
                break
    return solution


def predict(grams: np.ndarray, move: np.ndarray) -> np.ndarray:
    """The change in ``A' (u * z)`` over the terms, as independent outputs move."""
    return -(grams @ move[:, :, None])[:, :, 0]


def _join(grams: np.ndarray, sigma: float, K: int) -> np.ndarray:
    """The upper triangle of the Hessian: a graph Laplacian whose weights are the pairs' Gram matrices."""
    width = grams.shape[1]
    hessian = np.zeros((K, width, K, width))
    _laplacian(grams, sigma, hessian)
    return hessian.reshape(K * width, K * width)


@lean_kernel
def _laplacian(grams: np.ndarray, sigma: float, out: np.ndarray) -> None:
    for q in range(len(out)):
        for p in range(q):
            gram = grams[q * (q - 1) // 2 + p]
            for a in range(len(gram)):
                for b in range(len(gram)):
                    value = sigma * gram[a, b]
                    out[p, a, q, b] = -value
                    out[p, a, p, b] += value
                    out[q, a, q, b] += value


def _add_curvature(hessian: np.ndarray, curvature: Curvature, outputs: slice, guard: float) -> None:
    if curvature.rank_one is not None:
        for place, vector in enumerate(curvature.rank_one[outputs]):
            part = slice(place * len(vector), (place + 1) * len(vector))
            hessian[part, part] += np.outer(vector, vector)
    diagonal = hessian.reshape(-1)[:: len(hessian) + 1]
    diagonal += guard * np.abs(diagonal) + curvature.diagonal[outputs].ravel()
