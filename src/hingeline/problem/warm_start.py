"""Multipliers of one problem as the start of another."""

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.problem.shards import Shard


def carry_over(problem: Problem, previous_C: float) -> None:
    """Start from the shards' certified multipliers, which belong to another C, weights or loss."""
    problem.shards.total(_carry_over, previous_C, work=problem.n_rows * problem.form.n_columns)


def _carry_over(shard: Shard, previous_C: float) -> None:
    form, rows = shard.form, shard.rows
    alpha, old = shard.alpha[:, rows], shard.certified[:, rows]
    np.multiply(old, shard.weights[rows] > 0, out=alpha)
    old[:] = 0.0  # a bound belongs to one problem
    if form.coupled:
        alpha[shard.labels[rows], np.arange(alpha.shape[1])] = 0.0
    if form.cap == np.inf:
        return
    if form.shared_cap:
        alpha *= form.cap / np.maximum(alpha.sum(axis=0), form.cap)
    else:
        np.minimum(alpha, form.cap, out=alpha)
