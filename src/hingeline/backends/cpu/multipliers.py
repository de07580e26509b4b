"""Shard steps on the multipliers alone."""

import math

import numpy as np

from hingeline.backends.cpu.shard import Shard
from hingeline.problem.constraints import CopiedConstraints
from hingeline.problem.form import Form
from hingeline.problem.sums import Peak


def reset(shard: Shard, share: float) -> None:
    np.multiply(shard.certified[:, shard.rows], share, out=shard.alpha[:, shard.rows])


def swap_certified(shard: Shard) -> None:
    certified = shard.certified[:, shard.rows]
    shard.spare, certified[:] = certified.copy(), shard.spare


def certified_sum(shard: Shard) -> float:
    return float(shard.certified[:, shard.rows].sum())


def freest_constraints(
    shard: Shard, outputs: np.ndarray, per_row: float, columns: np.ndarray | None
) -> list[CopiedConstraints]:
    form, span = shard.form, shard.rows
    used = [span.start + np.flatnonzero(shard.alpha[k, span] != 0) for k in outputs]
    rows, outputs = np.concatenate(used), outputs.repeat([len(each) for each in used])
    alpha, count = shard.alpha[outputs, rows], math.ceil(per_row * (span.stop - span.start))
    held = np.bincount(rows, alpha)[rows] if form.shared_cap else alpha
    if len(rows) > count:
        freedom = shard.weights[rows] * np.minimum(alpha, form.cap - alpha)
        if len(shard.matrix.storage.limit):  # an outlying row needs only a tiny multiplier to matter
            freedom[shard.matrix.storage.moderation[rows] < 1] = np.inf
        kept = np.sort(np.argpartition(freedom, -count)[-count:])
        rows, outputs, alpha, held = rows[kept], outputs[kept], alpha[kept], held[kept]
    X = shard.matrix.stored()[rows] if columns is None else shard.on_columns(columns).take(rows, 0.0)[:, :-1]
    X = X.astype(np.float64, copy=False)
    labels, weights = shard.labels[rows], shard.weights[rows]
    return [CopiedConstraints(shard.first_row + rows, outputs, labels, weights, alpha, held, X)]


def of_rows(shard: Shard, rows: np.ndarray) -> list[np.ndarray]:
    return [shard.alpha[:, rows[shard.own_rows(rows)] - shard.first_row]]


def assign(shard: Shard, outputs: np.ndarray, rows: np.ndarray, alpha: np.ndarray) -> None:
    own = shard.own_rows(rows)
    shard.alpha[outputs[own], rows[own] - shard.first_row] = alpha[own]


def intercept_range(shard: Shard, outputs: np.ndarray) -> Peak:
    """Rows at the cap must stay inside the margin, and the others outside it."""
    rows, ends = shard.rows, np.empty((2, len(outputs)))
    for place, k in enumerate(outputs):
        positive = shard.labels[rows] == k + shard.form.first_class
        onto_margin = np.where(positive, 1, -1) * shard.violations[k, rows]
        from_below = positive != (shard.certified[k, rows] > shard.form.cap / 2)
        real = shard.weights[rows] > 0
        ends[0, place] = onto_margin.max(where=real & from_below, initial=-np.inf)
        ends[1, place] = (-onto_margin).max(where=real & ~from_below, initial=-np.inf)
    return Peak(ends)


def change_form(shard: Shard, form: Form, growth: float) -> None:
    shard.form, rows = form, shard.rows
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
