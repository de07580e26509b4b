"""When the Hessian of dense data may be computed in float32, which BLAS does over twice as fast.

Its rounding only bends the steps a little. Each evaluation, and so the certificate, is in float64.
"""

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.solvers.tuning import Tuning

_RANGE = 1e20  # of a Gram matrix's diagonal


def fits_float32(problem: Problem, tuning: Tuning) -> bool:
    if not problem.dense or problem.n_features < tuning.float32_features:
        return False
    sizes = problem.total_weight * np.append(_squared_sizes(problem), 1.0)
    return bool(((sizes == 0) | ((sizes > 1 / _RANGE) & (sizes < _RANGE))).all())


def float32_allowance(problem: Problem, tuning: Tuning) -> float:
    """The most that sigma times the weight of a Gram matrix's rows may be, if it is summed in float32."""
    if not (fits_float32(problem, tuning) and tuning.float32_gram):
        return 0.0
    largest = float(_squared_sizes(problem).max()) or 1.0
    return tuning.float32_curvature * problem.penalty.l2 / largest


def _squared_sizes(problem: Problem) -> np.ndarray:
    """Each column's mean square, with its outlying cells."""
    moments = problem.column_moments()
    return np.maximum(moments.mean_square, moments.largest**2 / problem.n_rows)
