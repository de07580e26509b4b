"""Finite Newton's shard steps: see ``problem.subproblem.ActiveSet``. Its z is ``shard.violations``."""

import numpy as np

from hingeline.backends.cpu import evaluation
from hingeline.backends.cpu.shard import Shard
from hingeline.jit import lean_kernel
from hingeline.problem.form import Examples, Form, add_constraint, add_row, sign
from hingeline.problem.subproblem import Crossings


def start(shard: Shard, n_classes: int, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    form, rows, K = shard.form, shard.rows, shard.form.n_outputs
    weights = shard.weights[rows]
    shard.violations[:, rows] = np.where(weights > 0, form.delta, -np.inf)
    by_class = np.zeros((n_classes, shard.matrix.shape[1] + 1))
    _class_sums(shard.data, form, rows.start, rows.stop, by_class)
    At_z = form.delta * (2 * by_class[form.first_class :] - by_class.sum(axis=0))
    numbers = np.arange(rows.start, rows.stop, dtype=np.int32)
    gram = shard.matrix.grams(numbers, weights, np.zeros(len(numbers), np.int32), 1, form.bias, dtype)
    return gram.astype(np.float64).repeat(K, axis=0), At_z


def restart(shard: Shard, outputs: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    form, rows, K = shard.form, shard.rows, shard.form.n_outputs
    commit(shard, outputs)
    At_z = evaluation.At_alpha(shard, outputs, np.full((K, n_classes), form.softness))
    grams = np.zeros((K, At_z.shape[1], At_z.shape[1]))
    for k in outputs:
        active = (rows.start + (shard.violations[k, rows] > 0).nonzero()[0]).astype(np.int32)
        weights = shard.weights[active]
        grams[k] = shard.matrix.grams(active, weights, np.zeros(len(active), np.int32), 1, form.bias)[0]
    return grams, At_z


def set_direction(shard: Shard, direction: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    rows = shard.rows
    shard.matrix.scores(rows, direction, outputs, shard.dz)
    _to_changes(shard.form, shard.labels[rows], direction, outputs, rows.start, shard.dz)
    return slopes(shard, np.ones(len(direction)), outputs)


def slopes(shard: Shard, lengths: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    rows, out = shard.rows, np.zeros((2, len(lengths)))
    _slopes(shard.weights[rows], outputs, lengths, rows.start, shard.violations, shard.dz, out)
    return 2 * shard.form.C * out


def advance(shard: Shard, lengths: np.ndarray, outputs: np.ndarray, dtype: type) -> Crossings:
    form, rows, K = shard.form, shard.rows, shard.form.n_outputs
    loss, At_z = np.zeros(K), shard.zero_model()
    place = rows.start, shard.violations, shard.crossed
    count = _move(shard.weights[rows], outputs, lengths, *place, shard.dz, loss)
    (crossed, groups), weights = np.empty((2, count), np.int32), np.empty(count)
    _cross(shard.data, form, outputs, rows.stop, *place, crossed, groups, weights, At_z)
    return Crossings(shard.matrix.grams(crossed, weights, groups, K, form.bias, dtype), At_z, loss)


def commit(shard: Shard, outputs: np.ndarray) -> None:
    _multipliers(2 * shard.form.C, outputs, shard.rows.start, shard.rows.stop, shard.violations, shard.alpha)


@lean_kernel
def _class_sums(data: Examples, form: Form, start: int, stop: int, out: np.ndarray) -> None:
    for i in range(start, stop):
        add_row(data, form, i, data.weights[i], out[data.labels[i]])


@lean_kernel
def _to_changes(
    form: Form, labels: np.ndarray, direction: np.ndarray, outputs: np.ndarray, first: int, dz: np.ndarray
) -> None:
    """Turn the direction's scores into dz, in place."""
    for k in outputs:
        line, intercept = dz[k, first:], form.bias * direction[k, direction.shape[1] - 1]
        for i in range(len(labels)):
            line[i] = -sign(form, labels[i], k) * (line[i] + intercept)


@lean_kernel
def _slopes(
    weights: np.ndarray,
    outputs: np.ndarray,
    lengths: np.ndarray,
    first: int,
    violations: np.ndarray,
    changes: np.ndarray,
    out: np.ndarray,
) -> None:
    for k in outputs:
        z, dz, length, rise, curvature = violations[k, first:], changes[k, first:], lengths[k], 0.0, 0.0
        for i in range(len(weights)):
            moved, weighted = z[i] + length * dz[i], weights[i] * dz[i]
            rise += weighted * ((moved if moved > 0.0 else 0.0) - (z[i] if z[i] > 0.0 else 0.0))
            curvature += weighted * dz[i] * (moved > 0.0)
        out[0, k], out[1, k] = rise, curvature


@lean_kernel
def _move(
    weights: np.ndarray,
    outputs: np.ndarray,
    lengths: np.ndarray,
    first: int,
    violations: np.ndarray,
    marks: np.ndarray,
    changes: np.ndarray,
    loss: np.ndarray,
) -> int:
    """Move z, and mark where it has changed sign. Returns the number of marks."""
    count = 0
    for k in outputs:
        z, dz, line = violations[k, first:], changes[k, first:], marks[k, first:]
        length, total = lengths[k], 0.0
        for i in range(len(weights)):
            moved = z[i] + length * dz[i]
            crossed, excess = (moved > 0.0) != (z[i] > 0.0), moved if moved > 0.0 else 0.0
            z[i], line[i] = moved, crossed
            count += crossed
            total += weights[i] * excess * excess
        loss[k] = total
    return count


@lean_kernel
def _cross(
    data: Examples,
    form: Form,
    outputs: np.ndarray,
    stop: int,
    start: int,
    violations: np.ndarray,
    marks: np.ndarray,
    rows: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    At_z: np.ndarray,
) -> None:
    """List the marked constraints, with negative weight if they left, and add what was not predicted."""
    size = 0
    for k in outputs:
        listed, line = size, marks[k]
        for i in range(start, stop):  # writing every row and keeping some is quicker than branching
            if size == len(rows):
                break
            rows[size] = i
            size += line[np.uint64(i)] != 0
        for r in range(listed, size):
            z, weight = violations[k, rows[r]], data.weights[rows[r]]
            groups[r], weights[r] = k, weight if z > 0 else -weight
            add_constraint(data, form, rows[r], k, weight * abs(z), At_z)


@lean_kernel
def _multipliers(
    slope: float, outputs: np.ndarray, start: int, stop: int, violations: np.ndarray, alpha: np.ndarray
) -> None:
    for k in outputs:
        z, line = violations[k, start:stop], alpha[k, start:stop]
        for i in range(len(z)):
            line[i] = slope * z[i] if z[i] > 0.0 else 0.0
