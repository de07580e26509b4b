"""When the Hessian of dense data may be computed in float32, which BLAS does over twice as fast.

Its rounding only bends the steps a little. Each survey, and so the certificate, is in float64.
"""

import numpy as np

from hingeline.problem.problem import Problem

_RANGE = 1e20  # of a Gram matrix's diagonal
_NARROWEST = 32  # features: with fewer, copying the rows costs more than multiplying them
_MILD = 1e5  # the loss's curvature over the penalty's, up to which rounding leaves the latter visible


def fits_float32(problem: Problem) -> bool:
    if not problem.dense or problem.n_features < _NARROWEST:
        return False
    sizes = problem.total_weight * np.append(problem.column_moments().mean_square, 1.0)
    return bool(((sizes == 0) | ((sizes > 1 / _RANGE) & (sizes < _RANGE))).all())


def float32_allowance(problem: Problem) -> float:
    """The most that sigma times the weight of a Gram matrix's rows may be, if it is summed in float32."""
    if not fits_float32(problem):
        return 0.0
    return _MILD * problem.penalty.l2 / (float(problem.column_moments().mean_square.max()) or 1.0)
