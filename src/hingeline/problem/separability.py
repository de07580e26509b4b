"""Proof that no hard margin exists.

Multipliers that are non-negative, not all zero, and have ``A' alpha = 0`` contradict ``A model >= delta``
(Farkas' lemma). Their rows are the witness. Under a hard margin that does not exist, a solver's multipliers
grow without end on such rows, so the witness is sought among the largest.
"""

import numpy as np
import scipy
from scipy import sparse

from hingeline.errors import NotSeparableError
from hingeline.problem.constraints import CopiedConstraints, constraint_matrix
from hingeline.problem.form import Form
from hingeline.problem.outliers import OUTLYING
from hingeline.problem.penalty import Norms
from hingeline.problem.problem import Problem

NO_MARGIN = 1e-12  # the witness holds for some X whose values are within this share of the user's
BOUND_ROUNDING = 1e-12  # a bound of exactly the length needed is enough
_MOST_CANDIDATES = 4000
_MOST_ENTRIES = 2**25  # in the dense copy of the candidates


def refuse_if_inseparable(problem: Problem, outputs: np.ndarray, count: int) -> None:
    """Raise if the constraints with the ``count`` largest multipliers in this block hold a witness."""
    form, count = problem.form, min(count, _MOST_CANDIDATES)
    found = CopiedConstraints.joined(problem.rows.freest_constraints(outputs, count / problem.n_rows, None))
    X = sparse.hstack([sparse.csr_array(found.X), np.full((len(found.rows), 1), form.bias)], "csr", float)
    X = X[:, np.union1d(X.indices, X.shape[1] - 1)]
    kept = _cancellable(constraint_matrix(form, found.outputs, found.labels, X))
    if not len(kept) or len(kept) * len(np.unique(X[kept].indices)) * (1 + form.coupled) > _MOST_ENTRIES:
        return
    stored = X[kept][:, np.union1d(X[kept].indices, X.shape[1] - 1)].toarray()
    # The solver's multipliers give each row a scale. So does its length, if an outlying cell dominates it.
    typical = np.exp(
        np.log(np.where(stored != 0, np.abs(stored), 1)).sum(axis=0)
        / np.maximum((stored != 0).sum(axis=0), 1)
    )
    lengths = np.maximum(np.abs(stored / typical).max(axis=1), 1.0)
    for guess in [(found.weights * found.alpha)[kept], *[1 / lengths] * bool(lengths.max() > OUTLYING)]:
        if len(witness := _witness(form, found.outputs[kept], found.labels[kept], stored, guess)):
            raise NotSeparableError(np.unique(found.rows[kept[witness]]))


def _witness(
    form: Form, outputs: np.ndarray, labels: np.ndarray, X: np.ndarray, guess: np.ndarray
) -> np.ndarray:
    """Those of these constraints that contradict each other, if any do."""
    kept = np.arange(len(X))
    for _ in ("search", "refine"):
        centred = X[kept]  # a shift changes nothing, but would hide a margin in its rounding
        centred[:, :-1] -= form.bias * np.quantile(centred[:, :-1], 0.5, axis=0, method="lower")
        A, stored = (constraint_matrix(form, outputs[kept], labels[kept], x) for x in (centred, X[kept]))
        guess = _null_combination(A, guess)
        proved = _cancels(A, guess) and _cancels(stored, guess)
        kept, guess = kept[guess > 0], guess[guess > 0]
        if proved or not len(kept):
            return kept
    return kept[:0]


def _cancellable(A: sparse.csr_array) -> np.ndarray:
    """The lines that are left once those with an entry that no other can cancel have gone, in turn."""
    kept = np.arange(A.shape[0])
    while len(kept):
        A.eliminate_zeros()
        columns = np.unique(A.indices, return_inverse=True)[1]
        positive, lines = np.bincount(columns, A.data > 0), np.arange(len(kept)).repeat(np.diff(A.indptr))
        one_sided = (positive == 0) | (positive == np.bincount(columns))
        if not one_sided.any():
            break
        left = np.bincount(lines, one_sided[columns], len(kept)) == 0
        A, kept = A[left], kept[left]
    return kept


def _null_combination(A: sparse.csr_array, guess: np.ndarray) -> np.ndarray:
    """Non-negative multipliers with ``A' alpha = 0``, if there are any, by least squares; else zeros."""
    terms = sparse.diags_array(guess) @ A
    terms.eliminate_zeros()
    columns = np.unique(terms.indices)
    if len(columns) * len(guess) > _MOST_ENTRIES:
        return 0 * guess
    system = terms[:, columns].toarray().T
    system /= np.abs(system).sum(axis=1, keepdims=True)
    lengths = np.linalg.norm(system, axis=0)
    lengths[lengths == 0] = 1.0
    system = np.linalg.qr(system / lengths, "r") if len(system) > len(guess) else system / lengths
    target = np.append(np.zeros(len(system)), 1.0)
    try:
        shares, distance = scipy.optimize.nnls(np.vstack([system, np.ones(len(guess))]), target)
    except RuntimeError:  # out of iterations
        return 0 * guess
    return guess / lengths * shares * ((shares > NO_MARGIN) & (distance < NO_MARGIN**0.5))


def _cancels(A: sparse.csr_array, multipliers: np.ndarray) -> bool:
    """Half of the allowance is for the rounding of these sums, which have at most 4,000 terms."""
    A = A[:, np.unique(A.indices)]
    return bool((np.abs(multipliers @ A) <= NO_MARGIN / 2 * (multipliers @ abs(A))).all())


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
