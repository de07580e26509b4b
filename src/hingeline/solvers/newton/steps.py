"""The Newton solver's shard steps. Only ``load``, ``advance``, ``aim`` and the Hessian's steps read X."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hingeline.matrix import Matrix
from hingeline.problem import survey
from hingeline.problem.columns import Moments
from hingeline.problem.shards import Peak, Shard
from hingeline.solvers.newton import edges as edge_kernels
from hingeline.solvers.newton import selection, shared_cap
from hingeline.solvers.newton import working_set as kernels
from hingeline.solvers.newton.edges import Edges
from hingeline.solvers.newton.working_set import (
    DROPPED,
    FAR,
    FREE,
    LOSS,
    SIZE,
    SQUARES,
    STALE,
    Smoothing,
    Tally,
    WorkingSet,
)

_UNCOUNTED = 1 << 19  # with fewer constraints, make room for all rather than count those within reach
_WORTH_PRUNING = 0.3  # the share of a working set that must be beyond reach


@dataclass
class State:
    leverage: np.ndarray
    constraints: WorkingSet
    smoothing: Smoothing
    tallies: np.ndarray
    alike: bool  # whether all columns have the same free rows, as they do at the zero model
    edges: Edges | None = None
    packed: Matrix | None = None  # the edges' rows, in their order

    def stiffness(self, shard: Shard) -> float:
        return float(self.smoothing.sigma[0]) * shard.form.softness


class Sums(NamedTuple):
    pull: np.ndarray  # from ``load`` the whole of it, from ``advance`` the change; likewise the mass
    mass: np.ndarray
    tallies: np.ndarray
    worst: Peak


def load(
    shard: Shard,
    smoothing: Smoothing,
    blocks: np.ndarray,
    strides: np.ndarray | None,
    moments: Moments | None,
) -> Sums:
    """Build the working set from the last survey, or from a sample of each class's rows at the zero model."""
    form, rows, weights = shard.form, shard.rows, shard.weights
    columns = np.arange(form.n_columns) if form.coupled else blocks
    if strides is None:
        pull = survey.pull(shard, columns, np.ones((form.n_columns, shard.labels.max(initial=0) + 1)))
        mass = form.per_block(shard.alpha[:, rows] @ weights[rows])
    else:
        pull, mass = np.zeros((form.n_columns, shard.matrix.shape[1] + 1)), np.zeros(form.n_blocks)
        weights = _start_on_sample(shard, strides)
    leverage = shard.work.leverage if isinstance(shard.work, State) else _leverage(shard, moments)
    source = form, rows.start, rows.stop, weights, leverage, shard.violations, shard.alpha, smoothing, blocks
    most = int(np.count_nonzero(weights[rows])) * (len(columns) - form.coupled)
    room = most if most < _UNCOUNTED else selection.select(*source, WorkingSet.empty(form, 0))
    constraints = WorkingSet.empty(form, room)
    size = selection.select(*source, constraints)
    shard.work = State(
        leverage, constraints, smoothing, np.empty(0), strides is not None and not form.coupled
    )
    sums = _settle(shard, blocks, np.zeros(form.n_blocks))
    sums.tallies[:, DROPPED] = size < most
    return sums._replace(pull=pull + sums.pull, mass=mass + sums.mass)


