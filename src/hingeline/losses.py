"""The SVM losses and penalties as formulas, for scores from any model.

They are written on the Array API: NumPy, PyTorch and JAX arrays stay on their device, and autograd flows
through. Anything else that NumPy can read, such as a list, is treated as a NumPy array.
"""

import math
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_array_api_obj, is_jax_array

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
    - for one score a row, whatever the form: ``h(delta - s)`` if ``y`` is 1, ``h(delta + s)`` if 0 or -1.

    A scalar `y` means that `scores` is one row. `reduction` is ``"mean"`` (divided by the total weight),
    ``"sum"``, or ``"none"`` for each row's weighted loss. A NaN score gives a NaN loss, and 16-bit scores
    a float32 loss.
    """
    _check_options(delta, multi_class, reduction)
    xp, scores = _floating(scores)
    scores, y, weights, single = _checked_rows(xp, scores, y, sample_weight)
    losses = _by_blocks(partial(_row_losses, xp, delta=delta, squared=squared, form=multi_class), scores, y)
    if weights is not None:
        losses = losses * weights
    if reduction == "none":
        return losses[0] if single else losses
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
    xp, given = _floating(scores)
    scores, y, weights, _ = _checked_rows(xp, given, y, sample_weight)
    formula = partial(_row_gradients, xp, delta=delta, squared=squared, form=multi_class)
    gradient = _by_blocks(formula, scores, y)
    if weights is not None:
        gradient = gradient * (weights if scores.ndim == 1 else weights[:, None])
    if reduction == "mean":
        gradient *= 1 / _mean_weight(xp, y, weights) / y.shape[0]
    return xp.astype(xp.reshape(gradient, given.shape), given.dtype, copy=False)


def l2(W: Array) -> Array:
    """``sum W^2``. The estimators' ``penalty="l2"`` is half of this."""
    xp, W = _floating(W)
    W = _widened(xp, W)
    return xp.sum(W * W)


def l1(W: Array) -> Array:
    """``sum abs(W)``."""
    xp, W = _floating(W)
    W = _widened(xp, W)
    return xp.sum(W * _sign(xp, W))  # JAX gives abs the gradient 1 at 0


def elastic_net(W: Array, beta: float) -> Array:
    """``sum(beta W^2 + abs(W))``."""
    return beta * l2(W) + l1(W)


def _row_losses(xp: Any, scores: Array, y: Array, delta: float, squared: bool, form: str) -> Array:
    violations, _ = _violations(xp, scores, y, delta, form)
    if scores.ndim == 2 and form == "crammer_singer":
        violations = xp.max(violations, axis=1)
    # Libraries differ on the gradient of a maximum at its kink; the sign makes it 0 in all of them.
    terms = violations * (violations if squared else _sign(xp, violations))
    return terms if terms.ndim == 1 else xp.sum(terms, axis=1)


def _row_gradients(xp: Any, scores: Array, y: Array, delta: float, squared: bool, form: str) -> Array:
    violations, own = _violations(xp, scores, y, delta, form)
    slopes = 2 * violations if squared else _sign(xp, violations)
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
    return xp.maximum(shortfall, xp.zeros((), dtype=scores.dtype, device=_device(scores))), own


def _own_class(xp: Any, scores: Array, y: Array) -> Array:
    classes = xp.arange(scores.shape[1], device=_device(scores))
    if isinstance(scores, np.ndarray) and scores.flags.f_contiguous:  # the other order would be slow
        return (classes[:, None] == y).T
    return classes == y[:, None]


def _sign(xp: Any, values: Array) -> Array:
    """For PyTorch, array_api_compat keeps NaN by indexing with a mask, which vmap cannot map."""
    return xp.where(values.isnan(), values, values.sign()) if _is_tensor(values) else xp.sign(values)


def _flips(xp: Any, own: Array, dtype: Any) -> Array:
    """-1 where a score should be high, +1 where it should be low."""
    return 1 - 2 * xp.astype(own, dtype)


def _by_blocks(formula: Callable[[Array, Array], Array], scores: Array, y: Array) -> Array:
    """Apply a formula that treats rows separately. NumPy fuses nothing, so it gets cache-sized blocks."""
    if not isinstance(scores, np.ndarray):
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


