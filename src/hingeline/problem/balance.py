"""Repair multipliers so that they satisfy the free intercepts' dual constraints.

Read ``flows[k, y]``, the multipliers of class y's rows against output k, as a flow from y to k. The
constraints say that what flows into a class flows out of it. Scaling a flow down keeps it inside its box.
"""

import inspect

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.problem.form import Form

_LOPSIDED, _ROUNDING = 1 - 1e-6, 1e-15  # of a class's flows
_MOST_SCALINGS = 30
_FEW_CLASSES = 30  # up to which the search is quick enough without being compiled


def balancing_factors(form: Form, flows: np.ndarray, pairs: np.ndarray | None = None) -> np.ndarray:
    """Factors of at most 1, one for each flow, that remove as little as they can."""
    if not form.bias:
        return np.ones_like(flows)
    if form.coupled and pairs is not None:
        return _circulating(form.n_outputs, pairs, flows[0])[None]
    if form.coupled:
        factors, pairs = np.ones_like(flows), np.flatnonzero(flows.T)
        factors.T.flat[pairs] = _circulating(len(flows), pairs, flows.T.flat[pairs])
        return factors
    own = np.eye(len(flows), flows.shape[1], form.first_class, dtype=bool)
    positive, negative = flows[own][:, None], flows.sum(axis=1, where=~own, keepdims=True)
    sides = np.where(own, positive, negative)
    return np.divide(np.minimum(positive, negative), sides, out=np.ones_like(flows), where=sides > 0)


def exact_totals(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """``np.bincount`` in two parts. The values' leading 24 bits add up all but exactly, in any order."""
    leading = (values.view(np.int64) & -(2**29)).view(np.float64)
    return np.add(
        np.bincount(groups, leading, count), np.bincount(groups, values - leading, count), dtype=float
    )


def _circulating(n_classes: int, pairs: np.ndarray, flows: np.ndarray) -> np.ndarray:
    senders, receivers = np.divmod(pairs, n_classes)
    kept = flows.copy()

    def scale_larger_sides(beyond: float) -> tuple[np.ndarray, np.ndarray]:
        """Mend the classes whose sides differ by more than this share. Returns each class's sides."""
        for left in reversed(range(_MOST_SCALINGS)):
            sent, received = exact_totals(senders, kept, n_classes), exact_totals(receivers, kept, n_classes)
            smaller, uneven = np.minimum(sent, received), np.abs(sent - received) > beyond * (sent + received)
            if not (left and uneven.any()):
                break
            for side, ends in (sent, senders), (received, receivers):
                kept[:] *= np.divide(smaller, side, out=np.ones(n_classes), where=uneven & (side > 0))[ends]
        return sent, received

    # Subtracting would lose a flow that must shrink by many digits, or one far below the others' rounding.
    sent, received = scale_larger_sides(_LOPSIDED)
    surplus = np.where(np.abs(sent - received) > _ROUNDING / 4 * (sent + received), sent - received, 0.0)
    starts = senders.searchsorted(np.arange(n_classes + 1))
    cancel = _cancel_paths if n_classes > _FEW_CLASSES else inspect.unwrap(_cancel_paths)
    cancel(starts, senders, receivers, kept, surplus, *np.full((2, n_classes), -1))
    scale_larger_sides(_ROUNDING)
    return np.divide(kept, flows, out=np.ones_like(flows), where=flows > 0)


@lean_kernel
def _cancel_paths(
    starts: np.ndarray,
    senders: np.ndarray,
    receivers: np.ndarray,
    flows: np.ndarray,
    surplus: np.ndarray,
    queue: np.ndarray,
    via: np.ndarray,
) -> None:
    """Take flow off shortest paths from the classes that send too much to those that receive too much.

    One search serves many paths. ``via`` is the pair by which it reached each class, or -1.
    """
    for source in range(len(surplus)):
        progress = True  # there is a path unless the surplus is a rounding error
        while surplus[source] > 0 and progress:
            queue[0], via[source], head, tail, progress = source, 0, 0, 1, False
            while head < tail and surplus[source] > 0 and not progress:
                for pair in range(starts[queue[head]], starts[queue[head] + 1]):
                    sink = receivers[pair]
                    if via[sink] >= 0 or not flows[pair] > 0:
                        continue
                    queue[tail], via[sink], tail = sink, pair, tail + 1
                    if not surplus[sink] < 0:
                        continue
                    amount, k, progress = min(surplus[source], -surplus[sink]), sink, True
                    while k != source:
                        amount, k = min(amount, flows[via[k]]), senders[via[k]]
                    k = sink
                    while k != source:
                        flows[via[k]] -= amount
                        k = senders[via[k]]
                    surplus[source] -= amount
                    surplus[sink] += amount
                head += 1
            for place in range(tail):
                via[queue[place]] = -1
