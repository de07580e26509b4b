"""Shard steps that look at every constraint: the sums behind the primal and the dual objective."""

import numpy as np

from hingeline.backends.cpu.shard import Shard
from hingeline.jit import inline, lean_kernel
from hingeline.matrix.number_formats import bits_of, from_bits
from hingeline.problem.form import Examples, Form, add_constraint, sign
from hingeline.problem.sums import Evaluation, Peak


def evaluate(shard: Shard, model: np.ndarray, outputs: np.ndarray, n_classes: int) -> Evaluation:
    form, rows, z = shard.form, shard.rows, shard.violations
    K = form.n_outputs
    loss, worst = np.zeros(K), np.full(K, -np.inf)
    flows, alpha_square_sum = np.zeros((2, K, n_classes)), np.zeros((K, n_classes))
    labels, weights = shard.labels[rows], shard.weights[rows]
    shard.matrix.scores(rows, model, outputs, z)
    if form.coupled and len(shard.outlying):
        _score_differences(shard, model)
    own = z[labels, np.arange(rows.start, rows.stop)] + model[labels, -1] if form.coupled else np.empty(0)
    _violations(form, labels, weights, own, model, outputs, rows.start, z, loss, worst)
    _flows(form, labels, weights, outputs, rows.start, shard.alpha, flows, alpha_square_sum)
    if form.shared_cap:
        loss[:], alpha_square_sum[:] = 0.0, 0.0
        loss[0] = weights @ np.maximum(z[:, rows].max(axis=0), 0.0) ** (1 + form.squared)
        # On the diagonal no repair scales it down, which errs on the safe side.
        alpha_square_sum[0, 0] = weights @ shard.alpha[:, rows].sum(axis=0) ** 2
    return Evaluation(loss, Peak(worst), flows[0] + flows[1], alpha_square_sum)


def _score_differences(shard: Shard, model: np.ndarray) -> None:
    """Where two classes have equal weights for a huge cell, it would drown the rest of both their scores."""
    labels = shard.labels[shard.outlying]
    for label in np.unique(labels):
        rows = shard.outlying[labels == label]
        shard.violations[:, rows] = (shard.matrix.take(rows, 0.0) @ (model - model[label]).T).T


def At_alpha(shard: Shard, outputs: np.ndarray, factors: np.ndarray) -> np.ndarray:
    total = shard.zero_model()
    add_At_alpha(
        shard.data, shard.form, shard.rows.start, shard.rows.stop, shard.alpha, outputs, factors, total
    )
    return total


def keep_multipliers(shard: Shard, outputs: np.ndarray, factors: np.ndarray) -> None:
    rows = shard.rows
    _scale(shard.labels[rows], outputs, rows.start, shard.alpha, factors, shard.certified)


@lean_kernel
def _violations(
    form: Form,
    labels: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    model: np.ndarray,
    outputs: np.ndarray,
    first: int,
    z: np.ndarray,
    loss: np.ndarray,
    worst: np.ndarray,
) -> None:
    """Turn scores into violations, in place. Where there is no constraint the violation is -inf."""
    for k in outputs:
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
    outputs: np.ndarray,
    first: int,
    alpha: np.ndarray,
    flows: np.ndarray,
    alpha_square_sum: np.ndarray,
) -> None:
    """Each flow is summed in two parts. Its leading 24 bits add up all but exactly, in any order."""
    for k in outputs:
        line = alpha[k, first:]
        if form.coupled:
            for i in range(len(labels)):
                if line[i] != 0:
                    flow = weights[i] * line[i]
                    flows[0, k, labels[i]] += _leading(flow)
                    flows[1, k, labels[i]] += flow - _leading(flow)
                    alpha_square_sum[k, labels[i]] += flow * line[i]
            continue
        # An independent output cannot tell the other classes apart, so one of them takes all their flow.
        own = k + form.first_class
        for side in range(2 if form.bias else 1):  # with no intercept to balance, one takes all
            high = low = squares = 0.0
            for i in range(len(labels)):
                flow = weights[i] * line[i] if ((labels[i] == own) != side) | (form.bias == 0) else 0.0
                high, low, squares = (
                    high + _leading(flow),
                    low + (flow - _leading(flow)),
                    squares + flow * line[i],
                )
            label = int(own == 0) if side else own
            flows[0, k, label], flows[1, k, label], alpha_square_sum[k, label] = high, low, squares


@inline
def _leading(value: float) -> float:
    return from_bits(bits_of(value) & -(2**29))


@lean_kernel
def add_At_alpha(
    data: Examples,
    form: Form,
    start: int,
    stop: int,
    alpha: np.ndarray,
    outputs: np.ndarray,
    factors: np.ndarray,
    total: np.ndarray,
) -> None:
    for k in outputs:
        for i in range(start, stop):
            if alpha[k, i] != 0 and factors[k, data.labels[i]] != 0:
                amount = data.weights[i] * alpha[k, i] * factors[k, data.labels[i]]
                add_constraint(data, form, i, k, amount, total)


@lean_kernel
def _scale(
    labels: np.ndarray,
    outputs: np.ndarray,
    first: int,
    alpha: np.ndarray,
    factors: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[outputs] = alpha[outputs] * factors[outputs][:, labels]"""
    for k in outputs:
        source, target, factor = alpha[k, first:], out[k, first:], factors[k]
        for i in range(len(labels)):
            target[i] = source[i] * factor[np.uint32(labels[i])]
