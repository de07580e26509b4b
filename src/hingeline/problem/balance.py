"""Repair multipliers so that they satisfy the free intercepts' dual constraints.

Read ``flows[k, y]``, the multipliers of class y's rows against output k, as a flow from y to k. The
constraints say that what flows into a class flows out of it. Scaling a flow down keeps it inside its box.
"""

import inspect

import numpy as np

from hingeline.jit import lean_kernel
from hingeline.problem.form import Form

_FEW_CLASSES = 30  # up to which the search is quick enough without being compiled


def balancing_factors(form: Form, flows: np.ndarray) -> np.ndarray:
    """Factors of at most 1, one for each flow, that remove as little as they can."""
    if not form.bias:
        return np.ones_like(flows)
    if form.coupled:
        kept = flows.copy()
        sent, received = flows.sum(axis=0), flows.sum(axis=1)
        surplus = sent - received
        # Its sum is rounding error, which would otherwise be left with any class, however small.
        surplus -= surplus.sum() * (sent + received) / (2 * sent.sum() or 1.0)
        cancel = _cancel_paths if len(flows) > _FEW_CLASSES else inspect.unwrap(_cancel_paths)
        cancel(kept, surplus, *np.empty((2, len(flows)), np.intp))
        return np.divide(kept, flows, out=np.ones_like(flows), where=flows > 0)
    own = np.eye(len(flows), flows.shape[1], form.first_class, dtype=bool)
    positive, negative = flows[own][:, None], flows.sum(axis=1, where=~own, keepdims=True)
    sides = np.where(own, positive, negative)
    return np.divide(np.minimum(positive, negative), sides, out=np.ones_like(flows), where=sides > 0)


@lean_kernel
def _cancel_paths(flows: np.ndarray, surplus: np.ndarray, queue: np.ndarray, before: np.ndarray) -> None:
    """Take flow off shortest paths from the classes that send too much to those that receive too much."""
    for source in range(len(flows)):
        while surplus[source] > 0:
            for k in range(len(flows)):
                before[k] = -1
            queue[0], before[source] = source, source
            head, tail, sink = 0, 1, -1
            while head < tail and sink < 0:
                y = queue[head]
                head += 1
                for k in range(len(flows)):
                    if before[k] < 0 and flows[k, y] > 0:
                        queue[tail], before[k] = k, y
                        tail += 1
                        sink = k if surplus[k] < 0 else sink
            if sink < 0:  # such a path exists unless the surplus is a rounding error
                break
            amount, k = min(surplus[source], -surplus[sink]), sink
            while k != source:
                amount, k = min(amount, flows[k, before[k]]), before[k]
            k = sink
            while k != source:
                flows[k, before[k]] -= amount
                k = before[k]
            surplus[source] -= amount
            surplus[sink] += amount
