"""Proof that no hard margin exists.

Multipliers that are non-negative, not all zero, and have ``A' alpha = 0`` contradict ``A model >= delta``
(Farkas' lemma). Their rows are the witness.
"""

import numpy as np

from hingeline.errors import NotSeparableError
from hingeline.problem.penalty import Norms
from hingeline.problem.problem import Problem

# ``|A' alpha| / sum(alpha)`` bounds the margin; below this share of each feature's size it is rounding error.
_NO_MARGIN = 1e-12
BOUND_ROUNDING = 1e-12  # a bound of exactly the length needed is enough


def seems_inseparable(
    problem: Problem, alpha_sum: np.ndarray, At_alpha: np.ndarray, imbalance: np.ndarray
) -> np.ndarray:
    """For each block, whether its multipliers leave no room for a margin."""
    if problem.moments is None:
        return np.zeros(len(alpha_sum), bool)
    room = np.outer(_NO_MARGIN * alpha_sum, np.sqrt(problem.moments.mean_square))
    return (imbalance < _NO_MARGIN * alpha_sum) & problem.form.per_block(
        (np.abs(At_alpha[:, :-1]) <= room).all(axis=1), np.logical_and
    )


def refuse_if_inseparable(
    problem: Problem, alpha_sum: np.ndarray, At_alpha: np.ndarray, factors: np.ndarray
) -> None:
    refused = seems_inseparable(problem, alpha_sum, At_alpha, np.zeros(len(alpha_sum)))
    if refused.any():
        outputs = problem.form.outputs_of(np.arange(len(refused)) == refused.argmax())
        raise NotSeparableError(np.concatenate(problem.rows.active_rows(outputs, factors)))


def fits_bound(problem: Problem, model: np.ndarray, dual: np.ndarray) -> bool:
    """Whether a hard-margin model lies inside ``max_norm``. Raises if the dual bound shows that none can."""
    refuse_if_bound_too_small(problem, dual)
    return bool(
        np.linalg.norm(model[:, :-1], axis=1).max() <= problem.penalty.max_norm * (1 + BOUND_ROUNDING)
    )


def refuse_if_bound_too_small(problem: Problem, dual: np.ndarray) -> None:
    form, radius = problem.form, problem.penalty.max_norm
    widest = Norms(
        np.full(form.n_outputs, radius * problem.n_features**0.5), np.full(form.n_outputs, radius**2)
    )
    if (dual > form.per_block(problem.penalty.value(widest)) * (1 + BOUND_ROUNDING)).any():
        raise ValueError(
            f"The classes are separable, but a margin of delta={form.delta:g} needs weights longer than "
            f"max_norm={radius:g}. Raise max_norm, or use a finite C."
        )
