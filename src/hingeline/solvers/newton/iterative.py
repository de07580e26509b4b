"""Newton's equations by conjugate gradients, for models too large to factor at every step.

The preconditioner starts as the diagonal, and gives way to a dearer one once the iterations cost more.
"""

from collections.abc import Callable

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.solvers.newton import steps
from hingeline.solvers.newton.costs import VECTOR_WORK, block_unknowns
from hingeline.solvers.newton.precision import fits_float32
from hingeline.solvers.newton.preconditioners import Operator, Preconditioners
from hingeline.solvers.newton.smooth_penalty import Curvature
from hingeline.solvers.newton.working_set import FREE

# The residual's share of the gradient at which to stop. With more edges than weights, a rough step does well.
_ROUGH, _FINE = 0.3, 0.1
_MOST_ITERATIONS = 300
_PACKED = 2**19, 2**25  # numbers in the edges' rows: too many for the cache, but at most 128 MB in float32
_UNFINISHED = 10  # a solve that was cut off is priced at this many times its iterations


class IterativeHessian:
    def __init__(self, problem: Problem, interrupted: Callable[[], bool]) -> None:
        self.problem, self.interrupted = problem, interrupted
        self.work = 0.0  # of the last solve
        self._may_pack = problem.whole is not None and fits_float32(problem)  # workers may lack the room
        self.preconditioners = Preconditioners(problem)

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
        problem, form = self.problem, self.problem.form
        n_edges = tallies[blocks, FREE].sum()
        product_work = 2 * n_edges * problem.row_work
        packing = self._may_pack and _PACKED[0] < n_edges * problem.n_features < _PACKED[1]
        diagonal = problem.shards.total(steps.prepare_products, blocks, packing, work=product_work)
        diagonal *= sigma[:, None]

        def multiply(vector: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            product = problem.shards.total(steps.multiply, vector, form.per_column(wanted), work=product_work)
            product *= sigma[:, None]
            product += curvature.diagonal * vector
            if curvature.rank_one is not None:
                product += np.vecdot(curvature.rank_one, vector)[:, None] * curvature.rank_one
            return product

        iteration_work = product_work + VECTOR_WORK * target.size
        precondition = self.preconditioners.choose(
            sigma, curvature.diagonal, diagonal, tallies[blocks, FREE], blocks, iteration_work
        )
        accuracy = np.where(tallies[:, FREE] > block_unknowns(problem), _ROUGH, _FINE)
        wanted = np.isin(np.arange(form.n_blocks), blocks)
        solution, iterations = self._conjugate_gradients(multiply, precondition, target, wanted, accuracy)
        self.preconditioners.record(iterations * (_UNFINISHED if iterations == _MOST_ITERATIONS else 1))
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
