"""Evaluate a coupled model in blocks of rows, and list only the constraints that are near their margin."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hingeline.backends.cpu.shard import Shard
from hingeline.jit import inline, lean_kernel
from hingeline.problem.form import Form
from hingeline.problem.rows import Listing

_FEWEST_ROWS = 100  # in a block, each of which reads the whole model
_REACH = 0.3  # margins: of a row with too many rivals, only those this near are listed
_BISECTIONS = 30


class Block(NamedTuple):
    """Of each row, and then of each listed constraint."""

    losses: np.ndarray
    worst: np.ndarray  # the largest violation
    left_out: np.ndarray  # no violation that is not listed is larger
    counts: np.ndarray
    outputs: np.ndarray
    alpha: np.ndarray
    violations: np.ndarray

    def listing(self) -> Listing:
        starts, whole = np.append(0, self.counts.cumsum()), bool(self.left_out.max() <= 0)
        return Listing(starts, self.outputs, self.alpha, self.violations, whole)


def blocks(
    shard: Shard, form: Form, model: np.ndarray, alpha: sparse.csc_array, most: int, scores_at_once: int
) -> list[Block]:
    """A row lists the rivals that have a multiplier, and ``most`` others at most."""
    K, found = form.n_outputs, []
    bounds = np.arange(shard.rows.start, shard.rows.stop, max(scores_at_once // K, _FEWEST_ROWS) | 1).tolist()
    held = alpha.indptr.astype(np.intp), alpha.indices.astype(np.int32, copy=False), alpha.data
    for start, stop in zip(bounds, [*bounds[1:], shard.rows.stop], strict=False):
        rows, height = slice(start, stop), stop - start
        scores = np.empty((K, height))
        shard.matrix.part(rows).scores(slice(0, height), model, np.arange(K), scores)
        room = height * most + alpha.indptr[stop] - alpha.indptr[start] + 1
        per_row = [*np.empty((3, height)), np.empty(height, np.intp)]
        block = Block._make([*per_row, np.empty(room, np.uint32), *np.empty((2, room))])
        source = shard.labels[rows], shard.weights[rows], model[:, -1].copy(), scores
        size = _list(form, *source, held[0][start:], *held[1:], most, np.zeros((2, K)), block)
        found.append(Block(*per_row, *(field[:size].copy() for field in block[len(per_row) :])))
    return found


@inline
def _count_above(z: np.ndarray, held: np.ndarray, level: float) -> int:
    count = 0
    for k in range(len(z)):
        count += (z[k] > level) & (held[k] == 0)
    return count


@inline
def _cut(z: np.ndarray, held: np.ndarray, low: float, high: float, most: int) -> tuple[float, float, int]:
    """Two levels and a count: all newcomers above the higher fit, and so many more above the lower."""
    if _count_above(z, held, low) <= most:
        return low, low, 0
    spare = most
    for _ in range(_BISECTIONS):
        middle = 0.5 * (low + high)
        count = _count_above(z, held, middle)
        if count > most:
            low = middle
        else:
            high, spare = middle, most - count
        if 4 * spare < most:
            break
    return low, high, spare


@lean_kernel
def _list(
    form: Form,
    labels: np.ndarray,
    weights: np.ndarray,
    intercepts: np.ndarray,
    scores: np.ndarray,
    starts: np.ndarray,
    outputs: np.ndarray,
    alpha: np.ndarray,
    most: int,
    scratch: np.ndarray,
    out: Block,
) -> int:
    """Fill the block, from its scores and its multipliers in compressed rows. Returns the list's length."""
    z, held, K, size = scratch[0], scratch[1], len(intercepts), 0
    for i in range(len(labels)):
        out.losses[i], out.worst[i], out.left_out[i], out.counts[i] = 0.0, -np.inf, -np.inf, 0
        if weights[i] == 0:
            continue
        own, loss, top = scores[labels[i], i] + intercepts[labels[i]], 0.0, -np.inf
        for k in range(K):
            z[k] = form.delta + (scores[k, i] + intercepts[k] - own) if k != labels[i] else -np.inf
            excess = 0.0 if z[k] < 0 else z[k]
            loss, top = loss + (excess * excess if form.squared else excess), max(top, z[k])
        level = max(top, 0.0) if form.shared_cap else 0.0  # under a shared cap only the worst rivals matter
        if form.shared_cap and not np.isnan(loss):
            loss = level * level if form.squared else level
        for p in range(starts[i], starts[i + 1]):
            held[outputs[p]] = alpha[p]

        reach = -np.inf if most >= K - 1 else level - _REACH * form.delta
        low, high, spare = _cut(z, held, reach, top, most)
        first = size
        for k in range(K):
            if z[k] > low or held[k] != 0:
                extra = z[k] <= high and held[k] == 0
                out.outputs[size], out.alpha[size], out.violations[size], held[k] = k, held[k], z[k], 0.0
                size, spare = size + (spare > 0 or not extra), spare - extra
        out.losses[i], out.worst[i], out.left_out[i], out.counts[i] = loss, top, high, size - first
    return size
