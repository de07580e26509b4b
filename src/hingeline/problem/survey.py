"""Shard steps that look at every constraint: the sums behind the primal and the dual objective."""

from typing import NamedTuple

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.problem.form import Examples, Form, add_constraint, sign
from hingeline.problem.shards import Peak, Shard


class Survey(NamedTuple):
    loss: np.ndarray  # per column: sum of u * h(z)
    worst: Peak  # per column: the largest z
    flows: np.ndarray  # per column and class of the row: sum of u * alpha
    squares: np.ndarray  # likewise: sum of u * alpha ** 2


def survey(shard: Shard, model: np.ndarray, columns: np.ndarray, n_classes: int) -> Survey:
    """Fill ``shard.violations`` for these columns, and sum over them and over the multipliers."""
    form, rows, z = shard.form, shard.rows, shard.violations
    K = form.n_columns
    loss, worst = np.zeros(K), np.full(K, -np.inf)
    flows, squares = np.zeros((K, n_classes)), np.zeros((K, n_classes))
    labels, weights = shard.labels[rows], shard.weights[rows]
    shard.matrix.scores(rows, model, columns, z)
    own = z[labels, np.arange(rows.start, rows.stop)] + model[labels, -1] if form.coupled else np.empty(0)
    _violations(form, labels, weights, own, model, columns, rows.start, z, loss, worst)
    _flows(form, labels, weights, columns, rows.start, shard.alpha, flows, squares)
    if form.shared_cap:
        loss[:], squares[:] = 0.0, 0.0
        loss[0] = weights @ np.maximum(z[:, rows].max(axis=0), 0.0) ** (1 + form.squared)
        # On the diagonal no repair scales it down, which errs on the safe side.
        squares[0, 0] = weights @ shard.alpha[:, rows].sum(axis=0) ** 2
    return Survey(loss, Peak(worst), flows, squares)


def pull(shard: Shard, columns: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """``A' (u * alpha)`` over these columns, each term times ``factors[column, class of the row]``."""
    total = np.zeros((shard.form.n_columns, shard.matrix.shape[1] + 1))
    add_pull(shard.data, shard.form, shard.rows.start, shard.rows.stop, shard.alpha, columns, factors, total)
    return total


def rescaled_pull(
    whole: Shard | None, unscaled: np.ndarray, columns: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """``pull`` from its value for factors of 1. Reads only the rows whose factor is not the usual one."""
    assert whole is not None
    form = whole.form
    if not form.bias:
        return unscaled
    usual = np.ones((len(factors), 1)) if form.coupled else np.partition(factors, 1)[:, 1:2]
    total = usual * unscaled
    add_pull(whole.data, form, 0, whole.rows.stop, whole.alpha, columns, factors - usual, total)
    return total


def keep_multipliers(shard: Shard, columns: np.ndarray, factors: np.ndarray) -> None:
    rows = shard.rows
    _scale(shard.labels[rows], columns, rows.start, shard.alpha, factors, shard.certified)


@lean_kernel
def _violations(
    form: Form,
    labels: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    model: np.ndarray,
    columns: np.ndarray,
    first: int,
    z: np.ndarray,
    loss: np.ndarray,
    worst: np.ndarray,
) -> None:
    """Turn scores into violations, in place. Where there is no constraint the violation is -inf."""
    for k in columns:
        line, intercept = z[k, first:], model[k, model.shape[1] - 1]
        total, largest = 0.0, -np.inf
        for i in range(len(labels)):
            score = line[i] + intercept
            if form.coupled:
                violation = form.delta + (score - own[i]) if labels[i] != k else -np.inf
            else:
                violation = form.delta - sign(form, labels[i], k) * score
            violation = violation if weights[i] > 0 else -np.inf
            line[i] = violation
            excess = 0.0 if violation < 0 else violation
            total += weights[i] * (excess * excess if form.squared else excess)
        for i in range(len(labels)):
            if line[i] > largest:
                largest = line[i]
                if largest >= form.delta:  # a misclassified row: by how much is of no use
                    break
        loss[k], worst[k] = total, largest


@lean_kernel
def _flows(
    form: Form,
    labels: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    first: int,
    alpha: np.ndarray,
    flows: np.ndarray,
    squares: np.ndarray,
) -> None:
    for k in columns:
        line = alpha[k, first:]
        if form.coupled:
            for i in range(len(labels)):
                if line[i] != 0:
                    flows[k, labels[i]] += weights[i] * line[i]
                    squares[k, labels[i]] += weights[i] * line[i] * line[i]
            continue
        # An independent column cannot tell the other classes apart, so one of them takes all their flow.
        own, own_flow, own_squares, other_flow, other_squares = k + form.first_class, 0.0, 0.0, 0.0, 0.0
        for i in range(len(labels)):
            flow = weights[i] * line[i]
            inside = flow if labels[i] == own else 0.0
            outside = 0.0 if labels[i] == own else flow
            own_flow, own_squares = own_flow + inside, own_squares + inside * line[i]
            other_flow, other_squares = other_flow + outside, other_squares + outside * line[i]
        other = int(own == 0)
        flows[k, own], squares[k, own] = own_flow, own_squares
        flows[k, other], squares[k, other] = other_flow, other_squares


@lean_kernel
def add_pull(
    data: Examples,
    form: Form,
    start: int,
    stop: int,
    alpha: np.ndarray,
    columns: np.ndarray,
    factors: np.ndarray,
    total: np.ndarray,
) -> None:
    for k in columns:
        for i in range(start, stop):
            if alpha[k, i] != 0 and factors[k, data.labels[i]] != 0:
                amount = data.weights[i] * alpha[k, i] * factors[k, data.labels[i]]
                add_constraint(data, form, i, k, amount, total)


@lean_kernel
def _scale(
    labels: np.ndarray,
    columns: np.ndarray,
    first: int,
    alpha: np.ndarray,
    factors: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[columns] = alpha[columns] * factors[columns][:, labels]"""
    for k in columns:
        source, target, factor = alpha[k, first:], out[k, first:], factors[k]
        for i in range(len(labels)):
            target[i] = source[i] * factor[np.uint32(labels[i])]
