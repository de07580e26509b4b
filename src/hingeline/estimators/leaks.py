"""What makes a held-out score too good: copies of rows, and columns that give the label away."""

from typing import Any

import numpy as np
from scipy import sparse

from hingeline.io.training_set import dense

_ROWS_PER_FEATURE = 100  # with more different rows than this, a linear model cannot learn any by heart
_BLOCK = 10_000  # rows copied at a time
_RARE = 0.1  # rows are copies if chance explains less than this share of their repeats
_STRAY_SHARE = 0.02  # of the mistakes that guessing would make


def copies(X: Any, owners: np.ndarray, free_form: np.ndarray) -> np.ndarray | None:
    """A number for each row, which its copies share; or None if there are none that matter.

    Rows of a few categories repeat by chance, and so will new rows: those are no copies.
    `owners` gives each feature's column, and `free_form` marks the columns of text or embeddings.
    """
    factors = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    # BLAS may round the same row differently in different places.
    blocks = (X[start : start + _BLOCK] for start in range(0, X.shape[0], _BLOCK))
    prints = np.concatenate(
        [B @ factors if sparse.issparse(B) else np.einsum("ij,j", B, factors) for B in blocks]
    )
    n_rows, n_different = len(prints), len(np.unique(prints))
    if n_different == n_rows or n_different > _ROWS_PER_FEATURE * X.shape[1]:
        return None
    _, firsts, numbers, counts = np.unique(prints, return_index=True, return_inverse=True, return_counts=True)
    expected = np.full(n_different, float(n_rows))  # if the columns were independent
    parts = np.split(firsts, range(_BLOCK, n_different, _BLOCK))
    by_column = np.hstack([_column_values(X[part], owners) for part in parts])
    for values, is_free in zip(by_column, free_form, strict=True):
        levels = np.unique(values, return_inverse=True)[1]
        expected *= (np.bincount(levels, counts)[levels] / n_rows) ** (1 + is_free)
    is_copied = (counts > 1) & (expected < _RARE * counts)
    return np.where(is_copied[numbers], firsts[numbers], np.arange(n_rows)) if is_copied.any() else None


def giveaways(X: Any, labels: np.ndarray, owners: np.ndarray) -> list[int]:
    """The columns in which nearly every row has the label of its nearest neighbour. Rows come shuffled."""
    sizes = np.bincount(labels)
    guessed, boundaries = len(labels) - sizes @ sizes / len(labels), np.count_nonzero(sizes) - 1
    if guessed < 5 * (boundaries + 1):  # too few rows to tell
        return []
    found = []
    for column, values in enumerate(_column_values(X, owners)):
        order = np.argsort(values, kind="stable")
        steps = np.diff(values[order], prepend=-np.inf, append=np.inf)
        neighbours = np.arange(len(order)) + np.where(steps[:-1] <= steps[1:], -1, 1)
        mistakes = np.count_nonzero(labels[order] != labels[order[neighbours]])
        found += [column] if mistakes <= _STRAY_SHARE * guessed + boundaries else []
    return found


def _column_values(X: Any, owners: np.ndarray) -> np.ndarray:
    """Columns by rows: numbers that differ where the cells do, and keep the order of a first feature."""
    factors = np.random.default_rng(0).uniform(1e-7, 2e-7, len(owners))
    factors[np.unique(owners, return_index=True)[1]] = 1.0
    return dense(X @ sparse.csr_array((factors, (np.arange(len(owners)), owners)))).T
