"""Move the multipliers a little, so that ``A' alpha`` is right in some large columns.

The dual pays for the square of any error there. In a column of timestamps, multipliers that are right to
four digits leave an error in the millions, though a change in their fifth digit removes it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from hingeline.problem.certificate import Certificate
from hingeline.problem.columns import largest_columns
from hingeline.problem.constraints import CopiedConstraints, constraint_matrix
from hingeline.problem.form import Form
from hingeline.problem.problem import Problem

_MOST_ENTRIES = 2**22  # in the copy of the constraints
MOST_REPAIRED = 256  # columns
_MOST_UNKNOWNS = 4000  # in one block's equations
_AT_CAP = 1e-6  # the readiness of a multiplier at its cap to move, beside a free one's
_GUARD = 1e-13  # on the diagonal: no constraint sees a shift common to coupled outputs
_MOST_ROUNDS = 8


def _most_repaired(form: Form) -> int:
    """How many columns a repair can take."""
    return max(1, min(MOST_REPAIRED, _MOST_UNKNOWNS // (form.n_outputs // form.n_blocks) - 1))


@contextmanager
def repaired(
    problem: Problem,
    outputs: np.ndarray,
    columns: np.ndarray,
    target: np.ndarray,
    slack: np.ndarray | float = 0.0,
) -> Iterator[None]:
    """Within the block, ``A' alpha`` is balanced, and within ``slack`` of ``target`` in these columns."""
    form, rows = problem.form, problem.rows
    if not len(columns):
        yield
        return
    kept = np.sort(np.argsort(-problem.column_moments().largest[columns])[: _most_repaired(form)])
    columns = columns[kept]
    per_row = _MOST_ENTRIES / (len(columns) + 1) / problem.n_rows
    found = CopiedConstraints.joined(rows.freest_constraints(outputs, per_row, columns))
    residual = -rows.exact_sums(outputs, np.ones((form.n_outputs, len(problem.classes))), columns).At_alpha
    low, high = ((target + sign * slack)[np.ix_(outputs, kept)] for sign in (-1, 1))
    residual[outputs, :-1] += _attainable(problem, np.clip(-residual[outputs, :-1], low, high))
    rows.set_multipliers(found.outputs, found.rows, _least_change(form, found, residual.ravel()))
    try:
        yield
    finally:
        rows.set_multipliers(found.outputs, found.rows, found.alpha)


def certify_repaired(certificate: Certificate) -> None:
    """For a solver that has stalled: rounding in the large columns may be all that spoils its bound."""
    problem, model, blocks = certificate.problem, certificate.model.copy(), certificate.open_blocks()
    columns = np.sort(largest_columns(problem.column_moments().mean_square, MOST_REPAIRED))
    w, (l1, l2, _) = model[:, columns], problem.penalty
    with repaired(problem, problem.form.outputs_of(blocks), columns, l2 * w + l1 * np.sign(w), l1 * (w == 0)):
        certificate.update(model, blocks)


def _attainable(problem: Problem, target: np.ndarray) -> np.ndarray:
    """Over coupled outputs ``A' alpha`` sums to 0. Centring must not take the target out of L1's box."""
    if not problem.form.coupled:
        return target
    centred, size = target - target.mean(axis=0), np.abs(target).max(axis=0)
    return centred * size / np.maximum(np.abs(centred).max(axis=0), np.where(size > 0, size, 1.0))


def _least_change(form: Form, found: CopiedConstraints, residual: np.ndarray) -> np.ndarray:
    """Multipliers that add ``residual`` to ``A' alpha``: affine scaling (Dikin, 1967), clipped to the box."""
    if not len(found.rows):
        return found.alpha
    X = np.column_stack([found.X, np.full(len(found.rows), form.bias)])
    A, u, alpha = constraint_matrix(form, found.outputs, found.labels, X), found.weights, found.alpha
    weighted = (A.T * u).tocsr()
    # Constraints that share a cap form a group, and may trade multipliers even where it is full.
    groups = np.unique(found.rows, return_inverse=True)[1] if form.shared_cap else np.arange(len(alpha))
    cap = np.maximum(form.cap - found.held, 0.0) + np.bincount(groups, alpha)[groups]
    stuck = np.zeros(len(alpha), bool)
    for _ in range(_MOST_ROUNDS):
        held = np.maximum(np.bincount(groups, alpha)[groups], np.finfo(np.float64).tiny)
        room = np.clip(cap - held, 0.0, held) / held + _AT_CAP * ~stuck
        moves = A.copy()
        moves.data *= (alpha if form.shared_cap else alpha * room).repeat(np.diff(A.indptr))
        if form.shared_cap:
            members = sparse.csr_array((np.ones(len(alpha)), (groups, np.arange(len(alpha)))))
            moves -= sparse.diags_array((1 - room) * alpha / held) @ members.T @ (members @ moves)
        solve = _factored(weighted @ moves, form.n_blocks)
        for _ in ("solve", "refine"):
            wanted = alpha + moves @ solve(residual)
            if not np.isfinite(wanted).all():
                return alpha
            new = np.maximum(wanted, 0.0)
            total = np.bincount(groups, new)[groups]
            new = np.minimum(new * np.divide(cap, total, out=np.ones(len(cap)), where=total > cap), cap)
            residual, alpha = residual - weighted @ (new - alpha), new
            if (clipped := np.abs(new - wanted) > 1e-15 * new).any():
                break
        else:
            break
        stuck |= clipped
    return alpha


def _factored(system: sparse.csr_array, n_blocks: int) -> Callable[[np.ndarray], np.ndarray]:
    """A solver for a block diagonal system. A block that has no Cholesky factor gets zeros."""
    entries, size = system.tocoo(), system.shape[0] // n_blocks
    blocks = np.zeros((n_blocks, size, size))
    blocks[entries.row // size, entries.row % size, entries.col % size] = entries.data
    factors = []
    for block in blocks:
        np.fill_diagonal(block, (1 + _GUARD) * block.diagonal() + (block.diagonal() == 0))
        factors.append(lapack.dpotrf(block.T, overwrite_a=True, clean=False))

    def solve(target: np.ndarray) -> np.ndarray:
        parts = zip(factors, target.reshape(n_blocks, size), strict=True)
        return np.concatenate(
            [0 * part if failed else lapack.dpotrs(c, part)[0] for (c, failed), part in parts]
        )

    return solve
