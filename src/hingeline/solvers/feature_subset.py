"""Under L1 most weights of a wide model are zero, so solve on a growing subset of the features.

The certificate is always that of the whole problem. The features that spoil it join the subset.
"""

import numpy as np

from hingeline.errors import NotSeparableError
from hingeline.problem.certificate import Certificate
from hingeline.problem.problem import Problem
from hingeline.solvers.choice import starts_with_interior
from hingeline.solvers.run import Minimise, Run
from hingeline.solvers.tuning import Tuning


def needs_subset(problem: Problem, tuning: Tuning) -> bool:
    wide = problem.n_features > tuning.subset_saving * _first_size(problem, tuning)
    return (
        wide
        and problem.penalty.l2 < tuning.subset_l2
        and bool(problem.rows.in_memory)
        and tuning.feature_subset
    )


def _first_size(problem: Problem, tuning: Tuning) -> int:
    return max(tuning.subset_fewest, int(tuning.subset_per_row * problem.class_sizes.sum()))


def minimise_on_subsets(
    run: Run, certificate: Certificate, start: np.ndarray | None, minimise: Minimise
) -> str:
    problem, tuning, l1 = certificate.problem, run.settings.tuning, certificate.problem.penalty.l1
    features = np.empty(0, np.intp) if start is None else np.flatnonzero(start[:, :-1].any(axis=0))
    features = _grown(features, problem.column_moments().mean_square, _first_size(problem, tuning))
    tol, blocks = max(tuning.subset_tol, certificate.tol / 2), certificate.open_blocks()
    while True:
        part, kept = Certificate(problem.on_features(features), tol), np.append(features, -1)
        try:
            status = minimise(part, None if start is None else start.take(kept, axis=1))
        except NotSeparableError:  # more features may separate what these do not
            status = "inseparable"
        rows = part.problem.memory
        problem.memory.alpha[:] = rows.alpha if status == "inseparable" else rows.certified
        start = np.zeros(problem.model_shape)
        start[:, kept] = part.model
        At_alpha = certificate.update(start, blocks).At_alpha
        run.record(certificate)
        if certificate.closed or run.limit():
            return run.limit() or "converged"
        if starts_with_interior(problem, run.settings):  # its cost now hardly depends on the features
            return minimise(certificate, None)

        strength = np.maximum(At_alpha.max(axis=0), -At_alpha.min(axis=0))[:-1]
        strength[features] = -1.0
        missing, size = np.count_nonzero(strength > l1), len(features)
        if status == "inseparable":
            if size == problem.n_features:
                return "precision"
            problem.memory.alpha[:] = 0.0
            features, start, tol = _grown(features, strength, size), None, tuning.subset_tol
        elif not missing and status != "converged":
            return status
        else:
            features = _grown(
                features, strength, min(size, int((strength > tuning.subset_nearly * l1).sum()))
            )
            exact = min(0.7 * certificate.tol, tol if missing else tol / 2)
            tol = tuning.subset_tol if missing > tuning.subset_missing * size else exact


def _grown(features: np.ndarray, strength: np.ndarray, count: int) -> np.ndarray:
    count = min(count, len(strength))
    return np.union1d(features, np.argpartition(strength, -count)[-count:]) if count else features
