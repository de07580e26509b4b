"""Multipliers of one problem as the start of another."""

import numpy as np

from hingeline.problem.problem import Problem
from hingeline.problem.shards import Shard


def carry_over(problem: Problem, growth: float = 1.0) -> None:
    """Start from ``growth`` times the shards' certified multipliers, of another C, weights or loss."""
    problem.shards.total(_carry_over, growth, work=problem.n_rows * problem.form.n_columns)


def restore_certified(problem: Problem) -> None:
    """Go back to the multipliers behind the best bound."""
    problem.shards.total(_restore_certified, work=problem.n_rows * problem.form.n_columns)


def start_afresh(problem: Problem) -> None:
    problem.shards.total(_start_afresh, work=problem.n_rows * problem.form.n_columns)


def _start_afresh(shard: Shard) -> None:
    shard.alpha[:, shard.rows] = 0.0


def _restore_certified(shard: Shard) -> None:
    shard.alpha[:, shard.rows] = shard.certified[:, shard.rows]


def _carry_over(shard: Shard, growth: float) -> None:
    form, rows = shard.form, shard.rows
    alpha, old = shard.alpha[:, rows], shard.certified[:, rows]
    np.multiply(old, growth * (shard.weights[rows] > 0), out=alpha)
    old[:] = 0.0  # a bound belongs to one problem
    if form.coupled:
        alpha[shard.labels[rows], np.arange(alpha.shape[1])] = 0.0
    if form.cap == np.inf:
        return
    if form.shared_cap:
        alpha *= form.cap / np.maximum(alpha.sum(axis=0), form.cap)
    else:
        np.minimum(alpha, form.cap, out=alpha)
