"""The constants of minibatch training."""

from typing import NamedTuple


class MinibatchTuning(NamedTuple):
    score_scale: float = 2.0  # margins: the scores' standard deviation that steps are sized for
    overshoot: float = 4.0  # the longest step, in Polyak steps, which cancel their loss to first order
    intercept_columns: float = 100.0  # the intercept moves as if there were no more columns than this
    proximal_entries: float = 8.0  # per column between proximal steps, so that those cost less than the rest
    average_power: float = 3.0  # the average weighs the iterate at time t by t ** (average_power - 1)
    centred_share: float = 1 / 8  # of the mean square; centring a smaller mean only makes its column dense
    surprise: float = 0.02  # an entry that raises a rare column's mean square so much rescales its weights
    known_rows: float = 32.0  # after this many entries, one outlier cannot wipe out a column's weights
    running_rows: float = 64.0  # what batch norm's running statistics count for in a batch of one class
    drift_stride: int = 4  # one row in this many is scored twice, to test for a change in a stream
    drift_stake: float = 1 / 3  # the best bet if the iterate wins two of three disagreements
    drift_evidence: float = 8.0  # nats: 28 wins in a row
    drift_fading: float = 0.999  # per tested row, of the weight that the stake is for
    drift_rewind: float = 16.0  # a change divides the time by this, which lengthens the steps
    sorted_switch: float = 0.05  # in sorted rows, the chance that a label is drawn afresh
    sorted_evidence: float = 8.0  # nats that rows are sorted by class, at which the drift test rests
    sorted_memory: float = 60.0  # nats: the most that is kept, enough to bridge a call with two classes
    narrow_rows: int = 64  # X is narrow if a batch, or this many rows if fewer, has an entry per column
    chunk_entries: int = 1 << 18  # per kernel call: Ctrl-C waits for it, and dropout copies it