def aim(
    shard: Shard, direction: np.ndarray, lengths: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Follow a direction through the constraints. Returns ``sum(dz ** 2)``, and the first ``slopes``."""
    spread = np.zeros(shard.form.n_blocks)
    kernels.aim(shard.data, shard.form, shard.work.constraints, blocks, direction, spread)
    return spread, slopes(shard, lengths, blocks)


def slopes(shard: Shard, lengths: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    form, state, out = shard.form, shard.work, np.zeros((2, len(lengths)))
    sigma = state.smoothing.sigma
    if form.shared_cap:
        out[:, 0] = shared_cap.slopes(form, state.stiffness(shard), state.constraints, sigma[0], lengths[0])
    else:
        kernels.slopes(form, state.constraints, blocks, sigma, lengths, out)
    return out


def advance(
    shard: Shard,
    lengths: np.ndarray,
    blocks: np.ndarray,
    renewed: np.ndarray,
    smoothing: Smoothing,
    foreseen: np.ndarray,
) -> Sums:
    """Take the step, then start the next subproblem in the ``renewed`` blocks."""
    state = shard.work
    kernels.move(state.constraints, blocks, state.smoothing.sigma, lengths)
    if len(renewed):
        _project(shard)
        kernels.recentre(shard.form, state.constraints, renewed, smoothing, shard.alpha)
    state.smoothing, state.alike = smoothing, False
    return _settle(shard, blocks, foreseen)


def commit(shard: Shard, blocks: np.ndarray) -> None:
    """Write these blocks' current multipliers to the shard. A ``load`` must follow before the next step."""
    kernels.recentre(shard.form, shard.work.constraints, blocks, shard.work.smoothing, shard.alpha)


def guess(shard: Shard, columns: np.ndarray, sigma: np.ndarray) -> None:
    """Multipliers for rows that the sample left out: those of a hinge whose kink is rounded off."""
    cap = shard.form.cap
    for k in columns:
        np.clip(
            cap / 2 + sigma[k] * shard.violations[k, shard.rows], 0.0, cap, out=shard.alpha[k, shard.rows]
        )


def grams(shard: Shard, blocks: np.ndarray, afresh: np.ndarray, dtype: type) -> np.ndarray:
    """Gram matrices of the edges, by column or pair of columns: whole if ``afresh``, else the change."""
    form, K = shard.form, shard.form.n_columns
    if shard.work.alike and len(blocks) == K > 1:
        gram = shard.matrix.grams(
            *_list_edges(shard, blocks[:1], afresh, mark=True).by_column(form), 1, form.bias, dtype
        )
        in_gram, size = shard.work.constraints.in_gram, shard.work.constraints.stops[0]
        in_gram[: K * size].reshape(K, size)[1:] = in_gram[:size]
        return gram.repeat(K, axis=0)
    edges = _list_edges(shard, blocks, afresh, mark=True)
    if not form.coupled:
        return shard.matrix.grams(*edges.by_column(form), K, form.bias, dtype)
    high, low = np.maximum(edges.first, edges.second), np.minimum(edges.first, edges.second)
    groups = high * (high - 1) // 2 + low
    return shard.matrix.grams(edges.rows, edges.weights, groups, K * (K - 1) // 2, form.bias, dtype)


def prepare_products(shard: Shard, blocks: np.ndarray, packing: bool) -> np.ndarray:
    """List the edges for ``multiply``, and perhaps copy their rows. Returns their Gram matrix's diagonal."""
    form = shard.form
    edges = _list_edges(shard, blocks, np.ones(form.n_blocks, bool), mark=False)
    shard.work.edges = edges.by_pair() if form.coupled and shard.matrix.is_dense else edges
    shard.work.packed = None  # free its memory first
    if packing:
        shard.work.packed = shard.matrix.packed(shard.work.edges.rows)
    matrix, edges = _edge_rows(shard)
    diagonal = matrix.gram_diagonals(*edges.by_column(form), form.n_columns, form.bias)
    overflowed = packing and not np.isfinite(diagonal).all()  # a tiny weight can hide a huge row
    return prepare_products(shard, blocks, False) if overflowed else diagonal


def sampled_grams(shard: Shard, stride: int, dtype: type) -> np.ndarray:
    """Each column's Gram matrix, estimated from one in ``stride`` of the edges that ``multiply`` uses."""
    form, (matrix, edges) = shard.form, _edge_rows(shard)
    rows, weights, columns = (part[::stride].copy() for part in edges.by_column(form))
    return matrix.grams(rows, weights * stride, columns, form.n_columns, form.bias, dtype)


def multiply(shard: Shard, vector: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    out, (matrix, edges) = np.zeros(vector.shape), _edge_rows(shard)
    source = shard.data._replace(X=matrix.storage), shard.form, edges
    if shard.form.coupled and shard.matrix.is_dense:
        edge_kernels.multiply_by_pairs(*source, vector, out, np.empty((2, len(vector[0]))))
    else:
        edge_kernels.multiply(*source, wanted, vector, out)
    return out


def listed_edges(shard: Shard) -> list[Edges]:
    return [shard.work.edges]


def _edge_rows(shard: Shard) -> tuple[Matrix, Edges]:
    """Where to read the edges' rows, and the edges with their row numbers there."""
    edges, packed = shard.work.edges, shard.work.packed
    if packed is None:
        return shard.matrix, edges
    return packed, edges._replace(rows=np.arange(len(edges.rows), dtype=np.int32))


def _leverage(shard: Shard, moments: Moments | None) -> np.ndarray:
    """Each row's length in standardised units. Outliers and rows with rare features swing farthest."""
    matrix = shard.matrix
    if moments is None:
        return np.ones(shard.rows.stop - shard.rows.start)
    centre = moments.mean if matrix.is_dense else np.zeros(len(moments.mean))
    variance = moments.mean_square - centre**2
    varies = variance > 1e-12 * moments.mean_square
    factor = np.divide(
        1.0, np.sqrt(np.abs(variance) * varies.sum()), out=np.zeros(len(variance)), where=varies
    )
    return np.sqrt(np.maximum(matrix.transformed(centre, factor).squared_norms(shard.rows), 1.0))


def _start_on_sample(shard: Shard, strides: np.ndarray) -> np.ndarray:
    """Weights under which one row in ``strides[its class]`` stands for the others."""
    rows, weights = shard.rows, shard.weights
    labels = shard.labels[rows]
    shard.violations[:, rows] = shard.form.delta
    if shard.form.coupled:
        shard.violations[labels, np.arange(rows.start, rows.stop)] = -np.inf
    if strides.max() == 1:
        return weights
    sampled = np.empty(len(weights))
    selection.sample(shard.labels, weights, strides, rows.start, rows.stop, sampled)
    return sampled


def _project(shard: Shard) -> tuple[float, float] | None:
    """Under Crammer-Singer, project the trial multipliers, and return the sums that go by rows."""
    if not shard.form.shared_cap:
        return None
    return shared_cap.project(shard.form, shard.work.stiffness(shard), shard.work.constraints)


def _settle(shard: Shard, blocks: np.ndarray, foreseen: np.ndarray) -> Sums:
    form, state = shard.form, shard.work
    pull, mass = np.zeros((form.n_columns, shard.matrix.shape[1] + 1)), np.zeros(form.n_blocks)
    tallies, worst = np.zeros((form.n_blocks, len(Tally._fields))), np.full(form.n_blocks, -np.inf)
    by_rows = _project(shard)
    kernels.settle(shard.data, form, state.constraints, blocks, foreseen, pull, mass)
    kernels.tally(form, state.constraints, blocks, state.smoothing, tallies, worst)
    if by_rows is not None:
        tallies[0, LOSS], tallies[0, SQUARES] = by_rows
    crowded = [
        block for block, line in enumerate(tallies.tolist()) if line[FAR] > _WORTH_PRUNING * line[SIZE]
    ]
    if crowded:
        selection.prune(form, state.constraints, np.array(crowded), state.smoothing, shard.alpha)
        tallies[crowded, SIZE] = (state.constraints.stops - state.constraints.starts)[crowded]
        tallies[crowded, DROPPED], tallies[crowded, FAR] = 1, 0
    state.tallies = tallies
    return Sums(pull, mass, tallies, Peak(worst))


def _list_edges(shard: Shard, blocks: np.ndarray, afresh: np.ndarray, mark: bool) -> Edges:
    form, state = shard.form, shard.work
    if form.shared_cap:
        source = form, state.stiffness(shard), state.constraints, shard.labels
        room = shared_cap.list_edges(*source, np.empty((3, 0), np.int32), np.empty(0))
        ends, weights = np.empty((3, room), np.int32), np.empty(room)
        size = shared_cap.list_edges(*source, ends, weights)
    else:
        room = int(sum(line[FREE] + line[STALE] for line in state.tallies.tolist()))
        ends, weights = np.empty((3, room), np.int32), np.empty(room)
        size = edge_kernels.list_edges(
            form, state.constraints, shard.labels, blocks, afresh, mark, ends, weights
        )
    return Edges(ends[0, :size], ends[1, :size], ends[2, :size], weights[:size])
