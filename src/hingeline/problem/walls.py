"""From a solution with moderated cells to one with the true cells (outliers.py).

Let B hold the outlying cells' part of the constraints, as moderated. For the true cells ``B w`` is
multiplied by a huge number, so it must not be negative: each line of B is a wall. Walls *conflict* if no
model lies strictly inside them all, as when rows of two classes have a fill value in the same column.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy import sparse

from hingeline.problem.constraints import constraint_matrix
from hingeline.problem.outliers import Outliers
from hingeline.problem.problem import Problem

_CLEARANCE = 1e-9  # of the size of a score's terms: so far inside a wall, no rounding can cross it
_GRID = 2.0**-40  # of a column's largest weight: weights that should be equal are rounded to this
_TOUCHING = 1e-7  # the distance from 0 at which a mean of walls' normals counts as 0


class _Block(NamedTuple):
    outputs: np.ndarray
    constraints: tuple[np.ndarray, np.ndarray]  # each one's output, and its row's place among the outliers
    B: sparse.csr_array  # in units of each column's limit


class Walls:
    def __init__(self, problem: Problem, outliers: Outliers, moderation: np.ndarray) -> None:
        self.form, self.outliers, self.moderation = problem.form, outliers, moderation
        self.radius, self.limit = problem.penalty.max_norm, outliers.limit[outliers.columns]
        cells, shift = outliers.cells, problem.units.shift
        values = cells.values - (0.0 if shift is None else shift[cells.columns])
        self.cells = np.zeros((len(outliers.rows), len(outliers.columns)))
        self.cells[outliers.places, np.searchsorted(outliers.columns, cells.columns)] = values
        self.cells *= moderation[:, None] / self.limit
        self.labels = outliers.labels

    def true_models(self, model: np.ndarray) -> Iterator[np.ndarray]:
        """Candidates, the most faithful first. Conflicts may need finer differences than a float64 holds."""
        yield self._inside_walls(model, tied_at_zero=False)
        if self.form.coupled:  # a common shift changes only the penalty, and makes room for such differences
            yield self._inside_walls(model, tied_at_zero=True)
        pinned = model.copy()  # this gives up the columns for the other rows
        pinned[:, self.outliers.columns] *= self._pinning(np.arange(len(self.cells)))
        yield pinned

    def _inside_walls(self, model: np.ndarray, tied_at_zero: bool) -> np.ndarray:
        """A nearby model that leaves no outlying row worse off than the moderated cells did."""
        model, columns = model.copy(), self.outliers.columns
        for outputs, (_, places), B in self._blocks():
            start = model[np.ix_(outputs, columns)] * self.limit
            w, near = start, np.zeros(len(places), bool)
            while (crossed := ~near & (B @ w.ravel() < _CLEARANCE / 2 * (abs(B) @ np.abs(w).ravel()))).any():
                near |= crossed
                w, across, conflicts = _inside(B[near], start)
                if tied_at_zero:
                    w = w - across.any(axis=0) * w[np.abs(across).argmax(axis=0), np.arange(len(columns))]
                model[np.ix_(outputs, columns)] = (
                    w + across * self._pinning(places[near][conflicts])
                ) / self.limit
        return self._in_ball(model)

    def true_multipliers(self, alpha: np.ndarray) -> np.ndarray:
        """For the outlying rows. Those in conflict cancel each other; the others shrink with their cells."""
        true = alpha * self.moderation
        for _, (outputs, places), B in self._blocks():
            active = np.flatnonzero(alpha[outputs, places])
            if len(active) > 1 and len(chosen := active[_conflicts(_dense(B[active])[0])[0]]):
                dominant = np.abs(self.cells[places[chosen]]).argmax(axis=1)
                mildest = np.zeros(len(self.limit))
                np.maximum.at(mildest, dominant, self.moderation[places[chosen]])
                true[outputs[chosen], places[chosen]] /= mildest[dominant]
        return true

    def _blocks(self) -> Iterator[_Block]:
        form, moderated = self.form, np.flatnonzero(self.moderation < 1)
        for block in np.arange(form.n_outputs).reshape(form.n_blocks, -1):
            outputs, places = np.tile(block, len(moderated)), moderated.repeat(len(block))
            real = ~(form.coupled & (outputs == self.labels[places]))
            outputs, places = outputs[real], places[real]
            if form.coupled:
                B = constraint_matrix(
                    form, outputs, self.labels[places], sparse.csr_array(self.cells)[places]
                )
            else:
                B = (
                    np.where(self.labels[places] == outputs + form.first_class, 1, -1)[:, None]
                    * self.cells[places]
                )
            yield _Block(block, (outputs, places), B)

    def _pinning(self, places: np.ndarray) -> np.ndarray:
        """For each column, the strongest moderation among these rows' cells."""
        return np.where(self.cells[places] != 0, self.moderation[places, None], 1.0).min(axis=0, initial=1.0)

    def _in_ball(self, model: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(model[:, :-1], axis=1) * (1 + 1e-15)
        longest = self.form.per_output(self.form.per_block(lengths, np.maximum))
        return (
            model
            if self.radius == np.inf
            else model * (self.radius / np.maximum(longest, self.radius))[:, None]
        )


def _dense(B: Any) -> tuple[np.ndarray, np.ndarray]:
    """The columns that hold anything, with lines of length 1, and which those columns are."""
    used = np.flatnonzero(abs(B).sum(axis=0))
    part = B[:, used].toarray() if sparse.issparse(B) else B[:, used]
    return part / np.linalg.norm(part, axis=1, keepdims=True), used


def _inside(B: sparse.csr_array, start: np.ndarray) -> tuple[np.ndarray, ...]:
    """Weights near ``start`` that lie on the conflicting walls and clear of the others.

    Also returns the part of ``start`` that lay across the conflicting walls, and which walls those are.
    """
    (normals, used), w, across = _dense(B), start.flatten(), np.zeros(start.size)
    conflicts, basis = _conflicts(normals)
    across[used] = w[used] @ basis.T @ basis
    w -= across
    free = np.unique(normals[~conflicts], axis=0)
    clearance = _CLEARANCE * np.abs(free) @ np.abs(start.ravel()[used])
    w[used] += _least_distance(free - free @ basis.T @ basis, clearance - free @ w[used])[0]
    weights = w.reshape(start.shape)
    if conflicts.any():
        step = _GRID * np.abs(start).max(axis=0)
        weights = np.round(np.divide(weights, step, out=np.zeros(start.shape), where=step > 0)) * step
    return weights, across.reshape(start.shape), conflicts


def _conflicts(normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which walls conflict, and an orthonormal basis of their normals."""
    distinct, kinds = np.unique(normals, axis=0, return_inverse=True)
    basis, rest = np.empty((0, normals.shape[1])), distinct
    while (free := np.linalg.norm(rest, axis=1) > _TOUCHING).any():
        _, shares, distance = _least_distance(rest[free], np.ones(free.sum()))
        if distance > _TOUCHING:
            break
        _, sizes, directions = np.linalg.svd(rest[free][shares > _TOUCHING], full_matrices=False)
        basis = np.vstack([basis, directions[sizes > _TOUCHING]])
        rest = distinct - distinct @ basis.T @ basis
    return ~free[kinds.ravel()], basis


def _least_distance(G: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The shortest x with ``G x >= h`` (Lawson and Hanson, 1974), its multipliers, and 0 if there is none."""
    scale = h.max(initial=0.0)
    if scale == 0:
        return np.zeros(G.shape[1]), np.zeros(len(h)), 1.0
    system, target = np.vstack([G.T, h / scale]), np.append(np.zeros(G.shape[1]), 1.0)
    shares, distance = scipy.optimize.nnls(system, target, maxiter=30 * len(h) + 100)
    return scale * (shares @ G) / max(distance, _TOUCHING) ** 2, shares, distance
