"""Let a Newton direction foresee the outlying rows' constraints that it would run into.

Each is a wall that stops the line search almost at once, and with coupled outputs a row has one for each
class. Finding them a step at a time would take more steps than the rest of the fit.
"""

import numpy as np
import scipy
from scipy.linalg import lapack, solve_triangular

from hingeline.problem.constraints import constraint_matrix
from hingeline.problem.problem import Problem
from hingeline.problem.subproblem import Smoothing

_MOST_WALLS = 300
_GUARD = 1e-12  # on the diagonal, as two rows may give the same wall


class Blocking:
    def __init__(self, problem: Problem) -> None:
        form, self.memory, self.delta = problem.form, problem.memory, problem.form.delta
        rows = problem.outlying_rows[: _MOST_WALLS // (form.n_outputs - 1)]
        places, self.outputs = np.nonzero(self.memory.labels[rows, None] != np.arange(form.n_outputs))
        self.rows, X = rows[places], self.memory.matrix.take(rows, form.bias)[places]
        self.A = constraint_matrix(form, self.outputs, self.memory.labels[self.rows], X).toarray()

    def correct(
        self, direction: np.ndarray, factor: np.ndarray, model: np.ndarray, smoothing: Smoothing
    ) -> None:
        """Minimise Newton's quadratic plus these constraints' own terms, through the dual of the latter."""
        sigma, centres = smoothing.sigma[0], self.memory.alpha[self.outputs, self.rows]
        distances = smoothing.memory[0] * centres / sigma + self.delta - self.A @ model.ravel()
        A, outside = self.A[distances <= 0], distances <= 0  # the others are in the Hessian already
        overshoots = distances[outside] - A @ direction.ravel()
        if not (overshoots > 0).any():
            return
        moves = lapack.dpotrs(factor, A.T, lower=True)[0]
        system = A @ moves
        softness = 1 / (sigma * self.memory.weights[self.rows[outside]])
        root, failed = lapack.dpotrf(system + np.diag(softness + _GUARD * system.diagonal()))
        if not failed:
            target = solve_triangular(root, overshoots, trans="T", check_finite=False)
            bound_multipliers = scipy.optimize.nnls(root, target, maxiter=30 * len(root))[0]
            direction += (moves @ bound_multipliers).reshape(direction.shape)
