"""Shard steps that measure X's columns, or change how they are read."""

import numpy as np

from hingeline.backends.cpu.shard import Shard
from hingeline.problem.sums import Cells, ColumnSums, Peak, RowCopy


def column_sums(shard: Shard) -> ColumnSums:
    *sums, largest = shard.matrix.column_sums(shard.rows, shard.weights)
    return ColumnSums._make([*sums, Peak(largest)])


def class_weights(shard: Shard, n_classes: int) -> np.ndarray:
    labels, weights = shard.labels[shard.rows], shard.weights[shard.rows]
    if n_classes == 2:  # bincount is slow when most labels hit the same counter
        return np.array([weights @ (labels == 0), weights @ (labels == 1)])
    return np.bincount(labels, weights, n_classes)


def unstored(shard: Shard) -> np.ndarray:
    return shard.matrix.gaps_per_column(shard.rows, shard.weights > 0)


def largest(shard: Shard) -> Peak:
    return Peak(np.array(shard.matrix.largest()))


def cells_beyond(shard: Shard, limit: np.ndarray) -> list[Cells]:
    rows, columns, values = shard.matrix.cells_beyond(shard.rows, limit)
    kept = shard.weights[rows] > 0
    rows = rows[kept]
    return [
        Cells(shard.first_row + rows, columns[kept], values[kept], shard.labels[rows], shard.weights[rows])
    ]


def copies(shard: Shard) -> list[RowCopy]:
    rows = shard.rows.start + shard.weights[shard.rows].nonzero()[0]
    X = shard.matrix.take(rows, 0.0)[:, :-1]
    return [RowCopy(shard.first_row + rows, shard.labels[rows], shard.weights[rows], X)]


def read_as(shard: Shard, shift: np.ndarray, factor: np.ndarray) -> None:
    shard.matrix = shard.matrix.untransformed().transformed(shift, factor)


def moderate(shard: Shard, limit: np.ndarray, rows: np.ndarray, moderation: np.ndarray) -> None:
    shard.outlying = rows[shard.own_rows(rows)] - shard.first_row
    # Threads' shards share one matrix, and some solvers read all of it through the first.
    factors, rows = np.ones(shard.matrix.shape[0]), rows - shard.first_row
    inside = (rows >= 0) & (rows < len(factors))
    factors[rows[inside]] = moderation[inside]
    shard.matrix = shard.matrix.moderated(limit, factors)
