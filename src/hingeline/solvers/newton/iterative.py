"""Newton's equations by conjugate gradients, for models too large to factor at every step.

The preconditioner starts as the diagonal, and gives way to a dearer one once the iterations cost more.
"""

from collections.abc import Callable

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.solvers.newton import steps
from hingeline.solvers.newton.preconditioners import Preconditioners
from hingeline.solvers.newton.smooth_penalty import Curvature
from hingeline.solvers.newton.working_set import FREE

import os
_ACCURACY = float(os.environ.get("CGA", 0.1))  # the residual's share of the gradient, in the preconditioner's norm
_MOST_ITERATIONS = 300
_VECTOR_WORK = 20  # per weight and iteration

Operator = Callable[[np.ndarray], np.ndarray]


class IterativeHessian:
    def __init__(self, problem: Problem, interrupted: Callable[[], bool]) -> None:
        self.problem, self.interrupted = problem, interrupted
        self.work = 0.0  # of the last solve
        self.preconditioners = Preconditioners(problem)

    def forget(self) -> None:
        self.preconditioners.forget()

    def solve(
        self, target: np.ndarray, sigma: np.ndarray, curvature: Curvature, tallies: np.ndarray, blocks: np.ndarray
    ) -> np.ndarray:
        problem, form = self.problem, self.problem.form
        product_work = 2 * tallies[blocks, FREE].sum() * problem.row_work
        diagonal = sigma[:, None] * problem.shards.total(steps.prepare_products, blocks, work=product_work)

        def multiply(vector: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            wanted = wanted.repeat(form.n_columns) if form.coupled else wanted
            product = problem.shards.total(steps.multiply, vector, wanted, work=product_work)
            product *= sigma[:, None]
            product += curvature.diagonal * vector
            if curvature.rank_one is not None:
                product += np.vecdot(curvature.rank_one, vector)[:, None] * curvature.rank_one
            return product

        iteration_work = product_work + _VECTOR_WORK * target.size
        precondition = self.preconditioners.choose(sigma, curvature.diagonal, diagonal, tallies[blocks, FREE], blocks, iteration_work)
        wanted = np.isin(np.arange(form.n_blocks), blocks)
        solution, iterations = self._conjugate_gradients(multiply, precondition, target, wanted)
        self.preconditioners.record(iterations)
        self.work = iterations * iteration_work
        if os.environ.get("TRACE"): print("   cg", self.preconditioners._kind, iterations)
        return solution

    def _conjugate_gradients(
        self,
        multiply: Callable[[np.ndarray, np.ndarray], np.ndarray],
        precondition: Operator,
        target: np.ndarray,
        wanted: np.ndarray,
    ) -> tuple[np.ndarray, int]:
        """All wanted blocks at once, each with its own step lengths."""
        dot = self.problem.form.dot
        solution, residual = np.zeros(target.shape), target.copy()
        direction = precondition(residual)
        size = dot(residual, direction)
        goal, iterations = _ACCURACY**2 * size, 0
        while (wanted := wanted & (size > goal)).any() and iterations < _MOST_ITERATIONS:
            product = multiply(direction, wanted)
            bend = dot(direction, product)
            wanted &= bend > 0
            length = np.divide(size, bend, out=np.zeros(len(size)), where=wanted)[:, None]
            solution += length * direction
            residual -= length * product
            preconditioned = precondition(residual)
            previous, size = size, dot(residual, preconditioned)
            direction *= np.divide(size, previous, out=np.zeros(len(size)), where=wanted)[:, None]
            direction += preconditioned
            iterations += 1
            if self.interrupted():
                break
        return solution, iterations