def _checked_rows(xp: Any, scores: Array, y: Array, weights: Array) -> tuple[Array, Array, Array, bool]:
    """In the library of the scores, which are 1-D for two classes. Last, whether a row came with no axis."""
    y = _beside(xp, scores, y)
    single = y.ndim == 0 and scores.ndim < 2
    scores = _widened(xp, scores[None] if single else scores)
    if scores.ndim not in (1, 2) or 0 in scores.shape[1:]:
        raise ValueError(f"scores must have shape (rows, classes) or (rows,), not {tuple(scores.shape)}.")
    if scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    y, wrong = _class_indices(xp, _per_row(xp, scores, y, "y"), scores)
    if weights is not None:
        weights = _per_row(xp, scores, _beside(xp, scores, weights), "sample_weight")
        weights = xp.astype(weights, scores.dtype, copy=False)
        unusable = ~xp.isfinite(weights) | (weights < 0)
        if _known_true(xp.any(unusable)):
            raise ValueError("sample_weight must be finite and not negative.")
        wrong = wrong | unusable
    if xp is not np:  # where a wrong value could not raise, its row becomes NaN
        ones = xp.ones_like(wrong, dtype=scores.dtype)
        factors = xp.where(wrong, xp.nan * ones, ones)
        scores, y = scores * (factors if scores.ndim == 1 else factors[:, None]), y * ~wrong
    return scores, y, weights, single


def _class_indices(xp: Any, y: Array, scores: Array) -> tuple[Array, Array]:
    """The labels as integers, and a mask of those that name no class."""
    n_classes = 2 if scores.ndim == 1 else scores.shape[1]
    rule = "0 and 1, or -1 and 1" if scores.ndim == 1 else f"class indices from 0 to {n_classes - 1}"
    if not xp.isdtype(y.dtype, ("bool", "integral", "real floating")):
        raise ValueError(f"y must hold {rule}, not values of type {y.dtype}.")
    with np.errstate(invalid="ignore") if xp is np else nullcontext():
        indices = xp.astype(y, xp.asarray(0).dtype, copy=False)
    # One score a row allows the label -1, but not beside 0.
    lowest = xp.astype(xp.any(indices == 0, keepdims=True), indices.dtype) - 1 if scores.ndim == 1 else 0
    wrong = (indices < lowest) | (indices >= n_classes) | (xp.astype(indices, y.dtype, copy=False) != y)
    if _known_true(xp.any(wrong)):
        raise ValueError(f"y must hold {rule}, not {float(y[wrong][0]):g}.")
    return indices, wrong


def _beside(xp: Any, scores: Array, values: Array) -> Array:
    """The values in the library of `scores`."""
    if xp is np:
        return np.asarray(values)
    if _library(values) is xp:
        return values
    return xp.asarray(np.array(values), device=_device(scores))


def _per_row(xp: Any, scores: Array, values: Array, name: str) -> Array:
    n_rows, shape = scores.shape[0], tuple(values.shape)
    if shape not in ((n_rows,), (n_rows, 1)) and (shape, n_rows) != ((), 1):
        raise ValueError(f"{name} must have shape ({n_rows},), one per row, not {shape}.")
    return xp.reshape(values, (n_rows,))


def _library(values: Any) -> Any:
    if _is_tensor(values):  # torch.compile warns about each cached helper of array_api_compat that it meets
        from array_api_compat import torch

        return torch
    plain = isinstance(values, np.ndarray | np.generic) or not is_array_api_obj(values)
    return np if plain else array_namespace(values)


def _is_tensor(values: Any) -> bool:
    return "torch" in sys.modules and isinstance(values, sys.modules["torch"].Tensor)


def _device(values: Array) -> Any:
    return getattr(values, "device", None)  # JAX's tracers have none


def _floating(values: Array) -> tuple[Any, Array]:
    """The library of an array, and the array in one of its floating types."""
    xp = _library(values)
    if xp is np:
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype.name == "bfloat16" else values
    if xp.isdtype(values.dtype, "real floating"):
        return xp, values
    if not xp.isdtype(values.dtype, ("bool", "integral")):
        raise ValueError(f"Expected real numbers, not values of type {values.dtype}.")
    return xp, xp.astype(values, xp.asarray(0.0).dtype)


def _widened(xp: Any, values: Array) -> Array:
    """Sums of 16-bit numbers overflow or lose their small terms."""
    return xp.astype(values, xp.float32) if xp.finfo(values.dtype).bits < 32 else values


def _known_true(condition: Any) -> bool:
    """Whether a condition holds. False while tracing, and where reading it would wait for an accelerator."""
    if isinstance(condition, bool | np.bool_):
        return bool(condition)
    try:
        if _is_tensor(condition):
            return not sys.modules["torch"].compiler.is_compiling() and condition.is_cpu and bool(condition)
        on_host = not is_jax_array(condition) or all(place.platform == "cpu" for place in condition.devices())
        return on_host and bool(condition)
    except (TypeError, RuntimeError):  # under jax.jit or vmap
        return False
