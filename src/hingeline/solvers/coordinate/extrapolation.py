"""Carry the multipliers on in the direction in which the last sweeps took them."""

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.matrix.simd import greater, largest, lesser, load, magnitude, store, zeros_for
from hingeline.problem.form import Examples, Form
from hingeline.solvers.coordinate.coupled import Rivals, Scratch
from hingeline.solvers.coordinate.heavy import HeavyColumns, add_swept_row


@lean_kernel
def extrapolate_independent(
    data: Examples,
    form: Form,
    signs: np.ndarray,
    alpha: np.ndarray,
    previous: np.ndarray,
    order: np.ndarray,
    w: np.ndarray,
    share: float,
    boost: float,
    heavy: HeavyColumns,
) -> None:
    """``alpha, previous = clip(alpha + share * (alpha - previous)), alpha`` in these rows; w follows."""
    for i in order:
        old = load(alpha, i)
        new = lesser(greater(old + share * (old - load(previous, i)), 0.0), form.cap)
        store(previous, i, old)
        if largest(magnitude(new - old)) > 0:
            store(alpha, i, new)
            add_swept_row(
                data,
                form,
                heavy,
                i,
                boost * load(data.weights, i) * load(signs, data.labels[i]) * (new - old),
                w,
            )


@lean_kernel
def extrapolate_coupled(
    data: Examples,
    form: Form,
    rivals: Rivals,
    alpha: np.ndarray,
    previous: np.ndarray,
    scratch: Scratch,
    order: np.ndarray,
    model: np.ndarray,
    share: float,
    boost: float,
    heavy: HeavyColumns,
) -> None:
    """The same for the listed rivals of these rows. ``alpha`` and ``previous`` are the listing's."""
    lines, numbers, targets, _ = scratch
    for i in order:
        count, first = rivals.counts[i], rivals.starts[i]
        outputs, olds, places = rivals.outputs[first:], rivals.alpha[first:], rivals.places[first:]
        new_sum = 0.0
        for j in range(count):
            targets[j] = min(max(olds[j] + share * (olds[j] - previous[places[j]]), 0.0), form.cap)
            new_sum += targets[j]
        scale = form.cap / new_sum if form.shared_cap and new_sum > form.cap else 1.0
        for j in range(count):
            k, new = outputs[j], scale * targets[j]
            step = boost * data.weights[i] * (new - olds[j])
            previous[places[j]] = olds[j]
            alpha[places[j]] = olds[j] = new
            numbers[k] -= step
            numbers[data.labels[i]] += step
        for panel in range(len(lines)):
            amounts = load(lines, panel)
            if largest(magnitude(amounts)) > 0:
                add_swept_row(data, form, heavy, i, amounts, model[panel])
                store(lines, panel, zeros_for(lines))
