"""The SVM losses and penalties as formulas, for scores from any model.

They are written on the Array API: NumPy, PyTorch and JAX arrays stay on their device, and autograd flows
through. Anything else that NumPy can read, such as a list, is treated as a NumPy array.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj, is_lazy_array, is_numpy_array

__all__ = ["elastic_net", "hinge_loss", "hinge_loss_grad", "l1", "l2"]

Array = Any

_FORMS = ("weston_watkins", "crammer_singer", "ovr")
_REDUCTIONS = ("mean", "sum", "none")
_BLOCK_SCORES = 1 << 15  # NumPy's temporaries for this many scores stay in the processor's cache
_SHORT_ROW = 48  # NumPy's loops over fewer classes than this cost more than transposing a block


def hinge_loss(
    scores: Array,
    y: Array,
    *,
    delta: float = 1.0,
    squared: bool = False,
    multi_class: str = "weston_watkins",
    sample_weight: Array | None = None,
    reduction: str = "mean",
) -> Array:
    """The SVM loss of `scores`, of shape (rows, classes), for the class indices `y`.

    With ``h(z) = max(0, z)``, or its square, a row's loss is

    - ``"weston_watkins"``: the sum over ``j != y`` of ``h(delta + s_j - s_y)``;
    - ``"crammer_singer"``: the largest of those terms;
    - ``"ovr"``: ``h(delta - s_y)`` plus the sum over ``j != y`` of ``h(delta + s_j)``;
    - for one-dimensional scores, whatever the form: ``h(delta - s)`` if ``y`` is 1, ``h(delta + s)`` if 0.

    `reduction` is ``"mean"`` (divided by the total weight), ``"sum"``, or ``"none"`` for each row's
    weighted loss. A NaN score gives a NaN loss.
    """
    _check_options(delta, multi_class, reduction)
    xp, scores = _floating(scores)
    scores, y, weights = _checked_rows(xp, scores, y, sample_weight)
    losses = _by_blocks(partial(_row_losses, xp, delta=delta, squared=squared, form=multi_class), scores, y)
    if weights is not None:
        losses = losses * weights
    if reduction == "none":
        return losses
    return xp.sum(losses) if reduction == "sum" else 1 / _mean_weight(xp, y, weights) * xp.mean(losses)


def hinge_loss_grad(
    scores: Array,
    y: Array,
    *,
    delta: float = 1.0,
    squared: bool = False,
    multi_class: str = "weston_watkins",
    sample_weight: Array | None = None,
    reduction: str = "mean",
) -> Array:
    """The gradient of `hinge_loss` with respect to `scores`; under ``"none"``, of each row's own loss.

    At a kink it is the subgradient that autograd finds: a term exactly on the margin counts as 0, and
    classes that tie for Crammer-Singer's maximum share it equally.
    """
    _check_options(delta, multi_class, reduction)
    xp, scores = _floating(scores)
    scores, y, weights = _checked_rows(xp, scores, y, sample_weight)
    gradient = _by_blocks(
        partial(_row_gradients, xp, delta=delta, squared=squared, form=multi_class), scores, y
    )
    if weights is not None:
        gradient = gradient * (weights if scores.ndim == 1 else weights[:, None])
    if reduction == "mean":
        gradient *= 1 / _mean_weight(xp, y, weights) / y.shape[0]
    return gradient


def l2(W: Array) -> Array:
    """``sum W^2``. The estimators' ``penalty="l2"`` is half of this."""
    xp, W = _floating(W)
    return xp.sum(W * W)


def l1(W: Array) -> Array:
    """``sum abs(W)``."""
    xp, W = _floating(W)
    return xp.sum(xp.abs(W))


def elastic_net(W: Array, beta: float) -> Array:
    """``sum(beta W^2 + abs(W))``."""
    return beta * l2(W) + l1(W)


def _row_losses(xp: Any, scores: Array, y: Array, delta: float, squared: bool, form: str) -> Array:
    violations, _ = _violations(xp, scores, y, delta, form)
    if scores.ndim == 2 and form == "crammer_singer":
        violations = xp.max(violations, axis=1)
    # Libraries differ on the gradient of a maximum at its kink; the sign makes it 0 in all of them.
    terms = violations * (violations if squared else xp.sign(violations))
    return terms if terms.ndim == 1 else xp.sum(terms, axis=1)


def _row_gradients(xp: Any, scores: Array, y: Array, delta: float, squared: bool, form: str) -> Array:
    violations, own = _violations(xp, scores, y, delta, form)
    slopes = 2 * violations if squared else xp.sign(violations)
    if scores.ndim == 1 or form == "ovr":
        return slopes * _flips(xp, own, scores.dtype)
    if form == "crammer_singer":
        worst = xp.astype(violations == xp.max(violations, axis=1, keepdims=True), scores.dtype)
        slopes = slopes * worst / xp.sum(worst, axis=1, keepdims=True)
    return slopes - own * xp.sum(slopes, axis=1, keepdims=True)


def _violations(xp: Any, scores: Array, y: Array, delta: float, form: str) -> tuple[Array, Array]:
    """How far each score falls short of its margin (0 if it does not), and a mask of each row's own class."""
    own = y == 1 if scores.ndim == 1 else _own_class(xp, scores, y)
    if scores.ndim == 1 or form == "ovr":
        shortfall = delta + scores * _flips(xp, own, scores.dtype)
    else:
        # Subtracting first keeps delta from being rounded away against large scores.
        shortfall = scores - xp.take_along_axis(scores, y[:, None], axis=1)
        shortfall += delta * xp.astype(~own, scores.dtype)
    return xp.maximum(shortfall, xp.zeros((), dtype=scores.dtype, device=device(scores))), own


