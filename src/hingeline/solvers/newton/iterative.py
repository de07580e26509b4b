"""Newton's equations by conjugate gradients, for models too large to factor at every step.

The preconditioner starts as the diagonal, and gives way to a dearer one once the iterations cost more.
"""

from collections.abc import Callable

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.problem.smoothing import Curvature
from hingeline.problem.subproblem import FREE
from hingeline.solvers.costs import VECTOR_WORK, block_unknowns
from hingeline.solvers.newton.precision import fits_float32
from hingeline.solvers.newton.preconditioners import Operator, Preconditioners
from hingeline.solvers.tuning import Tuning


class IterativeHessian:
    def __init__(self, problem: Problem, tuning: Tuning, interrupted: Callable[[], bool]) -> None:
        self.problem, self.tuning, self.interrupted = problem, tuning, interrupted
        self.work = 0.0  # of the last solve
        self._may_pack = bool(problem.rows.in_memory) and fits_float32(problem, tuning)  # it takes room
        self.preconditioners = Preconditioners(problem, tuning)

    def forget(self) -> None:
        self.preconditioners.forget()

    def solve(
        self,
        target: np.ndarray,
        sigma: np.ndarray,
        curvature: Curvature,
        tallies: np.ndarray,
        blocks: np.ndarray,
    ) -> np.ndarray:
        problem, form, tuning = self.problem, self.problem.form, self.tuning
        n_terms = tallies[blocks, FREE].sum()
        product_work = 2 * n_terms * problem.row_work
        least, most = tuning.packed_entries
        packing = self._may_pack and least < n_terms * problem.n_features < most and tuning.packed_rows
        diagonal = problem.rows.working_set.prepare_products(blocks, packing)
        diagonal *= sigma[:, None]

        def multiply(vector: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            product = problem.rows.working_set.hessian_product(vector, form.per_output(wanted))
            product *= sigma[:, None]
            product += curvature.diagonal * vector
            if curvature.rank_one is not None:
                product += np.vecdot(curvature.rank_one, vector)[:, None] * curvature.rank_one
            return product

        iteration_work = product_work + VECTOR_WORK * target.size
        precondition = self.preconditioners.choose(
            sigma, curvature.diagonal, diagonal, tallies[blocks, FREE], blocks, iteration_work
        )
        accuracy = np.where(tallies[:, FREE] > block_unknowns(problem), *tuning.cg_accuracy)
        wanted = np.isin(np.arange(form.n_blocks), blocks)
        solution, iterations = self._conjugate_gradients(multiply, precondition, target, wanted, accuracy)
        cut_off = iterations == tuning.cg_iterations
        self.preconditioners.record(iterations * (tuning.cg_unfinished if cut_off else 1))
        self.work = iterations * iteration_work
        return solution

    def _conjugate_gradients(
        self,
        multiply: Callable[[np.ndarray, np.ndarray], np.ndarray],
        precondition: Operator,
        target: np.ndarray,
        wanted: np.ndarray,
        accuracy: np.ndarray,
    ) -> tuple[np.ndarray, int]:
        """All wanted blocks at once, each with its own step lengths."""
        dot = self.problem.form.dot
        solution, residual = np.zeros(target.shape), target.copy()
        direction = precondition(residual)
        size = dot(residual, direction)
        goal, iterations = accuracy**2 * size, 0
        while (wanted := wanted & (size > goal)).any() and iterations < self.tuning.cg_iterations:
            product = multiply(direction, wanted)
            curvature = dot(direction, product)
            wanted &= curvature > 0
            length = np.divide(size, curvature, out=np.zeros(len(size)), where=wanted)[:, None]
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
