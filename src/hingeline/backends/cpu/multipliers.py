"""Shard steps on the multipliers alone."""

import numpy as np

from hingeline.backends.cpu.shard import Shard
from hingeline.problem.form import Form
from hingeline.problem.sums import Peak


def reset(shard: Shard, share: float) -> None:
    np.multiply(shard.certified[:, shard.rows], share, out=shard.alpha[:, shard.rows])


def certified_sum(shard: Shard) -> float:
    return float(shard.certified[:, shard.rows].sum())


def active_rows(shard: Shard, outputs: np.ndarray, factors: np.ndarray) -> list[np.ndarray]:
    rows = shard.rows
    used = (shard.alpha[outputs, rows] > 0) & (factors[outputs][:, shard.labels[rows]] > 0)
    return [shard.first_row + rows.start + used.any(axis=0).nonzero()[0]]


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
