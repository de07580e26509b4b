"""The shard steps of the finite Newton method. Its only state is z, in ``shard.violations``.

The multipliers follow from z, so until ``commit`` their array is free to hold dz.
"""

from typing import NamedTuple

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.problem import survey
from hingeline.problem.form import Examples, Form, add_constraint, add_row, sign
from hingeline.problem.shards import Shard


class Sums(NamedTuple):
    """Over the constraints with z > 0."""

    grams: np.ndarray  # the change in A' diag(u) A
    pull: np.ndarray  # the change in A' (u * z) that the old Gram matrices did not foresee
    loss: np.ndarray


def start(shard: Shard, n_classes: int, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """The Gram matrices and the pull at the zero model, where all columns have the same violations."""
    form, rows, K = shard.form, shard.rows, shard.form.n_columns
    weights = shard.weights[rows]
    shard.violations[:, rows] = np.where(weights > 0, form.delta, -np.inf)
    by_class = np.zeros((n_classes, shard.matrix.shape[1] + 1))
    _class_sums(shard.data, form, rows.start, rows.stop, by_class)
    pull = form.delta * (2 * by_class[form.first_class :] - by_class.sum(axis=0))
    numbers = np.arange(rows.start, rows.stop, dtype=np.int32)
    gram = shard.matrix.grams(numbers, weights, np.zeros(len(numbers), np.int32), 1, form.bias, dtype)
    return gram.astype(np.float64).repeat(K, axis=0), pull


def restart(shard: Shard, columns: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The same at the model that was scanned last."""
    form, rows, K = shard.form, shard.rows, shard.form.n_columns
    commit(shard, columns)
    pull = survey.pull(shard, columns, np.full((K, n_classes), form.softness))
    grams = np.zeros((K, pull.shape[1], pull.shape[1]))
    for k in columns:
        active = (rows.start + (shard.violations[k, rows] > 0).nonzero()[0]).astype(np.int32)
        weights = shard.weights[active]
        grams[k] = shard.matrix.grams(active, weights, np.zeros(len(active), np.int32), 1, form.bias)[0]
    return grams, pull


def aim(shard: Shard, direction: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Follow a direction through the constraints. Returns the ``slopes`` of a full step."""
    rows = shard.rows
    shard.matrix.scores(rows, direction, columns, shard.alpha)
    _to_changes(shard.form, shard.labels[rows], direction, columns, rows.start, shard.alpha)
    return slopes(shard, np.ones(len(direction)), columns)


def slopes(shard: Shard, lengths: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """How much the loss's slope along dz has risen at these step lengths, and its curvature there."""
    rows, out = shard.rows, np.zeros((2, len(lengths)))
    _slopes(shard.weights[rows], columns, lengths, rows.start, shard.violations, shard.alpha, out)
    return 2 * shard.form.C * out


def advance(shard: Shard, lengths: np.ndarray, columns: np.ndarray, dtype: type) -> Sums:
    """Take the step. Only rows whose z changes sign are read: the old Gram matrices foresee the others."""
    form, rows, K = shard.form, shard.rows, shard.form.n_columns
    loss, pull = np.zeros(K), np.zeros((K, shard.matrix.shape[1] + 1))
    place = rows.start, shard.violations, shard.alpha
    count = _move(shard.weights[rows], columns, lengths, *place, loss)
    (crossed, groups), weights = np.empty((2, count), np.int32), np.empty(count)
    _cross(shard.data, form, columns, rows.stop, *place, crossed, groups, weights, pull)
    return Sums(shard.matrix.grams(crossed, weights, groups, K, form.bias, dtype), pull, loss)


def commit(shard: Shard, columns: np.ndarray) -> None:
    """Write the multipliers that belong to z."""
    _multipliers(2 * shard.form.C, columns, shard.rows.start, shard.rows.stop, shard.violations, shard.alpha)


@lean_kernel
def _class_sums(data: Examples, form: Form, start: int, stop: int, out: np.ndarray) -> None:
    for i in range(start, stop):
        add_row(data, form, i, data.weights[i], out[data.labels[i]])


@lean_kernel
def _to_changes(
    form: Form, labels: np.ndarray, direction: np.ndarray, columns: np.ndarray, first: int, dz: np.ndarray
) -> None:
    """Turn the direction's scores into dz, in place."""
    for k in columns:
        line, intercept = dz[k, first:], form.bias * direction[k, direction.shape[1] - 1]
        for i in range(len(labels)):
            line[i] = -sign(form, labels[i], k) * (line[i] + intercept)


@lean_kernel
def _slopes(
    weights: np.ndarray,
    columns: np.ndarray,
    lengths: np.ndarray,
    first: int,
    violations: np.ndarray,
    changes: np.ndarray,
    out: np.ndarray,
) -> None:
    for k in columns:
        z, dz, length, rise, curvature = violations[k, first:], changes[k, first:], lengths[k], 0.0, 0.0
        for i in range(len(weights)):
            moved, weighted = z[i] + length * dz[i], weights[i] * dz[i]
            rise += weighted * ((moved if moved > 0.0 else 0.0) - (z[i] if z[i] > 0.0 else 0.0))
            curvature += weighted * dz[i] * (moved > 0.0)
        out[0, k], out[1, k] = rise, curvature


@lean_kernel
def _move(
    weights: np.ndarray,
    columns: np.ndarray,
    lengths: np.ndarray,
    first: int,
    violations: np.ndarray,
    changes: np.ndarray,
    loss: np.ndarray,
) -> int:
    """Move z, and leave in dz's place 1 where z has changed sign, else 0. Returns the number of ones."""
    count = 0
    for k in columns:
        z, dz, length, total = violations[k, first:], changes[k, first:], lengths[k], 0.0
        for i in range(len(weights)):
            moved = z[i] + length * dz[i]
            crossed, excess = (moved > 0.0) != (z[i] > 0.0), moved if moved > 0.0 else 0.0
            z[i], dz[i] = moved, crossed
            count += crossed
            total += weights[i] * excess * excess
        loss[k] = total
    return count


@lean_kernel
def _cross(
    data: Examples,
    form: Form,
    columns: np.ndarray,
    stop: int,
    start: int,
    violations: np.ndarray,
    marks: np.ndarray,
    rows: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    pull: np.ndarray,
) -> None:
    """List the marked constraints, with negative weight if they left, and add what was not foreseen."""
    size = 0
    for k in columns:
        listed, line = size, marks[k]
        for i in range(start, stop):  # writing every row and keeping some is quicker than branching
            if size == len(rows):
                break
            rows[size] = i
            size += line[np.uint64(i)] != 0
        for r in range(listed, size):
            z, weight = violations[k, rows[r]], data.weights[rows[r]]
            groups[r], weights[r] = k, weight if z > 0 else -weight
            add_constraint(data, form, rows[r], k, weight * abs(z), pull)


@lean_kernel
def _multipliers(
    slope: float, columns: np.ndarray, start: int, stop: int, violations: np.ndarray, alpha: np.ndarray
) -> None:
    for k in columns:
        z, line = violations[k, start:stop], alpha[k, start:stop]
        for i in range(len(z)):
            line[i] = slope * z[i] if z[i] > 0.0 else 0.0