def _own_class(xp: Any, scores: Array, y: Array) -> Array:
    classes = xp.arange(scores.shape[1], device=device(scores))
    if is_numpy_array(scores) and scores.flags.f_contiguous:  # a mask in the other order would be slow
        return (classes[:, None] == y).T
    return classes == y[:, None]


def _flips(xp: Any, own: Array, dtype: Any) -> Array:
    """-1 where a score should be high, +1 where it should be low."""
    return 1 - 2 * xp.astype(own, dtype)


def _by_blocks(formula: Callable[[Array, Array], Array], scores: Array, y: Array) -> Array:
    """Apply a formula that treats rows separately. NumPy fuses nothing, so it gets cache-sized blocks."""
    if not is_numpy_array(scores):
        return formula(scores, y)
    width = math.prod(scores.shape[1:])
    step = max(1, _BLOCK_SCORES // width)
    with np.errstate(invalid="ignore"):  # NaN is the answer for a NaN score
        for start in range(0, max(1, len(y)), step):
            rows = slice(start, start + step)
            part = formula(np.asarray(scores[rows], order="F" if width < _SHORT_ROW else "C"), y[rows])
            if start == 0:
                result = np.empty((len(y), *part.shape[1:]), part.dtype)
            result[rows] = part
    return result


def _mean_weight(xp: Any, y: Array, weights: Array | None) -> Array:
    if y.shape[0] == 0 or (weights is not None and _known_true(xp.all(weights == 0))):
        raise ValueError("A mean needs at least one row with a positive weight.")
    return 1 if weights is None else xp.mean(weights)


def _check_options(delta: float, multi_class: str, reduction: str) -> None:
    if multi_class not in _FORMS:
        raise ValueError(f"multi_class must be one of {_FORMS}, not {multi_class!r}.")
    if reduction not in _REDUCTIONS:
        raise ValueError(f"reduction must be one of {_REDUCTIONS}, not {reduction!r}.")
    if _known_true((delta < 0) | (delta != delta) | (delta == math.inf)):
        raise ValueError(f"delta must be finite and not negative, not {delta}.")


def _checked_rows(
    xp: Any, scores: Array, y: Array, weights: Array | None
) -> tuple[Array, Array, Array | None]:
    """Scores, integer labels and weights, all in the library and on the device of the scores."""
    if scores.ndim not in (1, 2) or (scores.ndim == 2 and scores.shape[1] < 2):
        raise ValueError(
            "scores must have one column for each of two or more classes, or be one-dimensional for the "
            f"two-class loss, but its shape is {tuple(scores.shape)}."
        )
    y, wrong = _class_indices(xp, _beside(xp, scores, y, "y"), 2 if scores.ndim == 1 else scores.shape[1])
    if is_lazy_array(y):  # inside jax.jit a wrong label cannot raise, so its row becomes NaN
        scores = scores * xp.where(wrong if scores.ndim == 1 else wrong[:, None], xp.nan, 1)
    if weights is not None:
        weights = xp.astype(_beside(xp, scores, weights, "sample_weight"), scores.dtype, copy=False)
        if _known_true(xp.any(~xp.isfinite(weights) | (weights < 0))):
            raise ValueError("sample_weight must be finite and not negative.")
    return scores, y, weights


def _class_indices(xp: Any, y: Array, n_classes: int) -> tuple[Array, Array]:
    """The labels as indices, and a mask of those that name no class."""
    rule = f"y must hold class indices from 0 to {n_classes - 1}"
    if not xp.isdtype(y.dtype, ("bool", "integral", "real floating")):
        raise ValueError(f"{rule}, not values of type {y.dtype}.")
    with np.errstate(invalid="ignore"):
        indices = xp.astype(y, xp.asarray(0).dtype, copy=False)
    wrong = (indices < 0) | (indices >= n_classes) | (xp.astype(indices, y.dtype, copy=False) != y)
    if _known_true(xp.any(wrong)):
        raise ValueError(f"{rule}, not {float(y[wrong][0]):g}.")
    return indices, wrong


def _beside(xp: Any, scores: Array, values: Array, name: str) -> Array:
    """One value per row of `scores`, in its library."""
    if is_numpy_array(scores):
        values = np.asarray(values)
    elif not is_array_api_obj(values) or array_namespace(values) is not xp:
        values = xp.asarray(np.array(values), device=device(scores))
    if tuple(values.shape) != (scores.shape[0],):
        raise ValueError(
            f"{name} must have shape ({scores.shape[0]},), one per row, not {tuple(values.shape)}."
        )
    return values


def _floating(values: Array) -> tuple[Any, Array]:
    """The library of an array, and the array in one of its floating types."""
    if is_numpy_array(values) or not is_array_api_obj(values):
        values = np.asarray(values)
    xp = np if is_numpy_array(values) else array_namespace(values)  # NumPy needs no wrapper
    if xp.isdtype(values.dtype, "real floating"):
        return xp, values
    if not xp.isdtype(values.dtype, ("bool", "integral")):
        raise ValueError(f"Expected real numbers, not values of type {values.dtype}.")
    return xp, xp.astype(values, xp.asarray(0.0).dtype)


def _known_true(condition: Any) -> bool:
    """Whether a condition holds. Inside `jax.jit` values are not known yet, so nothing can be refused."""
    try:
        return bool(condition)
    except TypeError:
        return False
