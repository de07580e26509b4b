"""The shard steps that open and move the working set: see ``problem.subproblem.WorkingSet``."""

import numpy as np

from hingeline.backends.cpu import constraints as kernels
from hingeline.backends.cpu import evaluation
from hingeline.backends.cpu.constraints import Constraints
from hingeline.backends.cpu.shard import Shard, WorkingSetState
from hingeline.backends.cpu.working_set import selection, shared_cap
from hingeline.matrix.columns import holding
from hingeline.problem.subproblem import (
    ALPHA_SQUARE_SUM,
    DROPPED,
    FAR,
    LOSS,
    SIZE,
    RunningSums,
    Smoothing,
    Tally,
)
from hingeline.problem.sums import Moments, Peak

_UNCOUNTED = 1 << 19  # with fewer constraints, make room for all rather than count those within the radius
_WORTH_PRUNING = 0.3  # the share of a working set that must be beyond the radius


def select(
    shard: Shard,
    smoothing: Smoothing,
    blocks: np.ndarray,
    strides: np.ndarray | None,
    moments: Moments | None,
) -> RunningSums:
    form, rows, weights = shard.form, shard.rows, shard.weights
    outputs = np.arange(form.n_outputs) if form.coupled else blocks
    if strides is None:
        At_alpha = evaluation.At_alpha(
            shard, outputs, np.ones((form.n_outputs, shard.labels.max(initial=0) + 1))
        )
        alpha_sum = form.per_block(shard.alpha[:, rows] @ weights[rows])
    else:
        At_alpha, alpha_sum = shard.zero_model(), np.zeros(form.n_blocks)
        weights = _start_on_sample(shard, strides)
    leverage = shard.working_set.leverage if len(shard.working_set.leverage) else _leverage(shard, moments)
    source = form, rows.start, rows.stop, weights, leverage, shard.violations, shard.alpha, smoothing, blocks
    most = int(np.count_nonzero(weights[rows])) * (len(outputs) - form.coupled)
    room = most if most < _UNCOUNTED else selection.select(*source, Constraints.empty(form, 0))
    constraints = Constraints.empty(form, room)
    size = selection.select(*source, constraints)
    alike = strides is not None and not form.coupled
    shard.working_set = WorkingSetState(leverage, constraints, smoothing, alike, held=shard.working_set.held)
    _hold_rows(shard, blocks)
    sums = _accumulate(shard, blocks, np.zeros(form.n_blocks))
    sums.tallies[:, DROPPED] = size < most
    return sums._replace(At_alpha=At_alpha + sums.At_alpha, alpha_sum=alpha_sum + sums.alpha_sum)


def set_direction(
    shard: Shard, direction: np.ndarray, lengths: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    spread = np.zeros(shard.form.n_blocks)
    kernels.set_direction(
        shard.listed_data, shard.form, shard.working_set.constraints, blocks, direction, spread
    )
    return spread, slopes(shard, lengths, blocks)


def slopes(shard: Shard, lengths: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    form, state, out = shard.form, shard.working_set, np.zeros((2, len(lengths)))
    sigma = state.smoothing.sigma
    if form.shared_cap:
        out[:, 0] = shared_cap.slopes(form, shard.stiffness, state.constraints, sigma[0], lengths[0])
    else:
        kernels.slopes(form, state.constraints, blocks, sigma, lengths, out)
    return out


def advance(
    shard: Shard,
    lengths: np.ndarray,
    blocks: np.ndarray,
    renewed: np.ndarray,
    smoothing: Smoothing,
    predicted: np.ndarray,
) -> RunningSums:
    state = shard.working_set
    kernels.move(state.constraints, blocks, state.smoothing.sigma, lengths)
    if len(renewed):
        _project(shard)
        kernels.update_multipliers(shard.form, state.constraints, renewed, smoothing, shard.alpha)
    state.smoothing, state.alike = smoothing, False
    return _accumulate(shard, blocks, predicted)


def commit(shard: Shard, blocks: np.ndarray) -> None:
    kernels.update_multipliers(
        shard.form, shard.working_set.constraints, blocks, shard.working_set.smoothing, shard.alpha
    )


def guess(shard: Shard, outputs: np.ndarray, sigma: np.ndarray) -> None:
    cap = shard.form.cap
    for k in outputs:
        np.clip(
            cap / 2 + sigma[k] * shard.violations[k, shard.rows], 0.0, cap, out=shard.alpha[k, shard.rows]
        )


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
    sampled[shard.outlying] = weights[shard.outlying]  # no other row could stand for these
    return sampled


def _hold_rows(shard: Shard, blocks: np.ndarray) -> None:
    state, X = shard.working_set, shard.matrix.storage
    if shard.matrix.columns is not None and len(blocks):
        listed = state.constraints
        rows = np.concatenate([listed.rows[listed.starts[block] : listed.stops[block]] for block in blocks])
        parts = shard.matrix.shape[0] // max(1, shard.rows.stop - shard.rows.start)
        state.held = holding(state.held or X, X, rows, parts)


def _project(shard: Shard) -> tuple[float, float] | None:
    """Under Crammer-Singer, project the trial multipliers, and return the sums that go by rows."""
    if not shard.form.shared_cap:
        return None
    return shared_cap.project(shard.form, shard.stiffness, shard.working_set.constraints)


def _accumulate(shard: Shard, blocks: np.ndarray, predicted: np.ndarray) -> RunningSums:
    form, state = shard.form, shard.working_set
    At_alpha, alpha_sum = shard.zero_model(), np.zeros(form.n_blocks)
    tallies, worst = np.zeros((form.n_blocks, len(Tally._fields))), np.full(form.n_blocks, -np.inf)
    by_rows = _project(shard)
    kernels.accumulate(shard.listed_data, form, state.constraints, blocks, predicted, At_alpha, alpha_sum)
    kernels.tally(form, state.constraints, blocks, state.smoothing, tallies, worst)
    if by_rows is not None:
        tallies[0, LOSS], tallies[0, ALPHA_SQUARE_SUM] = by_rows
    crowded = [
        block for block, line in enumerate(tallies.tolist()) if line[FAR] > _WORTH_PRUNING * line[SIZE]
    ]
    if crowded:
        selection.prune(form, state.constraints, np.array(crowded), state.smoothing, shard.alpha)
        tallies[crowded, SIZE] = (state.constraints.stops - state.constraints.starts)[crowded]
        tallies[crowded, DROPPED], tallies[crowded, FAR] = 1, 0
        _hold_rows(shard, blocks)
    state.tallies = tallies
    return RunningSums(At_alpha, alpha_sum, tallies, Peak(worst))
